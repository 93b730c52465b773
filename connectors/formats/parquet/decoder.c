#include "connectors/formats/parquet/decoder.h"

#include "core/ddl.h"

#define MAX_LEARNED_SIZE ((size_t)1 << 20)

struct parquet_decoder {
    bool learns;
    const struct type *schema;
    bool *needed;
    const struct time_zone *zone;
    struct arena *news_arena;
    const struct type *news; /* A schema that takes every file so far; NULL while `schema` does. */
};

static void forget_news(void *object) {
    struct parquet_decoder *decoder = object;
    arena_free(decoder->news_arena);
    decoder->news_arena = NULL;
    decoder->news = NULL;
}

struct parquet_decoder *parquet_decoder_bind(const struct connector_binding *binding, const struct type *declared) {
    struct arena *arena = binding->arena;
    const struct type *schema = declared ? declared : type_struct(arena, NULL, 0);
    struct error err;
    if (!declared && binding->learned.length)
        schema = ddl_parse_schema((struct snippet){.text = binding->learned.data}, arena, &err);
    if (!schema) {
        diagnose(binding->diagnostics, node_pos(binding->node, "format"),
                 "the checkpoint's schema of '%s' cannot be read (%s); declare `schema`", binding->name, err.message);
        return NULL;
    }
    struct parquet_decoder *decoder = ARENA_NEW(arena, struct parquet_decoder);
    *decoder =
        (struct parquet_decoder){!declared, schema, ARENA_ARRAY(arena, bool, schema->field_count), binding->zone};
    arena_on_free(arena, forget_news, decoder);
    return decoder;
}

const struct type *parquet_decoder_schema(const struct parquet_decoder *decoder) { return decoder->schema; }

void parquet_decoder_describe_learning(const struct parquet_decoder *decoder, struct source *source) {
    source->learns = decoder->learns;
    source->samples = decoder->learns && !decoder->schema->field_count;
}

void parquet_decoder_select(struct parquet_decoder *decoder, const bool *needed) {
    forget_news(decoder);
    for (size_t i = 0; i < decoder->schema->field_count; i++) decoder->needed[i] = !needed || needed[i];
}

void parquet_decoder_learn(const struct parquet_decoder *decoder, struct buffer *learned, struct reporter *reporter,
                           const char *owner) {
    if (!decoder->news) return;
    const char *text = ddl_schema_text(decoder->news_arena, decoder->news);
    buffer_append_text(learned, text);
    report(reporter, REPORT_INFO, "%s: the files' schema is %s%s", owner, decoder->schema->field_count ? "now " : "",
           text);
}

static const struct type *widened(struct arena *arena, const struct type *known, const struct type *found);

static const struct type *widened_struct(struct arena *arena, const struct type *known, const struct type *found) {
    struct field *fields = ARENA_ARRAY(arena, struct field, known->field_count + found->field_count);
    size_t count = known->field_count;
    bytes_put(fields, known->fields, count * sizeof *fields);
    for (size_t i = 0; i < found->field_count; i++) {
        int at = type_find_field(known, found->fields[i].name);
        if (at < 0)
            fields[count++] = found->fields[i];
        else
            fields[at].type = widened(arena, fields[at].type, found->fields[i].type);
    }
    return type_struct(arena, fields, count);
}

/* A type that holds the values of both. Where there is none, `known` stays and the file is judged against it. */
static const struct type *widened(struct arena *arena, const struct type *known, const struct type *found) {
    if (known->id == TYPE_VOID) return found;
    if (type_is_integer(known) && type_is_integer(found)) return found->id > known->id ? found : known;
    if (found->id == TYPE_DOUBLE && type_is_numeric(known) && (known->id <= TYPE_INT || known->id == TYPE_FLOAT))
        return found;
    if (known->id != found->id) return known;
    switch (known->id) {
    case TYPE_DECIMAL: {
        int scale = MAX(known->scale, found->scale);
        int precision = scale + MAX(known->precision - known->scale, found->precision - found->scale);
        return precision <= DECIMAL_MAX_PRECISION ? type_decimal(arena, precision, scale) : known;
    }
    case TYPE_ARRAY: return type_array(arena, widened(arena, known->fields[0].type, found->fields[0].type));
    case TYPE_MAP:
        return type_map(arena, widened(arena, known->fields[0].type, found->fields[0].type),
                        widened(arena, known->fields[1].type, found->fields[1].type));
    case TYPE_STRUCT: return widened_struct(arena, known, found);
    default: return known;
    }
}

static bool take_news(struct parquet_decoder *decoder, struct parquet_reader *reader, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    const struct type *known = decoder->news ? decoder->news : decoder->schema;
    const struct type *found = parquet_schema(reader, scratch, err);
    if (!found) return false;
    const struct type *wider = widened(scratch, known, found);
    if (type_equal(wider, known)) return true;
    /* A file that would be refused anyway teaches nothing. */
    if (!parquet_select(reader, wider, NULL, err)) return false;
    const char *text = ddl_schema_text(scratch, wider);
    if (strlen(text) > MAX_LEARNED_SIZE)
        return error_set(err, ERR_DATA, "it would make the schema too large; declare the columns in use as `schema`");
    struct arena *arena = arena_new();
    struct error problem;
    const struct type *news = ddl_parse_schema((struct snippet){.text = arena_strdup(arena, text)}, arena, &problem);
    if (!news) {
        arena_free(arena);
        return error_set(err, ERR_DATA, "its columns make no schema (%.300s); declare `schema`", problem.message);
    }
    forget_news(decoder);
    decoder->news_arena = arena;
    decoder->news = news;
    return true;
}

/* Otherwise a file that belongs elsewhere would pass as rows of nulls. */
static bool check_overlap(const struct type *schema, const struct parquet_reader *reader, struct error *err) {
    for (size_t i = 0; i < schema->field_count; i++)
        if (parquet_has_column(reader, schema->fields[i].name)) return true;
    return error_set(err, ERR_DATA, "it has none of the columns of `schema`");
}

bool parquet_decoder_open(struct parquet_decoder *decoder, struct parquet_input input, struct parquet_reader **reader,
                          struct named_columns *named, struct error *err) {
    input.zone = decoder->zone;
    struct parquet_reader *opened = parquet_open(input, err);
    named->is_known = opened && named->has;
    for (size_t i = 0; named->is_known && i < decoder->schema->field_count; i++)
        named->has[i] = parquet_has_column(opened, decoder->schema->fields[i].name);
    bool good = opened &&
                (decoder->learns ? take_news(decoder, opened, err) : check_overlap(decoder->schema, opened, err)) &&
                (decoder->news || parquet_select(opened, decoder->schema, decoder->needed, err));
    *reader = good && !decoder->news ? opened : NULL;
    if (!*reader) parquet_close(opened);
    return good;
}
