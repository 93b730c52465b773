/* weir's types as Parquet's. Everything is optional but a map's key, and both annotations are written. */
#include "connectors/common/formats/parquet/layout.h"

#include "core/text/decimal.h"

struct builder {
    struct arena *arena;
    struct parquet_layout *layout;
    struct buffer elements;
    bool is_mapped;
    size_t column;
    const char *path[MAX_LEVEL + 2];
    size_t fields[MAX_LEVEL + 2];
    struct error *err;
};

struct place {
    size_t path_length, depth;
    uint8_t definition, repetition;
};

static const struct storage {
    enum physical physical;
    unsigned width;
    enum converted converted;
    enum logical logical;
} storages[] = {
    [TYPE_VOID] = {PHYSICAL_INT32, 4, CONVERTED_NONE, LOGICAL_NULL},
    [TYPE_BOOLEAN] = {PHYSICAL_BOOLEAN, 1, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_TINYINT] = {PHYSICAL_INT32, 4, CONVERTED_INT_8, LOGICAL_INTEGER},
    [TYPE_SMALLINT] = {PHYSICAL_INT32, 4, CONVERTED_INT_16, LOGICAL_INTEGER},
    [TYPE_INT] = {PHYSICAL_INT32, 4, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_BIGINT] = {PHYSICAL_INT64, 8, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_FLOAT] = {PHYSICAL_FLOAT, 4, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_DOUBLE] = {PHYSICAL_DOUBLE, 8, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_DECIMAL] = {PHYSICAL_FIXED, 1, CONVERTED_DECIMAL, LOGICAL_DECIMAL},
    [TYPE_STRING] = {PHYSICAL_BYTES, 0, CONVERTED_UTF8, LOGICAL_STRING},
    [TYPE_BINARY] = {PHYSICAL_BYTES, 0, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_DATE] = {PHYSICAL_INT32, 4, CONVERTED_DATE, LOGICAL_DATE},
    [TYPE_TIMESTAMP] = {PHYSICAL_INT64, 8, CONVERTED_TIMESTAMP_MICROS, LOGICAL_TIMESTAMP},
    /* The old annotation means an instant, but the format demands it here too: without it, old readers see integers. */
    [TYPE_TIMESTAMP_NTZ] = {PHYSICAL_INT64, 8, CONVERTED_TIMESTAMP_MICROS, LOGICAL_TIMESTAMP},
    [TYPE_INTERVAL_TIME] = {PHYSICAL_INT64, 8, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_INTERVAL_MONTH] = {PHYSICAL_INT32, 4, CONVERTED_NONE, LOGICAL_NONE},
    [TYPE_ARRAY] = {.converted = CONVERTED_LIST, .logical = LOGICAL_LIST},
    [TYPE_MAP] = {.converted = CONVERTED_MAP, .logical = LOGICAL_MAP},
    [TYPE_STRUCT] = {.converted = CONVERTED_NONE},
};

static struct storage storage_of(const struct type *type) {
    struct storage storage = storages[type->id];
    if (type->id != TYPE_DECIMAL) return storage;
    if (type->precision <= 18) {
        storage.physical = type->precision <= 9 ? PHYSICAL_INT32 : PHYSICAL_INT64;
        storage.width = type->precision <= 9 ? 4 : 8;
        return storage;
    }
    while (decimal_powers[type->precision] >> (8 * storage.width - 1)) storage.width++;
    return storage;
}

static void put_logical(struct thrift_writer *out, enum logical logical, const struct type *type) {
    thrift_begin(out, 10);
    thrift_begin(out, (int)logical);
    if (logical == LOGICAL_DECIMAL) {
        thrift_put_int(out, 1, THRIFT_I32, type->scale);
        thrift_put_int(out, 2, THRIFT_I32, type->precision);
    } else if (logical == LOGICAL_INTEGER) {
        thrift_put_int(out, 1, THRIFT_I8, type->id == TYPE_TINYINT ? 8 : 16);
        thrift_put_bool(out, 2, true);
    } else if (logical == LOGICAL_TIMESTAMP) {
        thrift_put_bool(out, 1, type->id == TYPE_TIMESTAMP);
        thrift_begin(out, 2);
        thrift_begin(out, RESOLUTION_MICROS);
        thrift_end(out);
        thrift_end(out);
    }
    thrift_end(out);
    thrift_end(out);
}

/* A field without a type is a plain group. */
static void put_element(struct builder *builder, struct field field, enum repetition repetition, size_t children) {
    const struct type *type = field.type;
    struct thrift_writer out = {.out = &builder->elements};
    struct storage storage = type ? storage_of(type) : storages[TYPE_STRUCT];
    if (!children) thrift_put_int(&out, 1, THRIFT_I32, storage.physical);
    if (storage.physical == PHYSICAL_FIXED) thrift_put_int(&out, 2, THRIFT_I32, storage.width);
    if (builder->layout->element_count++) thrift_put_int(&out, 3, THRIFT_I32, repetition);
    thrift_put_binary(&out, 4, str_of(field.name));
    if (children) thrift_put_int(&out, 5, THRIFT_I32, (int64_t)children);
    if (storage.converted != CONVERTED_NONE) thrift_put_int(&out, 6, THRIFT_I32, storage.converted);
    if (type && type->id == TYPE_DECIMAL) {
        thrift_put_int(&out, 7, THRIFT_I32, type->scale);
        thrift_put_int(&out, 8, THRIFT_I32, type->precision);
    }
    if (builder->is_mapped && field.physical_name) thrift_put_int(&out, 9, THRIFT_I32, field.id);
    if (type && storage.logical) put_logical(&out, storage.logical, type);
    thrift_end(&out);
}

static void add_leaf(struct builder *builder, const struct type *type, struct place place) {
    struct arena *arena = builder->arena;
    struct storage storage = storage_of(type);
    struct leaf leaf = {.type = type,
                        .physical = storage.physical,
                        .width = storage.width,
                        .max_definition = place.definition,
                        .max_repetition = place.repetition,
                        .column = builder->column,
                        .fields = arena_copy(arena, builder->fields, place.depth * sizeof(size_t)),
                        .path = arena_copy(arena, builder->path, place.path_length * sizeof(char *)),
                        .path_length = place.path_length};
    ARENA_PUSH(arena, builder->layout->leaves, builder->layout->leaf_count, leaf);
}

static bool check_names(const struct type *type, const bool *written, struct error *err) {
    for (size_t i = 0; i < type->field_count; i++)
        for (size_t j = 0; j < i; j++)
            if ((!written || (written[i] && written[j])) && name_equal(type->fields[i].name, type->fields[j].name))
                return error_set(err, ERR_CONFIG, "Parquet cannot hold two columns or fields named '%s'; rename one",
                                 type->fields[i].name);
    return true;
}

static bool add_field(struct builder *builder, struct field field, enum repetition repetition, struct place place) {
    const struct type *type = field.type;
    if (builder->is_mapped) field.name = field_physical_name(&field);
    builder->path[place.path_length++] = field.name;
    place.definition += repetition == REPETITION_OPTIONAL;
    if (place.path_length >= MAX_LEVEL || (type->id == TYPE_STRUCT && !type->field_count))
        return error_set(builder->err, ERR_CONFIG, "Parquet cannot hold column '%s', which %s; leave it out",
                         builder->path[0], type->field_count ? "nests too deeply" : "has a STRUCT without fields");
    if (type->id == TYPE_STRUCT && !check_names(type, NULL, builder->err)) return false;
    put_element(builder, field, repetition, type->layout == LAYOUT_SPAN ? 1 : type->field_count);
    if (!type_is_nested(type)) add_leaf(builder, type, place);
    if (type->layout == LAYOUT_SPAN) {
        const char *name = builder->path[place.path_length++] = type->id == TYPE_MAP ? "key_value" : "list";
        put_element(builder, (struct field){name}, REPETITION_REPEATED, type->field_count);
        place.definition++;
        place.repetition++;
    }
    place.depth++;
    for (size_t i = 0; i < type->field_count; i++) {
        struct field child = type->fields[i];
        bool is_key = type->id == TYPE_MAP && i == 0;
        if (type->layout == LAYOUT_SPAN) child.name = type->id == TYPE_ARRAY ? "element" : is_key ? "key" : "value";
        builder->fields[place.depth - 1] = i;
        if (!add_field(builder, child, is_key ? REPETITION_REQUIRED : REPETITION_OPTIONAL, place)) return false;
    }
    return true;
}

static const struct parquet_layout *lay_out(struct arena *arena, const struct type *schema, const bool *written,
                                            enum parquet_codec codec, bool is_mapped, struct error *err) {
    struct parquet_layout *layout = ARENA_NEW(arena, struct parquet_layout);
    struct builder builder = {
        .arena = arena, .layout = layout, .elements = {.arena = arena}, .is_mapped = is_mapped, .err = err};
    size_t count = 0;
    for (size_t i = 0; i < schema->field_count; i++) count += !written || written[i];
    if (!count) {
        error_set(err, ERR_CONFIG, "a Parquet file needs at least one column");
        return NULL;
    }
    if (!check_names(schema, written, err)) return NULL;
    put_element(&builder, (struct field){"schema"}, REPETITION_REQUIRED, count);
    for (; builder.column < schema->field_count; builder.column++)
        if ((!written || written[builder.column]) &&
            !add_field(&builder, schema->fields[builder.column], REPETITION_OPTIONAL, (struct place){0}))
            return NULL;
    layout->codec = codec;
    layout->elements = buffer_str(&builder.elements);
    return layout;
}

const struct parquet_layout *parquet_layout_new(struct arena *arena, const struct type *schema, const bool *written,
                                                enum parquet_codec codec, struct error *err) {
    return lay_out(arena, schema, written, codec, false, err);
}

const struct parquet_layout *parquet_layout_mapped(struct arena *arena, const struct type *schema, const bool *written,
                                                   enum parquet_codec codec, struct error *err) {
    return lay_out(arena, schema, written, codec, true, err);
}
