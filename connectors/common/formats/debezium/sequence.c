/*
 * `_sequence` is a change's position in its database's log, as groups of digits of fixed width. Times cannot serve:
 * changes share a millisecond, MySQL's are those at which statements began, and a snapshot has another clock.
 * Tables and checkpoints keep these texts, so their form stays.
 */
#include "connectors/common/formats/debezium/change.h"

#include <ctype.h>

#define NUMBER_WIDTH 20 /* Any 64 bits, in decimal. */
#define COUNT_WIDTH 10
#define LSN_WIDTH 32 /* Db2's, in hexadecimal. SQL Server's has 20 digits. */
#define RS_ID_WIDTH 18
#define LCR_WIDTH 66
#define SEQUENCE_MAX_SIZE 192

struct sequence {
    char text[SEQUENCE_MAX_SIZE];
    size_t length;
    bool is_snapshot, is_insert;
};

/* The last `width` of its decimal or hexadecimal digits, after zeros. Punctuation is left out. */
static void add_group(struct sequence *sequence, struct str digits, size_t width) {
    if (sequence->length) sequence->text[sequence->length++] = '.';
    char *group = memset(sequence->text + sequence->length, '0', width);
    sequence->length += width;
    for (size_t i = digits.length; i-- > 0 && width;)
        if (isxdigit((uint8_t)digits.data[i])) group[--width] = (char)(digits.data[i] | 0x20);
}

static void add_flag(struct sequence *sequence, bool flag) { add_group(sequence, flag ? STR("1") : STR("0"), 1); }

/* A snapshot stands at the position from which the log is read next, so a change at that position is later. */
static void add_rank(struct sequence *sequence) { add_flag(sequence, !sequence->is_snapshot); }

static bool is_greater(struct str a, struct str b) {
    return a.length != b.length ? a.length > b.length : str_compare(a, b) > 0;
}

static struct str digits_in(struct str text) {
    size_t start = 0, end;
    while (start < text.length && !is_digit(text.data[start])) start++;
    for (end = start; end < text.length && is_digit(text.data[end]);) end++;
    return end > start ? (struct str){text.data + start, end - start} : (struct str){0};
}

/*
 * `sequence` is ["the last commit before this transaction's", "this change"]. A change may be logged before a snapshot,
 * or before another change of its key, and yet commit after it; the commit before its own then puts it later. That
 * commit alone would put it below a snapshot that was taken since. An incremental snapshot has no `lsn`.
 */
static bool add_postgres(struct sequence *sequence, const struct str *source) {
    struct str pair = source[SOURCE_SEQUENCE], lsn = source[SOURCE_LSN], commit = {0};
    const char *comma = pair.length ? memchr(pair.data, ',', pair.length) : NULL;
    if (comma) commit = digits_in((struct str){pair.data, (size_t)(comma - pair.data)});
    if (comma && !lsn.length) lsn = digits_in((struct str){comma, (size_t)(pair.data + pair.length - comma)});
    if (!lsn.length) return false;
    add_group(sequence, is_greater(commit, lsn) ? commit : lsn, NUMBER_WIDTH);
    add_rank(sequence);
    add_group(sequence, lsn, NUMBER_WIDTH);
    /* A changed primary key is a delete and then an insert, at one position. */
    add_flag(sequence, sequence->is_insert);
    return true;
}

/* The number of `binlog.000123` outgrows its six digits. */
static bool add_binlog(struct sequence *sequence, const struct str *source) {
    struct str file = source[SOURCE_FILE];
    size_t digits = 0;
    while (digits < file.length && is_digit(file.data[file.length - digits - 1])) digits++;
    if (!digits || !source[SOURCE_POS].length) return false;
    add_group(sequence, (struct str){file.data + file.length - digits, digits}, COUNT_WIDTH);
    add_group(sequence, source[SOURCE_POS], NUMBER_WIDTH);
    add_rank(sequence);
    add_group(sequence, source[SOURCE_ROW], COUNT_WIDTH);
    add_flag(sequence, sequence->is_insert);
    return true;
}

static bool add_change_table(struct sequence *sequence, const struct str *source) {
    if (!source[SOURCE_COMMIT_LSN].length) return false;
    add_group(sequence, source[SOURCE_COMMIT_LSN], LSN_WIDTH);
    add_rank(sequence);
    add_group(sequence, source[SOURCE_CHANGE_LSN], LSN_WIDTH);
    add_group(sequence, source[SOURCE_EVENT_SERIAL_NO], COUNT_WIDTH);
    return true;
}

/* Changes share an SCN. LogMiner and XStream tell them apart by different fields. */
static bool add_oracle(struct sequence *sequence, const struct str *source) {
    struct str commit = source[source[SOURCE_COMMIT_SCN].length ? SOURCE_COMMIT_SCN : SOURCE_SCN];
    if (!commit.length) return false;
    add_group(sequence, commit, NUMBER_WIDTH);
    add_rank(sequence);
    add_group(sequence, source[SOURCE_SCN], NUMBER_WIDTH);
    add_group(sequence, source[SOURCE_TX_SEQ], COUNT_WIDTH);
    add_group(sequence, source[SOURCE_RS_ID], RS_ID_WIDTH);
    add_group(sequence, source[SOURCE_SSN], COUNT_WIDTH);
    if (source[SOURCE_LCR_POSITION].length) add_group(sequence, source[SOURCE_LCR_POSITION], LCR_WIDTH);
    return true;
}

/* A snapshot without a position goes below every change, since a key that has had one is up to date without it. */
static void add_time(struct sequence *sequence, const struct change *change) {
    struct str us = change->source[SOURCE_TS_US];
    struct str ms = change->source[SOURCE_TS_MS].length ? change->source[SOURCE_TS_MS] : change->ts_ms;
    if (sequence->is_snapshot) {
        add_rank(sequence);
    } else if (us.length) {
        add_group(sequence, us, NUMBER_WIDTH);
    } else if (ms.length) {
        add_group(sequence, ms, NUMBER_WIDTH - 3);
        sequence->length = (size_t)(bytes_put(sequence->text + sequence->length, "000", 3) - sequence->text);
    }
}

struct str change_sequence(const struct change *change, struct arena *arena) {
    const struct str *source = change->source;
    struct sequence sequence;
    sequence.length = 0;
    sequence.is_insert = change->op.data[0] == 'c';
    /* Some versions give a snapshot's rows as inserts. */
    sequence.is_snapshot = change->op.data[0] == 'r' || (sequence.is_insert && source[SOURCE_SNAPSHOT].length &&
                                                         !str_equal(source[SOURCE_SNAPSHOT], STR("false")));
    if (!add_postgres(&sequence, source) && !add_binlog(&sequence, source) && !add_change_table(&sequence, source) &&
        !add_oracle(&sequence, source))
        add_time(&sequence, change);
    return (struct str){arena_copy(arena, sequence.text, sequence.length), sequence.length};
}
