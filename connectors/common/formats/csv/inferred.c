#include "connectors/common/formats/csv/inferred.h"

#include "connectors/common/formats/csv/header_vote.h"

/* The line is part of the checkpoint's format: `-- decimal_mark=, quotes_all`. No DDL starts like it. */
#define LINE_START "--"
#define MARK_KEY " decimal_mark="
#define QUOTES_KEY " quotes_all"

struct csv_conventions csv_inferred_take(struct str *inferred) {
    const char *end = inferred->length ? memchr(inferred->data, '\n', inferred->length) : NULL;
    if (!end || !text_starts_with(inferred->data, LINE_START)) return (struct csv_conventions){0};
    struct str line = {inferred->data, (size_t)(end - inferred->data)};
    *inferred = (struct str){end + 1, inferred->length - line.length - 1};
    struct csv_conventions conventions = {.quotes_all = memmem(line.data, line.length, QUOTES_KEY, strlen(QUOTES_KEY))};
    const char *mark = memmem(line.data, line.length, MARK_KEY, strlen(MARK_KEY));
    if (mark) conventions.decimal_mark = mark[strlen(MARK_KEY)];
    return conventions;
}

static void free_arena(void *arena) { arena_free(arena); }

struct str csv_inferred_bind(const struct connector_binding *binding, struct csv_rules *rules) {
    struct csv_inferred *inferred = rules->inferred = ARENA_NEW(binding->arena, struct csv_inferred);
    *inferred = (struct csv_inferred){
        .schema = binding->inferred_schema, .lock = PTHREAD_MUTEX_INITIALIZER, .arena = arena_new()};
    arena_on_free(binding->arena, free_arena, inferred->arena);
    inferred->known = csv_inferred_take(&inferred->schema);
    return inferred->schema;
}

struct csv_conventions csv_known_conventions(const struct decoder *decoder) {
    return csv_rules_of(decoder)->inferred->known;
}

static bool has_any(struct csv_conventions conventions) { return conventions.decimal_mark || conventions.quotes_all; }

bool csv_inferred_note(const struct decoder *decoder, struct csv_conventions conventions, struct input_origin origin) {
    struct csv_inferred *inferred = csv_rules_of(decoder)->inferred;
    if (!inferred->will_infer) return false;
    uint64_t rank = (uint64_t)conventions.is_mark_assumed << 32 | origin.piece;
    pthread_mutex_lock(&inferred->lock);
    if (conventions.decimal_mark && (!inferred->found.decimal_mark || rank < inferred->mark_rank)) {
        inferred->found.decimal_mark = conventions.decimal_mark;
        inferred->mark_rank = rank;
    }
    inferred->found.quotes_all |= conventions.quotes_all && !inferred->known.quotes_all;
    bool has_change = has_any(inferred->found);
    pthread_mutex_unlock(&inferred->lock);
    return has_change;
}

void csv_inferred_describe(const struct decoder *decoder, struct source *source) {
    if (!csv_rules_of(decoder)->detects_decimal_mark && !csv_rules_of(decoder)->detects_quoting) return;
    source->keeps_schema = !source->infers_schema;
    source->infers_schema = csv_rules_of(decoder)->inferred->will_infer = true;
}

void csv_inferred_reset(struct decoder *decoder, const struct connector_context *context) {
    (void)context;
    struct csv_inferred *inferred = csv_rules_of(decoder)->inferred;
    inferred->found = (struct csv_conventions){0};
    inferred->headers = NULL;
    inferred->header_count = 0;
    arena_reset(inferred->arena);
}

static void append_line(const struct csv_inferred *inferred, struct buffer *out) {
    struct csv_conventions all = inferred->found;
    if (!all.decimal_mark) all.decimal_mark = inferred->known.decimal_mark;
    all.quotes_all |= inferred->known.quotes_all;
    if (!has_any(all)) return;
    buffer_append_text(out, LINE_START);
    if (all.decimal_mark) buffer_printf(out, MARK_KEY "%c", all.decimal_mark);
    if (all.quotes_all) buffer_append_text(out, QUOTES_KEY);
    buffer_append_char(out, '\n');
}

bool csv_infer(const struct decoder *decoder, struct buffer *out, struct error *err) {
    const struct csv_inferred *inferred = csv_rules_of(decoder)->inferred;
    bool sampling = decoder_is_sampling(decoder);
    AUTO_BUFFER struct buffer schema = {0};
    if (has_any(inferred->found) && !sampling) {
        /* The batch was read without the new convention, so the types that it showed do not count. */
        buffer_append(&schema, inferred->schema.data, inferred->schema.length);
    } else {
        if (sampling) csv_drop_unrelated_headers(decoder);
        if (!drift_infer(decoder, &schema, err)) return false;
        if (!schema.length) return true;
    }
    if (inferred->found.decimal_mark == ',')
        report(decoder->reporter, REPORT_INFO,
               "%s: its numbers have decimal commas, and its later files must too; if that is wrong, set decimal_mark",
               decoder->owner);
    if (inferred->found.decimal_mark && inferred->mark_rank >> 32)
        report(decoder->reporter, REPORT_WARNING,
               "%s: a point before three digits, as in 1.250, is taken for a decimal point; if it parts thousands, set "
               "decimal_mark: ',' and start the pipeline over",
               decoder->owner);
    append_line(inferred, out);
    buffer_append(out, schema.data, schema.length);
    return true;
}
