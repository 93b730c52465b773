/* Files and messages into rows: framing, CSV's rules, and the words for each mistake. */
#include "core/os/pool.h"
#include "core/text/number_text.h"
#include "tests/unit/format_rig.h"

#define JSON "format: json\nschema: n INT, s STRING\n"
#define CSV "format: csv\nschema: n INT, s STRING\n"
#define BYTES(literal)                                                                                                 \
    { literal, sizeof(literal) - 1 }
#define SET_ENCODING "if the data is in another encoding, set encoding, such as encoding: windows-1252\n"
#define STRAY                                                                                                          \
    "a cell opens with \" but does not end with one; write a \" inside it as \"\", or set escape or quote to what "    \
    "the data uses\n"
#define NO_MATCH                                                                                                       \
    "the header on line 1 (Report) names none of the schema's columns, such as 'n'; for a title above the header set " \
    "skip_rows, for no header set header: false, or set delimiter\n"
#define MERGED                                                                                                         \
    "this line has one of two quotes that enclose lines which look like rows; if quotes are only text in this data, "  \
    "set quote: ''; if the lines are one cell, set multi_line: true\n"
#define SHORT "if short rows only leave out empty cells, set pad_short_rows: true\n"
#define TOO_MANY "a cell that holds the delimiter must be in quotes, or follow an `escape`"

static const struct {
    const char *options;
    struct str file;
    const char *rows, *rejects;
} files[] = {
    {JSON, BYTES(""), "", ""},
    {JSON, BYTES("{\"n\":1}\n\x01\n"), "1 [1,null]\n", "2! invalid JSON at byte 1: expected a value, found \\x01\n"},
    {JSON, BYTES("\xef\xbb\xbf{\"n\":1}\r\n\r\n \t\n{\"n\":2}\r\xef\xbb\xbf{\"s\":\"x\"}"),
     "1 [1,null]\n4 [2,null]\n5 [null,\"x\"]\n", ""},
    {"format: csv\nschema: d DATE", BYTES("d\n46095"), "",
     "2! column 'd' wants DATE, but has '46095'; if it is a spreadsheet's day number for 2026-03-14, format the column "
     "as dates and "
     "save the file again\n"},
    {JSON "max_record_size: 8", BYTES("{\"n\":12}\r\n{\"n\":123}\r\n{\"n\":3}"), "1 [12,null]\n3 [3,null]\n",
     "2! the record is longer than max_record_size (8 bytes); raise that if it is meant to be\n"},
    {"format: text", BYTES("a\n\n \"b\r\n\xe9\nc"), "1 [\"a\"]\n2 [\"\"]\n3 [\" \\\"b\"]\n5 [\"c\"]\n",
     "4! invalid UTF-8 at byte 1 (\\xe9); " SET_ENCODING},
    {CSV, BYTES("n,s\n1,\"a,\"\"b\"\"\"\n,\"\"\n\"\",\n\n 3 ,\"x\r\ny\"\n4,5\" disk"),
     "2 [1,\"a,\\\"b\\\"\"]\n3 [null,\"\"]\n4 [null,null]\n6 [3,\"x\\r\\ny\"]\n8 [4,\"5\\\" disk\"]\n", ""},
    {CSV, BYTES("\xef\xbb\xbf\n;;\n S ;other;\"N\";;\r\na,b;;1\r\nc;;2;;\r\n"), "4 [1,\"a,b\"]\n5 [2,\"c\"]\n", ""},
    {CSV, BYTES("\"s\"\t\"x,y,z\"\na\t1\n\t\n"), "2 [null,\"a\"]\n", ""},
    {CSV, BYTES("n, s\n1, \"a,\nb\"\n,\n2, \n3,  c\n4,d"), "2 [1,\"a,\\nb\"]\n5 [2,null]\n6 [3,\" c\"]\n7 [4,\"d\"]\n",
     ""},
    {CSV "null_values: ''", BYTES("n,s\n\"1\",\"\""), "2 [1,null]\n", ""},
    {CSV, BYTES("\"n\",\"s\"\n\"1\",\"\""), "2 [1,null]\n", ""},
    {CSV, BYTES("\"n\",\"s\"\n1,\"\""), "2 [1,\"\"]\n", ""},
    {CSV, BYTES("n\n#DIV/0!"), "",
     "2! column 'n' wants INT, but has '#DIV/0!'; if that is a spreadsheet's error, correct the cell, or list it under "
     "null_values\n"},
    {CSV, BYTES("sep=:\nn:s\n1:a\n"), "3 [1,\"a\"]\n", ""},
    {CSV, BYTES("n,s\n"), "", ""},
    {CSV "skip_rows: 0", BYTES("Report\nn,s\n"), "", "1! " NO_MATCH "2! " NO_MATCH},
    {CSV, BYTES("Report\n7,a\nn,s\n8,b"), "4 [8,\"b\"]\n",
     "2! this row stands above the header, and may be data; if it is a title, set skip_rows\n"},
    {CSV, BYTES("n,s\n1,\"a\r\n2,b\r\n\r\n3,c\"\r\n4,d"), "3 [2,\"b\"]\n6 [4,\"d\"]\n", "2! " MERGED "5! " MERGED},
    {CSV, BYTES("n,s\n1,\"a\nb,c\"\n\"2\",\"d\n3,e\""), "2 [1,\"a\\nb,c\"]\n4 [2,\"d\\n3,e\"]\n", ""},
    {CSV "multi_line: true", BYTES("n,s\n1,\"a\n2,b\""), "2 [1,\"a\\n2,b\"]\n", ""},
    {CSV "multi_line: false", BYTES("n,s\n1,\"a\n2,\"b,\"\n3,c\""), "3 [2,\"b,\"]\n4 [3,\"c\\\"\"]\n", "2! " STRAY},
    {CSV "pad_short_rows: true", BYTES("n,s\n1\n2,b"), "2 [1,null]\n3 [2,\"b\"]\n", ""},
    {CSV "delimiter: '||'", BYTES("n||s\n1||a|b\n||\n2|||\"c\n\"3\"||\"d||\ne\"\n\"4\"|5\n6||"),
     "2 [1,\"a|b\"]\n4 [2,\"|\\\"c\"]\n5 [3,\"d||\\ne\"]\n8 [6,null]\n", "7! " STRAY},
    {"format: csv\nschema: n INT, s STRING, t STRING\npad_short_rows: true", BYTES("n,s,t\n1,\"a\n2,b\"\n3,c"),
     "4 [3,\"c\",null]\n",
     "2! the record is short, and its quotes enclose lines that may be short rows; if quotes are only text in this "
     "data, set quote: ''; if the lines are one cell, set multi_line: true\n"},
    {"format: csv\nschema: n INT, s STRING, a INT, b INT", BYTES("n,s,a,b\n1,\"x\ny,z\",2,3"),
     "2 [1,\"x\\ny,z\",2,3]\n", ""},
    {CSV "delimiter: §", BYTES("n§s\n1§©"), "2 [1,\"©\"]\n", ""},
    {CSV "escape: \\", BYTES("n,s\n1,a\\,b\\\\\n2,c\\\r\nd\n\\N,\\N\n3,\\\\N\n4,\\\\host\\new\\\n5,\"e\\\nf\""),
     "2 [1,\"a,b\\\\\"]\n3 [2,\"c\\r\\nd\"]\n5 [null,null]\n6 [3,\"\\\\N\"]\n7 [4,\"\\\\\\\\host\\\\new\\\\\"]\n"
     "8 [5,\"e\\nf\"]\n",
     ""},
    {CSV "escape: \\\nquote: ''\ndelimiter: tab\nheader: false", BYTES("1\t\"a\\tb\\n\\\\n\n2\tc\\\td\\\ne\n3\t\\N"),
     "1 [1,\"\\\"a\\tb\\n\\\\n\"]\n2 [2,\"c\\td\\ne\"]\n4 [3,null]\n", ""},
    {CSV, BYTES("\"Sales\" 2026\n\nn;s\n1;a\nn;s\n\xef\xbb\xbfn;s\n2;b"), "4 [1,\"a\"]\n7 [2,\"b\"]\n", ""},
    {"format: csv\nschema: name STRING, a INT, b INT", BYTES("Name,Export,\n,Group,\nname,a,b\nx,1,2"),
     "4 [\"x\",1,2]\n", ""},
    {CSV, BYTES("n,s\nNULL,NULL\n #N/A ,NA\n12.0,a\n3.00,b\n1.000,c"),
     "2 [null,\"NULL\"]\n3 [null,\"NA\"]\n4 [12,\"a\"]\n5 [3,\"b\"]\n",
     "6! column 'n' wants INT, but has '1.000'; for numbers with a point or an exponent, make the column DOUBLE or "
     "DECIMAL in the schema\n"},
    {"format: csv\nschema: d DOUBLE, s STRING", BYTES("d;s\n1,234;1.5\n1.234;a\n-0,125;b"),
     "2 [1.234,\"1.5\"]\n4 [-0.125,\"b\"]\n",
     "3! column 'd' wants DOUBLE, but has '1.234'; the source has decimal commas; if that is wrong, set decimal_mark, "
     "and if points mark thousands, make the column STRING and convert it in a step\n"},
    {"format: csv\nschema: d DOUBLE, s STRING", BYTES("d\ts\n1,234\t1,5\n7\ta"), "3 [7.0,\"a\"]\n",
     "2! column 'd' wants DOUBLE, but has '1,234'; if that is a decimal comma, set decimal_mark: ','\n"},
    {CSV "skip_rows: 2", BYTES("\"Report\n\nn,s\n1,a"), "4 [1,\"a\"]\n", ""},
    {CSV "escape: \\\nquote: ''", BYTES("n,s\n1,\n,\n\\N,\\N\n\\2,"),
     "2 [1,\"\"]\n3 [null,\"\"]\n4 [null,null]\n5 [2,\"\"]\n", ""},
    {CSV, BYTES("N,n\n1,2"), "2 [2,null]\n", ""},
    {CSV, BYTES("n,n"), "",
     "1! the header names column 'n' twice; rename one, or call it by its place, such as 'n0'\n"},
    {CSV "header: false\ndelimiter: tab\nquote: ''", BYTES("1\t\"a\n2\tb\"\n"), "1 [1,\"\\\"a\"]\n2 [2,\"b\\\"\"]\n",
     ""},
    {CSV "escape: \\", BYTES("n,s\n1,\"a\\\",\\\\\"\n2,\"c:\\d\""), "2 [1,\"a\\\",\\\\\"]\n3 [2,\"c:\\\\d\"]\n", ""},
    {CSV "null_values: [NA, 'NULL']", BYTES("n,s\nNA,NULL\n1,\"NA\"\n-,a"), "2 [null,null]\n3 [1,\"NA\"]\n",
     "4! column 'n' wants INT, but has '-'; if that means no value, list it under null_values\n"},
    {CSV, BYTES("n,s\n1\n2,a,b\n3,c,,\n4,\xff\n"), "4 [3,\"c\"]\n",
     "2! the record has 1 cell, but the header has 2; if it uses another delimiter, set delimiter; " SHORT
     "3! the record has 3 cells, but the header has 2; " TOO_MANY "\n"
     "5! invalid UTF-8 at byte 3 (\\xff); " SET_ENCODING},
    {CSV, BYTES("n,s\n1,\"a\n2,b\n3,\"c\"\n4,\"d\n5,e\n"), "3 [2,\"b\"]\n4 [3,\"c\"]\n6 [5,\"e\"]\n",
     "2! " STRAY "5! " STRAY},
    {CSV "max_record_size: 12", BYTES("n,s\n1,\"a\nb\nc \"\"\r\n2,inner\nd\"\n3,\"a long first line\n4,inner\"\n5,e"),
     "9 [5,\"e\"]\n",
     "2! the record is longer than max_record_size (12 bytes); raise that if it is meant to be\n"
     "7! the record is longer than max_record_size (12 bytes); raise that if it is meant to be\n"},
    {CSV "max_record_size: 10", BYTES("n,s\n1,\"a\n2,b\n3,c\n4,d\"\n"), "3 [2,\"b\"]\n4 [3,\"c\"]\n5 [4,\"d\\\"\"]\n",
     "2! a quoted cell does not end within max_record_size, or a quarter of memory_limit; close its quote, or raise "
     "that size\n"},
    {"format: csv\nschema: d DOUBLE, m DECIMAL(5,2)\ndecimal_mark: ','", BYTES("d;m\n1,5;-02,255\n1.234;1"),
     "2 [1.5,-2.26]\n", "3! column 'd' wants DOUBLE, but has '1.234'; decimal_mark is ','\n"},
    {"format: csv\nschema: d DOUBLE, b BOOLEAN", BYTES("d,b\n-Inf,TRUE\n+1e2,no\n\"1,5\",0\n5d,1"),
     "2 [\"-Infinity\",true]\n3 [100.0,false]\n",
     "4! column 'd' wants DOUBLE, but has '1,5'; if that is a decimal comma, set decimal_mark: ','\n"
     "5! column 'd' wants DOUBLE, but has '5d'; for numbers with separators or units, make the column STRING in the "
     "schema and convert it in a step\n"},
    {"format: csv\nschema: t TIMESTAMP\ntime_zone: Europe/Paris", BYTES("t\n1960-07-01 12:00\n1700000000\n20260301"),
     "2 [\"1960-07-01T11:00:00.000Z\"]\n3 [\"2023-11-14T22:13:20.000Z\"]\n",
     "4! column 't' wants TIMESTAMP, but has '20260301'; if it means 2026-03-01 00:00:00, set timestamp_format to "
     "yyyyMMdd\n"},
};

START_TEST(reads_files_however_cut) {
    const struct decoder *decoder = decoder_of(files[_i].options, FRAMING_STREAM);
    ck_assert_msg(decoder, "%s", complaint);
    for (size_t size = files[_i].file.length + 1; size; size--) {
        struct transcript got = read_in_ranges(decoder, files[_i].file, size, RANGE_LAST);
        ck_assert_str_eq(got.rows, files[_i].rows);
        ck_assert_str_eq(got.rejects, files[_i].rejects);
    }
}
END_TEST

#define NOT_GUESSED "the order of day and month is never guessed, so set timestamp_format to "
#define OTHER_SPELLING "if it is a time in another spelling"

/* The value, or how the advice starts. */
static const struct {
    const char *cell, *want;
} times[] = {
    {"2026/03/01", "2026-03-01T00:00:00.000Z"},
    {"2026.3.1 14:05", "2026-03-01T14:05:00.000Z"},
    {"01.03.2026 14:05:09.25", "2026-03-01T14:05:09.250Z"},
    {"1 Mar 2026", "2026-03-01T00:00:00.000Z"},
    {"01-SEPT-2026 12:30 AM", "2026-09-01T00:30:00.000Z"},
    {"March 1, 2026, 2:30:05 pm", "2026-03-01T14:30:05.000Z"},
    {"2026-03-01 12:30 PM", "2026-03-01T12:30:00.000Z"},
    {"Sun, 01 Mar 2026 14:05:09 +0100", "2026-03-01T13:05:09.000Z"},
    {"01/02/2026", "day and month could stand either way round, so set timestamp_format to 'd/M/yyyy' if the day is "
                   "first, or to 'M/d/yyyy'"},
    {"31-01-2026 14:05", NOT_GUESSED "'d-M-yyyy H:mm'"},
    {"1/31/26 2:05:09 PM", NOT_GUESSED "'M/d/yy h:mm:ss a'"},
    {"12.31.2026", NOT_GUESSED "'M.d.yyyy'"},
    {"30 Feb 2026", OTHER_SPELLING},
    {"1 Mar 26", OTHER_SPELLING},
    {"1 Mar 2026 13:00 PM", OTHER_SPELLING},
    {"1 Mar 2026 or so", OTHER_SPELLING},
    {"Mar Mar 2026", OTHER_SPELLING},
};

START_TEST(reads_times_that_have_one_meaning) {
    const struct decoder *decoder = decoder_of("format: csv\nschema: t TIMESTAMP", FRAMING_STREAM);
    struct transcript got = read_whole(decoder, str_of(arena_printf(arena, "t\n\"%s\"", times[_i].cell)));
    if (is_digit(times[_i].want[0]))
        ck_assert_str_eq(got.rows, arena_printf(arena, "2 [\"%s\"]\n", times[_i].want));
    else
        ck_assert_msg(strstr(got.rejects, times[_i].want), "%s%s", got.rows, got.rejects);
}
END_TEST

START_TEST(converts_only_what_is_needed) {
    struct decoder *decoder = decoder_of(_i ? CSV : JSON, FRAMING_STREAM);
    decoder_select(decoder, (bool[]){false, true});
    struct str file = _i ? STR("n,s\nx,a\n\xff,b") : STR("\n{\"n\":\"x\",\"s\":\"a\"}\n{\"n\":\"\xff\"}");
    struct transcript got = read_whole(decoder, file);
    ck_assert_str_eq(got.rows, "2 [\"a\"]\n");
    ck_assert(strncmp(got.rejects, "3! invalid UTF-8", 16) == 0);
    decoder_select(decoder, (bool[]){false, false});
    ck_assert_str_eq(read_whole(decoder, file).rows, "2 []\n");
}
END_TEST

START_TEST(rejects_the_record_at_a_broken_end) {
    struct transcript got = read_in_ranges(decoder_of(CSV, FRAMING_STREAM), STR("n,s\n1,abc\n2,de"), 5, RANGE_BROKEN);
    ck_assert_str_eq(got.rows, "2 [1,\"abc\"]\n");
    ck_assert_str_eq(got.rejects, "3! the file could not be read to the end of this record\n");
    ck_assert_str_eq(got.kept, "\"2,de\"");
}
END_TEST

START_TEST(joins_records_longer_than_ranges) {
    struct buffer file = {.arena = arena}, want = {.arena = arena};
    buffer_append_text(&file, "n,s\n");
    for (int i = 0; i < 5000; i++) {
        int width = i % 1000 ? 1 : 30000 + i * 20;
        buffer_printf(&file, "%d,\"%0*d\"\n", i, width, 7);
        if (width < 100000) buffer_printf(&want, "%d [%d,\"%0*d\"]\n", i + 2, i, width, 7);
    }
    const struct decoder *decoder = decoder_of(CSV "max_record_size: 100000", FRAMING_STREAM);
    for (size_t size = 3000; size < 2000000; size *= 5) {
        struct transcript got = read_in_ranges(decoder, buffer_str(&file), size, RANGE_LAST);
        ck_assert(strcmp(got.rows, buffer_text(&want)) == 0);
        ck_assert_str_eq(
            got.rejects,
            "4002! the record is longer than max_record_size (100000 bytes); raise that if it is meant to be\n");
        ck_assert_uint_eq(strlen(got.kept), 1024 + 3);
    }
}
END_TEST

static const char *const messy_options[] = {
    CSV,
    CSV "max_record_size: 20",
    CSV "escape: \\\nheader: false\nmax_record_size: 30",
    CSV "quote: ''\nskip_rows: 3",
    CSV "quote: ''\nescape: \\\nmax_record_size: 12",
    CSV "delimiter: ',,'\nheader: false\npad_short_rows: true\nmax_record_size: 20",
    CSV "multi_line: false\nmax_record_size: 9",
    JSON,
    JSON "max_record_size: 20",
    "format: text\nmax_record_size: 9",
    "format: json\nschema: 'n ARRAY<DECIMAL(4,1)>, s MAP<STRING, STRUCT<n: TIMESTAMP>>'",
};

/* Good records with random damage. */
static struct str messy_file(uint64_t *random, bool csv, int records) {
    static const char *const json_lines[] = {"{\"n\":1,\"s\":\"a\\n\\u00e9\"}\n",
                                             "{\"s\": \"é\", \"x\": [1.5e3, {}]}\r\n",
                                             "{\"n\":[1.25,2],\"s\":{\"k\":{\"n\":\"2020-01-02\"}}}\n"};
    static const char *const csv_lines[] = {"1,a\n", "22,\"b\n3,c\"\r\n", "\"4\",\"d\"\"\n\"\n", ",\n"};
    static const char damage[] = "\"\"\"\n\n\r,,\\ {}[]:0e-\xc3";
    struct buffer file = {.arena = arena};
    buffer_append_text(&file, !csv ? "\n" : random_below(random, 4) ? "n,s\n" : "n, s\n");
    for (int i = 0; i < records; i++)
        buffer_append_text(&file, csv ? RANDOM_OF(random, csv_lines) : RANDOM_OF(random, json_lines));
    for (int i = 0; i < records / 2; i++) file.data[random_below(random, file.length)] = RANDOM_OF(random, damage);
    return (struct str){file.data, file.length - random_below(random, 4)};
}

START_TEST(cuts_and_damage_change_nothing) {
    const struct decoder *decoder = decoder_of(messy_options[_i], FRAMING_STREAM);
    for (uint64_t seed = 0; seed < 100; seed++) {
        uint64_t random = seed;
        struct str file = messy_file(&random, decoder->format == &csv_format, 30);
        struct transcript want = read_whole(decoder, file);
        struct transcript got = read_in_ranges(decoder, file, 1 + random_below(&random, 80), RANGE_LAST);
        ck_assert_msg(!strcmp(got.rows, want.rows) && !strcmp(got.rejects, want.rejects) &&
                          !strcmp(got.kept, want.kept),
                      "seed %d", (int)seed);
    }
}
END_TEST

#define RANGE_SIZE 300

struct parallel_read {
    struct stream *stream;
    struct str file;
    struct recorder *recorders;
    _Atomic uint32_t next;
};

static bool read_next_range(void *context) {
    struct parallel_read *read = context;
    uint32_t index = read->next++;
    size_t start = (size_t)index * RANGE_SIZE;
    if (start >= read->file.length) return false;
    AUTO_ARENA struct arena *piece_arena = arena_new();
    read->recorders[index].piece.arena = piece_arena;
    struct str bytes = {read->file.data + start, MIN(RANGE_SIZE, read->file.length - start)};
    return feed_range(read->stream, &read->recorders[index], index, bytes,
                      start + bytes.length == read->file.length ? RANGE_LAST : RANGE_MORE);
}

START_TEST(threads_change_nothing) {
    const struct decoder *decoder = decoder_of(CSV, FRAMING_STREAM);
    struct str file = messy_file(&(uint64_t){1}, true, 4000);
    memcpy((char *)file.data, "n,s\n\n", 5);
    size_t ranges = file.length / RANGE_SIZE + 1;
    struct parallel_read read = {stream_new(decoder, "in"), file, ARENA_ARRAY(arena, struct recorder, ranges)};
    struct pool *pool = pool_new(4);
    pool_run(pool, read_next_range, &read);
    pool_free(pool);
    stream_free(read.stream);
    struct buffer rows = {.arena = arena};
    for (struct recorder *recorder = read.recorders; recorder < read.recorders + ranges; recorder++) {
        buffer_append(&rows, recorder->rows.data, recorder->rows.length);
        buffer_free(&recorder->rows);
        buffer_free(&recorder->rejects);
        buffer_free(&recorder->kept);
    }
    ck_assert_uint_gt(rows.length, 10000);
    ck_assert(strcmp(buffer_text(&rows), read_whole(decoder, file).rows) == 0);
}
END_TEST

static const struct {
    const char *options;
    struct str message;
    const char *want;
} messages[] = {
    {JSON, BYTES("{\n  \"n\": 1,\r\n  \"s\": \"a\"\n}\n"), "[1,\"a\"]"},
    {JSON, BYTES(""), "the record is empty"},
    {CSV "encoding: windows-1252", BYTES("1,\x80 \xe9"), "[1,\"€ é\"]"},
    {CSV "encoding: windows-1252", BYTES("1,\x81"),
     "the record has bytes that are not valid windows-1252; check the data, and the option encoding"},
    {JSON, BYTES("{\"n\":"), "invalid JSON: the record ends where a value should be"},
    {JSON "max_record_size: 2", BYTES("{ }"),
     "the record is longer than max_record_size (2 bytes); raise that if it is meant to be"},
    {CSV, BYTES("1,\"a\nb\"\r\n"), "[1,\"a\\nb\"]"},
    {CSV, BYTES("1,a\n2,b"), "the record has 3 cells, but the schema has 2; " TOO_MANY},
    {"format: text", BYTES("a\nb"), "[\"a\\nb\"]"},
};

START_TEST(decodes_messages) {
    const char *failures[3] = {0};
    struct str input[] = {messages[_i].message, {0}, messages[_i].message};
    const struct batch *batch =
        batch_of_messages(decoder_of(messages[_i].options, FRAMING_MESSAGES), input, 3, failures);
    ck_assert_ptr_null(failures[1]);
    ck_assert_uint_eq(batch->selection.count, failures[0] ? 0 : 2);
    for (uint32_t slot = 0; slot < 3; slot += 2) {
        struct buffer got = {.arena = arena};
        if (!failures[slot]) append_slot(&got, batch, batch->selection.rows[slot / 2]);
        ck_assert_str_eq(failures[slot] ? failures[slot] : buffer_text(&got), messages[_i].want);
    }
}
END_TEST

static const struct {
    const char *options, *want;
} bad_options[] = {
    {"schema: a INT", "t.yaml:1:1: 's' needs a format; add format: json, csv, text or avro"},
    {JSON "header: true", "t.yaml:3:9: header is an option of format csv, not of json; remove it"},
    {"format: text\nschema: a INT",
     "t.yaml:2:9: schema is an option of format json, csv or avro, not of text; remove it"},
    {"format: csv\nschema: a ARRAY<INT>",
     "t.yaml:2:9: CSV cannot hold column 'a' of type ARRAY<INT>; read it as STRING, then use from_json or split"},
    {CSV "delimiter: comma", "t.yaml:3:12: delimiter must be `tab`, or up to 16 bytes that start with no letter or "
                             "digit and have no line break, "
                             "not 'comma'; write a control character in double quotes, as \"\\x01\""},
    {CSV "encoding: ansi",
     "t.yaml:3:11: unknown encoding 'ansi'; use a name that `iconv -l` lists, such as windows-1252 or UTF-16LE"},
    {CSV "quote: ','", "t.yaml:3:8: quote and delimiter both have ','; change one"},
    {CSV "decimal_mark: ';'", "t.yaml:3:15: decimal_mark must be '.' or ',', not ';'"},
    {CSV "null_values: [NULL]", "t.yaml:3:15: YAML reads this as nothing; put it in quotes, as 'NULL'"},
    {CSV "header: true", "t.yaml:3:9: header: true is for files, as messages need none; remove header"},
    {JSON "date_format: epoch_weeks", "t.yaml:3:14: unknown unit 'epoch_weeks'; use epoch_days, epoch_seconds, "
                                      "epoch_millis, epoch_micros or epoch_nanos"},
};

START_TEST(refuses_bad_options) {
    ck_assert_ptr_null(decoder_of(bad_options[_i].options, FRAMING_MESSAGES));
    ck_assert_str_eq(complaint, bad_options[_i].want);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, reads_files_however_cut, files);
    ADD_TABLE_TEST(tests, reads_times_that_have_one_meaning, times);
    tcase_add_loop_test(tests, converts_only_what_is_needed, 0, 2);
    tcase_add_test(tests, rejects_the_record_at_a_broken_end);
    tcase_add_test(tests, joins_records_longer_than_ranges);
    ADD_TABLE_TEST(tests, cuts_and_damage_change_nothing, messy_options);
    tcase_add_test(tests, threads_change_nothing);
    ADD_TABLE_TEST(tests, decodes_messages, messages);
    ADD_TABLE_TEST(tests, refuses_bad_options, bad_options);
}
