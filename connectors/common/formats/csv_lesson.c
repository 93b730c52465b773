#include "connectors/common/formats/csv_lesson.h"

#include "connectors/common/formats/csv_strangers.h"
#include "connectors/common/formats/drift.h"

/* The line is part of the checkpoint's format: `-- decimal_mark=, quotes_all`. No DDL starts like it. */
#define LINE_START "--"
#define MARK_KEY " decimal_mark="
#define QUOTES_KEY " quotes_all"

struct csv_lesson {
    struct csv_findings known;
    struct str schema; /* The rest of the lesson. */
    bool is_asked;     /* The engine will call `infer`. */

    pthread_mutex_t lock; /* Guards what follows. */
    struct csv_findings news;
    uint64_t mark_rank; /* Lower for a file that proves its mark, and then for an earlier one. */
};

struct csv_findings csv_lesson_take(struct str *lesson) {
    const char *end = lesson->length ? memchr(lesson->data, '\n', lesson->length) : NULL;
    if (!end || strncmp(lesson->data, LINE_START, strlen(LINE_START)) != 0) return (struct csv_findings){0};
    struct str line = {lesson->data, (size_t)(end - lesson->data)};
    *lesson = (struct str){end + 1, lesson->length - line.length - 1};
    struct csv_findings findings = {.quotes_all = memmem(line.data, line.length, QUOTES_KEY, strlen(QUOTES_KEY))};
    const char *mark = memmem(line.data, line.length, MARK_KEY, strlen(MARK_KEY));
    if (mark) findings.decimal_mark = mark[strlen(MARK_KEY)];
    return findings;
}

struct str csv_lesson_bind(const struct connector_binding *binding, struct csv_rules *rules) {
    struct csv_lesson *lesson = rules->lesson = ARENA_NEW(binding->arena, struct csv_lesson);
    *lesson = (struct csv_lesson){.schema = binding->inferred_schema, .lock = PTHREAD_MUTEX_INITIALIZER};
    lesson->known = csv_lesson_take(&lesson->schema);
    return lesson->schema;
}

struct csv_findings csv_learned(const struct decoder *decoder) {
    return decoder->csv.lesson->known;
}

static bool has_any(struct csv_findings findings) { return findings.decimal_mark || findings.quotes_all; }

bool csv_lesson_note(const struct decoder *decoder, struct csv_findings findings, struct input_origin origin) {
    struct csv_lesson *lesson = decoder->csv.lesson;
    if (!lesson->is_asked) return false;
    uint64_t rank = (uint64_t)findings.is_mark_assumed << 32 | origin.piece;
    pthread_mutex_lock(&lesson->lock);
    if (findings.decimal_mark && (!lesson->news.decimal_mark || rank < lesson->mark_rank)) {
        lesson->news.decimal_mark = findings.decimal_mark;
        lesson->mark_rank = rank;
    }
    lesson->news.quotes_all |= findings.quotes_all && !lesson->known.quotes_all;
    bool has_news = has_any(lesson->news);
    pthread_mutex_unlock(&lesson->lock);
    return has_news;
}

void csv_lesson_describe(const struct decoder *decoder, struct source *source) {
    if (!decoder->csv.detects_decimal_mark && !decoder->csv.detects_quoting) return;
    source->keeps_schema = !source->infers_schema;
    source->infers_schema = decoder->csv.lesson->is_asked = true;
}

void csv_lesson_forget_news(const struct decoder *decoder) {
    decoder->csv.lesson->news = (struct csv_findings){0};
    csv_forget_headers(decoder);
}

static void append_line(const struct csv_lesson *lesson, struct buffer *out) {
    struct csv_findings all = lesson->news;
    if (!all.decimal_mark) all.decimal_mark = lesson->known.decimal_mark;
    all.quotes_all |= lesson->known.quotes_all;
    if (!has_any(all)) return;
    buffer_append_text(out, LINE_START);
    if (all.decimal_mark) buffer_printf(out, MARK_KEY "%c", all.decimal_mark);
    if (all.quotes_all) buffer_append_text(out, QUOTES_KEY);
    buffer_append_char(out, '\n');
}

bool csv_lesson_learn(const struct decoder *decoder, struct buffer *learned, struct error *err) {
    const struct csv_lesson *lesson = decoder->csv.lesson;
    bool sampling = decoder->drift && decoder->drift->sampling;
    AUTO_BUFFER struct buffer schema = {0};
    if (has_any(lesson->news) && !sampling) {
        /* What the batch showed of the schema, it showed before this was known. */
        buffer_append(&schema, lesson->schema.data, lesson->schema.length);
    } else {
        if (sampling) csv_drop_stranger_headers(decoder);
        if (!drift_learn(decoder, &schema, err)) return false;
        if (!schema.length) return true;
    }
    if (lesson->news.decimal_mark == ',')
        report(decoder->reporter, REPORT_INFO,
               "%s: its numbers have decimal commas, and its later files must too; if that is wrong, set decimal_mark",
               decoder->owner);
    if (lesson->news.decimal_mark && lesson->mark_rank >> 32)
        report(decoder->reporter, REPORT_WARNING,
               "%s: a point before three digits, as in 1.250, is taken for a decimal point; if it parts thousands, set "
               "decimal_mark: ',' and start the pipeline over",
               decoder->owner);
    append_line(lesson, learned);
    buffer_append(learned, schema.data, schema.length);
    return true;
}
