#include "engine/guard.h"

#include "core/data/inferred_column.h"
#include "core/json/json_read.h"
#include "core/text/ddl.h"
#include "core/values/value_read.h"
#include "engine/refusals.h"

/* A value in the rescued data, and the path of the field that it was meant for. */
struct rescued {
    const char *path;
    struct str json;
    const struct type *type;
    bool differs_in_case;           /* Its key is the column's name in another letter case. */
    bool is_in_key, is_extra_field; /* A key is also wrong if it has an extra field, which its type lacks. */
};

static bool find_rescued(struct arena *arena, struct rescued at, const struct column *column, uint32_t row,
                         struct rescued *found);

static struct rescued member_of(struct arena *arena, struct rescued parent, struct str key, struct str json) {
    return (struct rescued){arena_printf(arena, "%s%s%.*s", parent.path, *parent.path ? "." : "", STR_ARGS(key)), json,
                            .differs_in_case = parent.differs_in_case, .is_in_key = parent.is_in_key};
}

/* An array or a map is rescued whole, so its JSON also has the elements that did fit. Those are no problem. */
static bool find_among_members(struct arena *arena, struct rescued at, const struct column *column, uint32_t row,
                               struct rescued *found) {
    const struct type *type = column->type;
    struct str rest = at.json, key, json;
    size_t mark = arena_used(arena);
    for (uint32_t i = 0; arena_rewind(arena, mark), json_next(arena, &rest, &key, &json); i++) {
        if (type->id == TYPE_STRUCT) {
            int field = type_find_field(type, arena_strndup(arena, key.data, key.length));
            struct rescued member = member_of(arena, at, key, json);
            bool is_spelled = field >= 0 && str_equal(key, str_of(type->fields[field].name));
            member.is_extra_field = at.is_in_key && !is_spelled && json_kind_of(json) != JSON_NULL;
            *found = member;
            if (member.is_extra_field) return true;
            if (field < 0) continue;
            member.differs_in_case |= !is_spelled;
            if (find_rescued(arena, member, &column->children[field], row, found)) return true;
        } else if (i < column->spans[row].count) {
            struct rescued member = member_of(arena, at, type->id == TYPE_MAP ? STR("value") : STR("element"), json);
            if (find_rescued(arena, member, &column->children[type->field_count - 1], column->spans[row].start + i,
                             found))
                return true;
        }
    }
    return false;
}

static bool find_rescued(struct arena *arena, struct rescued at, const struct column *column, uint32_t row,
                         struct rescued *found) {
    enum json_kind kind = json_kind_of(at.json);
    if (column->valid[row])
        return type_is_nested(column->type) && kind >= JSON_ARRAY && find_among_members(arena, at, column, row, found);
    at.type = column->type;
    *found = at;
    return kind != JSON_NULL;
}

/* `at` is what the rescued data has for the first `depth` names of the value's path. */
static bool find_on_path(struct arena *arena, const struct guarded_value *value, size_t depth, struct rescued at,
                         const struct column *column, uint32_t row, struct rescued *found) {
    if (depth == value->path_length) return find_rescued(arena, at, column, row, found);
    if (json_kind_of(at.json) != JSON_OBJECT) {
        *found = at;
        return !column->valid[row] && json_kind_of(at.json) != JSON_NULL;
    }
    struct str rest = at.json, key, json;
    while (json_next(arena, &rest, &key, &json)) {
        if (!name_equal(arena_strndup(arena, key.data, key.length), value->path[depth])) continue;
        struct rescued member = member_of(arena, at, key, json);
        member.differs_in_case |= !str_equal(key, str_of(value->path[depth]));
        if (find_on_path(arena, value, depth + 1, member, column, row, found)) return true;
    }
    return false;
}

static const char *rescued_message(struct arena *arena, const struct guarded_value *value, const char *rescued_name,
                                   struct rescued rescued) {
    const char *harm = value->use <= USE_KEY      ? "and it would count as null here"
                       : value->use == USE_MERGED ? "and the merge would store null for it"
                                                  : arena_printf(arena, "and '%s' goes no further", rescued_name);
    if (value->is_inherited)
        return arena_printf(arena,
                            "an earlier pipeline rescued the value %s of '%s', %s; correct it there, or read it with "
                            "get_json_object(%s, '$.%s')",
                            value_excerpt(arena, rescued.json), rescued.path, harm, rescued_name, rescued.path);
    if (rescued.is_extra_field)
        return arena_printf(arena,
                            "'%s' is no field of its column, so rows that differ in it would have one key; name the "
                            "fields that make the key",
                            rescued.path);
    const char *option = value->expr->type->inferred ? "schema_hints" : "schema";
    if (rescued.differs_in_case && rescued.type && rescued.type->id == TYPE_STRING)
        return arena_printf(arena, "the key '%s' is not in its column's letter case, %s; spell it so in %s",
                            rescued.path, harm, option);
    return arena_printf(
        arena,
        "the value %s of '%s' does not fit its column%s%s%s, %s; correct the record, or give the column "
        "another type in %s, and replay it",
        value_excerpt(arena, rescued.json), rescued.path, rescued.type ? ", which is " : "",
        rescued.type ? ddl_type_text(arena, rescued.type) : "",
        rescued.differs_in_case ? ", or is under a key in another letter case" : "", harm, option);
}

/* Why the row must be rejected, or NULL when it has the real value. */
static const char *check_value(struct arena *arena, const struct guarded_value *value, const struct batch *batch,
                               const struct column *column, uint32_t row) {
    if (value->is_placeholder)
        return value->is_placeholder(column, row)
                   ? arena_printf(
                         arena,
                         "'%s' was not changed, so the change has a placeholder for it, which only a merge can "
                         "resolve; use the column after a merge, or have the database log whole rows "
                         "(REPLICA IDENTITY FULL)",
                         value->path[0])
                   : NULL;
    const struct column *rescued = batch->columns[value->rescued_column];
    if (!rescued->valid[row] || (column->valid[row] && !type_is_nested(column->type))) return NULL;
    struct rescued whole = {.path = "", .is_in_key = value->use == USE_KEY}, found;
    if (!json_parse(arena, rescued->str[row], &whole.json) ||
        !find_on_path(arena, value, 0, whole, column, row, &found))
        return NULL;
    return rescued_message(arena, value, batch->schema->fields[value->rescued_column].name, found);
}

static const struct column *column_of(const struct expr *expr, const struct batch *batch) {
    return expr->kind == EXPR_COLUMN ? batch->columns[expr->column]
                                     : &column_of(expr->args[0], batch)->children[expr->column];
}

const struct batch *guard_filter(const struct edge_guard *guard, struct piece *piece, const struct batch *batch) {
    struct eval eval = op_eval(piece, batch);
    const struct column *empty = NULL; /* The last rescued column that was found to have no value at all. */
    for (const struct guarded_value *value = guard->values; value < guard->values + guard->count; value++) {
        const struct column *rescued = value->is_placeholder ? NULL : batch->columns[value->rescued_column];
        if (rescued && (rescued == empty || !memchr(rescued->valid, 1, batch->size))) {
            empty = rescued;
            continue;
        }
        const struct column *column = column_of(value->expr, batch);
        FOR_EACH_ROW (row, batch->selection) {
            size_t mark = arena_used(piece->arena);
            const char *problem = check_value(piece->arena, value, batch, column, row);
            if (problem)
                eval_fail(&eval, row, "%s", problem);
            else
                arena_rewind(piece->arena, mark);
        }
    }
    if (!eval.failures) return batch;
    uint32_t *kept = arena_alloc(piece->arena, batch->selection.count * sizeof(*kept)), count = 0;
    FOR_EACH_ROW (row, batch->selection) {
        if (!eval.failures[row])
            kept[count++] = row;
        else if (guard->is_at_sink)
            refusals_reject_guarded(piece, batch, row, eval.failures[row]);
        else
            piece_reject_row(piece, batch, row, REJECT_ERROR, eval.failures[row]);
    }
    return batch_narrow(piece->arena, batch, (struct selection){kept, count});
}
