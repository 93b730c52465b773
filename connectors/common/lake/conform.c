#include "connectors/common/lake/conform.h"

#include "core/json/exact_cast.h"
#include "core/text/decimal.h"
#include "core/text/utf8.h"

bool lake_converts(const struct type *from, const struct type *to) {
    return type_equal(from, to) || type_holds_all(to, from) || (from->id == TYPE_DATE && to->id == TYPE_TIMESTAMP_NTZ);
}

/* Unselected slots hold anything, so the product is unsigned: it may overflow there. */
static void widen(struct arena *arena, const struct column *from, struct column *to) {
    if (to->type->id == TYPE_DECIMAL) {
        uint128_t factor = (uint128_t)decimal_powers[to->type->scale - from->type->scale];
        to->i128 = arena_alloc(arena, from->size * sizeof(int128_t));
        for (uint32_t i = 0; i < from->size; i++)
            to->i128[i] =
                (int128_t)((uint128_t)(from->type->id == TYPE_DECIMAL ? from->i128[i] : from->i64[i]) * factor);
    } else if (to->type->id == TYPE_TIMESTAMP_NTZ) {
        to->i64 = arena_alloc(arena, from->size * sizeof(int64_t));
        for (uint32_t i = 0; i < from->size; i++) to->i64[i] = (int64_t)((uint64_t)from->i64[i] * US_PER_DAY);
    } else if (to->type->layout != from->type->layout) {
        to->f64 = arena_alloc(arena, from->size * sizeof(double));
        for (uint32_t i = 0; i < from->size; i++) to->f64[i] = (double)from->i64[i];
    }
}

/* `to` holds every value of the column's type. What the column lacks is null. */
static struct column *lake_conform_column(struct arena *arena, struct column *column, const struct type *to) {
    if (column->type == to || type_equal(column->type, to)) return column;
    struct column *result = arena_copy(arena, column, sizeof *column);
    result->type = to;
    if (!type_is_nested(to)) {
        widen(arena, column, result);
        return result;
    }
    result->children = ARENA_ARRAY(arena, struct column, to->field_count);
    for (size_t i = 0; i < to->field_count; i++) {
        int from = to->id == TYPE_STRUCT ? type_find_field(column->type, to->fields[i].name) : (int)i;
        result->children[i] = from < 0 ? *column_new(arena, to->fields[i].type, column->size)
                                       : *lake_conform_column(arena, &column->children[from], to->fields[i].type);
    }
    return result;
}

/* All the plain columns that a batch lacks share the slots of `*nulls`, which no type outgrows. */
static struct column *null_column(struct arena *arena, const struct type *type, uint32_t size, struct column **nulls) {
    if (type_is_nested(type)) return column_new(arena, type, size);
    if (!*nulls) *nulls = column_new(arena, type_of(TYPE_STRING), size);
    struct column *column = arena_copy(arena, *nulls, sizeof *column);
    column->type = type;
    return column;
}

struct batch *lake_conform(struct arena *arena, const struct batch *batch, const struct type *schema) {
    struct batch *result = batch_reshape(arena, batch, schema);
    struct column *nulls = NULL;
    for (size_t i = 0; i < schema->field_count; i++) {
        const struct field *field = &schema->fields[i];
        bool in_place = i < batch->schema->field_count && name_equal(batch->schema->fields[i].name, field->name);
        int from = in_place ? (int)i : type_find_field(batch->schema, field->name);
        result->columns[i] = from < 0 || !batch->columns[from]
                                 ? null_column(arena, field->type, batch->size, &nulls)
                                 : lake_conform_column(arena, batch->columns[from], field->type);
    }
    return result;
}

struct column *lake_coalesce(struct arena *arena, const struct column *first, const struct column *second,
                             struct selection rows) {
    struct column *result = column_new(arena, first->type, first->size);
    FOR_EACH_ROW (row, rows) column_copy_value(arena, result, row, first->valid[row] ? first : second, row);
    return result;
}

static bool may_refuse(const struct field *field, bool for_parquet) {
    const struct type *type = field->type;
    bool may = field->not_null || (for_parquet && (type->id == TYPE_STRING || type->id == TYPE_MAP));
    for (size_t i = 0; !may && i < type->field_count; i++) may = may_refuse(&type->fields[i], for_parquet);
    return may;
}

bool lake_may_refuse(const struct lake_schema *schema, size_t index, bool for_parquet) {
    const struct field *field = &schema->type->fields[index];
    return (!schema->in_files[index] && field->type->layout == LAYOUT_STR) || may_refuse(field, for_parquet);
}

struct search {
    bool for_parquet;
    const char *what, *path; /* Of the fault. The path goes on from the column. */
    struct arena *arena;
};

static bool fail(struct search *search, const char *what) {
    search->what = what;
    search->path = "";
    return true;
}

static bool found_in(struct search *search, const struct field *field) {
    search->path = arena_printf(search->arena, ".%s%s", field->name, search->path);
    return true;
}

/* For Spark the fields of a null STRUCT are null too, unless it is inside an ARRAY or a MAP. */
static bool find_null(struct search *search, const struct field *field, bool is_element) {
    if (field->not_null) return fail(search, "a null where the table has NOT NULL");
    for (size_t i = 0; !is_element && field->type->id == TYPE_STRUCT && i < field->type->field_count; i++)
        if (find_null(search, &field->type->fields[i], false)) return found_in(search, &field->type->fields[i]);
    return false;
}

/* `field` is the table's: the column's own type may be an equal one that says nothing of nulls. */
static bool find_fault(struct search *search, const struct column *column, const struct field *field, uint32_t slot,
                       bool is_element) {
    if (!column->valid[slot]) return find_null(search, field, is_element);
    if (search->for_parquet && column->type->id == TYPE_STRING && !utf8_is_valid(column->str[slot]))
        return fail(search, "a STRING that is not UTF-8, which Parquet forbids; cast it to BINARY");
    if (!type_is_nested(column->type)) return false;
    bool is_struct = column->type->id == TYPE_STRUCT;
    struct span span = is_struct ? (struct span){slot, 1} : column->spans[slot];
    for (size_t i = 0; i < column->type->field_count; i++)
        for (uint32_t at = span.start; at < span.start + span.count; at++) {
            if (column->type->id == TYPE_MAP && !column->children[0].valid[at])
                return fail(search, "a map with a null key, which Parquet forbids");
            if (find_fault(search, &column->children[i], &field->type->fields[i], at, is_element || !is_struct))
                return !is_struct || found_in(search, &field->type->fields[i]);
        }
    return false;
}

static const char *partition_fault(struct str text, bool nullable) {
    if (!text.length)
        return nullable ? NULL : "an empty string, which as a partition is null, and the table has NOT NULL";
    return memchr(text.data, '\0', text.length) || !utf8_is_valid(text)
               ? "a NUL or bytes that are not UTF-8, which a partition's value cannot have"
               : NULL;
}

const char *lake_value_fault(const struct lake_schema *schema, size_t index, const struct column *column, uint32_t row,
                             bool for_parquet, struct arena *arena) {
    const struct field *field = &schema->type->fields[index];
    struct search search = {for_parquet, .arena = arena};
    if (!schema->in_files[index] && column->type->layout == LAYOUT_STR && column->valid[row])
        fail(&search, partition_fault(column->str[row], !field->not_null));
    else
        find_fault(&search, column, field, row, false);
    return search.what ? arena_printf(arena, "column '%s%s' holds %s", field->name, search.path, search.what) : NULL;
}
