#include "connectors/common/formats/avro/plan.h"

#include "connectors/common/formats/inference/widening.h"
#include "connectors/common/formats/inference/writer_schema.h"
#include "core/data/inferred_column.h"
#include "core/text/ddl.h"

#define MAX_STEPS 200000

struct planner {
    const struct decoder *decoder; /* NULL to read all fields. */
    struct arena *arena;
    struct error *err;
    bool failed;
    size_t steps, depth;
    const char *mismatch;
};

/* Where a value is going. */
struct target {
    const struct avro_column *column; /* NULL where the writer's own names count. */
    const struct type *type;          /* The source's; NULL where it has none, so that all fields are read. */
    const char *path;
};

static const struct type *integer_type(const struct avro_node *node, const struct type *wanted) {
    /* A time goes into a declared integer as its count. Nanoseconds are one, as in Spark, unless a time is wanted. */
    if (wanted && type_is_integer(wanted) &&
        (node->logical == AVRO_PLAIN ? wanted->id == TYPE_BIGINT : !type_is_inferred(wanted)))
        return type_of(TYPE_BIGINT);
    if (node->logical == AVRO_DATE) return type_of(TYPE_DATE);
    if (node->unit_ns > 1 || (node->unit_ns && wanted && type_is_datetime(wanted)))
        return type_of(node->is_local ? TYPE_TIMESTAMP_NTZ : TYPE_TIMESTAMP);
    return type_of(node->kind == AVRO_INT ? TYPE_INT : TYPE_BIGINT);
}

static const struct type *bytes_type(struct arena *arena, const struct avro_node *node, const struct type *wanted) {
    if (wanted && wanted->id == TYPE_BINARY && (!type_is_inferred(wanted) || node->logical != AVRO_DECIMAL))
        return type_of(TYPE_BINARY);
    if (node->logical != AVRO_DECIMAL) return type_of(node->kind == AVRO_STRING ? TYPE_STRING : TYPE_BINARY);
    if (!wanted && node->precision > DECIMAL_MAX_PRECISION) return type_of(TYPE_BINARY);
    /* Not all writers keep to the precision that they state. */
    int precision = wanted && wanted->scale == node->scale ? MAX(node->precision, wanted->precision)
                    : wanted                               ? DECIMAL_MAX_PRECISION
                                                           : node->precision;
    return type_decimal(arena, MIN(precision, DECIMAL_MAX_PRECISION), node->scale);
}

static void plan_single(struct arena *arena, struct avro_step *step, const struct type *wanted) {
    static const struct {
        enum avro_action action;
        enum type_id type;
    } simple[AVRO_UNION] = {
        [AVRO_NULL] = {AVRO_SKIP, TYPE_VOID},         [AVRO_BOOLEAN] = {AVRO_READ_BOOLEAN, TYPE_BOOLEAN},
        [AVRO_FLOAT] = {AVRO_READ_FLOAT, TYPE_FLOAT}, [AVRO_DOUBLE] = {AVRO_READ_DOUBLE, TYPE_DOUBLE},
        [AVRO_ENUM] = {AVRO_READ_ENUM, TYPE_STRING},
    };
    const struct avro_node *node = step->node;
    if (node->kind == AVRO_INT || node->kind == AVRO_LONG) {
        step->type = integer_type(node, wanted);
        step->action = step->type->id == TYPE_BIGINT ? AVRO_READ_LONG
                       : node->kind == AVRO_INT      ? AVRO_READ_INT
                       : node->unit_ns == 1          ? AVRO_READ_NANOS
                                                     : AVRO_READ_SCALED;
        step->factor = node->unit_ns / NS_PER_US;
    } else if (node->kind == AVRO_BYTES || node->kind == AVRO_STRING || node->kind == AVRO_FIXED) {
        step->type = bytes_type(arena, node, wanted);
        step->action = step->type->id == TYPE_DECIMAL  ? AVRO_READ_DECIMAL
                       : step->type->id == TYPE_STRING ? AVRO_READ_TEXT
                                                       : AVRO_READ_BINARY;
    } else {
        step->type = type_of(simple[node->kind].type);
        step->action = simple[node->kind].action;
    }
}

static struct avro_step plan_value(struct planner *planner, const struct avro_node *node, struct target target);

static const struct avro_step *keep(struct planner *planner, struct avro_step step) {
    return arena_copy(planner->arena, &step, sizeof step);
}

static const char *path_to(struct planner *planner, const char *path, const char *name) {
    return *path ? arena_printf(planner->arena, "%.200s.%.100s", path, name) : name;
}

/* Records */

/* A field of the writer's, or the default of one that it lacks. */
struct record_field {
    const struct avro_field *field;
    const struct avro_column *column;
};

/* The writer's fields and then the defaults, under the names of their columns. Letter case is left as it is. */
static size_t resolve_fields(struct planner *planner, const struct avro_node *record, struct target target,
                             struct record_field *fields, struct field *names) {
    const struct avro_column *column = target.column;
    const int *places = column ? avro_match_fields(planner->arena, column, record) : NULL;
    bool *is_taken = ARENA_ARRAY(planner->arena, bool, column ? column->count : 0);
    size_t count = 0;
    for (; count < record->count; count++) {
        bool has_column = places && places[count] >= 0;
        const struct avro_column *child = has_column ? &column->children[places[count]] : NULL;
        const char *name = record->fields[count].names.items[0];
        fields[count] = (struct record_field){&record->fields[count], child};
        names[count].name = has_column && !name_equal(child->name, name) ? child->name : name;
        if (has_column) is_taken[places[count]] = true;
    }
    for (size_t i = 0; column && target.type && i < column->count; i++) {
        const struct avro_column *child = &column->children[i];
        if (is_taken[i] || !child->default_field || type_find_field(target.type, child->name) < 0) continue;
        fields[count] = (struct record_field){child->default_field, child};
        names[count++].name = child->name;
    }
    return count;
}

static void plan_record(struct planner *planner, struct avro_step *step, struct target target) {
    struct arena *arena = planner->arena;
    const struct avro_node *record = step->node;
    size_t most = record->count + (target.column ? target.column->count : 0), filled = 0;
    struct record_field *fields = ARENA_ARRAY(arena, struct record_field, most);
    struct field *names = ARENA_ARRAY(arena, struct field, most), *read = ARENA_ARRAY(arena, struct field, most);
    struct avro_step *steps = ARENA_ARRAY(arena, struct avro_step, most);
    planner->steps += most;
    size_t count = resolve_fields(planner, record, target, fields, names);
    const int *places = target.type ? writer_field_places(planner->decoder, arena, target.type, names, count) : NULL;
    if (target.type && target.type == planner->decoder->schema)
        planner->mismatch = writer_schema_mismatch(planner->decoder, arena, names, record->count);
    for (size_t i = 0; i < count; i++) {
        const struct avro_field *field = fields[i].field;
        const char *path = path_to(planner, step->path, field->names.items[0]);
        int place = places ? places[i] : PLACE_UNMATCHED;
        if (place == PLACE_NONE) {
            if (i < record->count)
                steps[step->count++] = (struct avro_step){.action = AVRO_SKIP, .node = field->node, .path = path};
            continue;
        }
        struct target inner = {fields[i].column, place >= 0 ? target.type->fields[place].type : NULL, path};
        struct avro_step value = plan_value(planner, field->node, inner);
        read[filled] = (struct field){names[i].name, value.type};
        if (i >= record->count)
            value = (struct avro_step){.action = AVRO_READ_DEFAULT,
                                       .steps = keep(planner, value),
                                       .bytes = field->default_value,
                                       .path = path};
        value.child = (uint32_t)filled++;
        steps[step->count++] = value;
    }
    step->action = AVRO_READ_STRUCT;
    step->steps = steps;
    step->type = type_struct(arena, read, filled);
}

/* Unions */

/* The members of a union's STRUCT, so far. */
struct members {
    struct field *fields;
    size_t count;
};

static struct avro_step plan_member(struct planner *planner, const struct avro_node *branch, struct target target,
                                    struct members *members) {
    const struct avro_column *column = target.column;
    size_t number = members->count;
    if (column && column->kind == AVRO_UNION) {
        int member = avro_match_member(column, branch, number);
        number = member < 0 ? column->count + number : (size_t)member;
        target.column = member < 0 ? NULL : &column->children[member];
    }
    const char *name = arena_printf(planner->arena, "member%zu", number);
    if (target.type && target.type->id == TYPE_STRUCT && type_find_field(target.type, "member0") >= 0) {
        int place = type_find_field(target.type, name);
        target.type = place < 0 ? NULL : target.type->fields[place].type;
    }
    struct avro_step inner = plan_value(planner, branch, target);
    inner.child = (uint32_t)members->count;
    ARENA_PUSH(planner->arena, members->fields, members->count, (struct field){name, inner.type});
    return (struct avro_step){
        .action = AVRO_READ_STRUCT, .node = branch, .steps = keep(planner, inner), .count = 1, .path = target.path};
}

/* The type to infer when a column that was no union meets one: the merge of the branches of its own kind. */
static const struct type *type_of_matching_branches(struct arena *arena, const struct avro_step *step,
                                                    enum avro_kind kind) {
    const struct type *type = type_of(TYPE_VOID);
    for (size_t i = 0; i < step->count; i++) {
        enum avro_kind own = step->steps[i].node->kind;
        bool are_numbers = MIN(own, kind) >= AVRO_INT && MAX(own, kind) <= AVRO_DOUBLE;
        if (own != AVRO_NULL && (own == kind || are_numbers))
            type = type_widened(arena, type, step->steps[i].steps->type);
    }
    return type;
}

static void plan_union(struct planner *planner, struct avro_step *step, struct target target) {
    const struct avro_node *node = step->node;
    bool is_union = target.column && target.column->kind == AVRO_UNION;
    bool has_members = is_union || avro_union_has_members(node);
    struct avro_step *steps = ARENA_ARRAY(planner->arena, struct avro_step, node->count);
    struct members members = {0};
    step->type = type_of(TYPE_VOID);
    for (size_t i = 0; i < node->count; i++) {
        const struct avro_node *branch = node->fields[i].node;
        steps[i] = has_members && branch->kind != AVRO_NULL ? plan_member(planner, branch, target, &members)
                                                            : plan_value(planner, branch, target);
        if (!has_members) step->type = type_widened(planner->arena, step->type, steps[i].type);
    }
    step->action = AVRO_READ_UNION;
    step->steps = steps;
    step->count = node->count;
    if (members.count) step->type = type_struct(planner->arena, members.fields, members.count);
    if (members.count && !is_union && target.column && !planner->decoder)
        step->type = type_of_matching_branches(planner->arena, step, target.column->kind);
}

/* Any value */

static void plan_nested(struct planner *planner, struct avro_step *step, struct target target) {
    const struct avro_node *node = step->node;
    enum type_id id = node->kind == AVRO_RECORD ? TYPE_STRUCT : node->kind == AVRO_ARRAY ? TYPE_ARRAY : TYPE_MAP;
    if (target.column && target.column->kind != node->kind) target.column = NULL;
    if (target.type && target.type->id != id) target.type = NULL;
    if (id == TYPE_STRUCT) {
        plan_record(planner, step, target);
        return;
    }
    if (target.column) target.column = target.column->children;
    if (target.type) target.type = target.type->fields[target.type->field_count - 1].type;
    step->action = AVRO_READ_ITEMS;
    step->steps = keep(planner, plan_value(planner, node->fields->node, target));
    const struct type *item = step->steps->type;
    step->type =
        id == TYPE_ARRAY ? type_array(planner->arena, item) : type_map(planner->arena, type_of(TYPE_STRING), item);
    step->factor = (int64_t)column_item_bytes(step->type);
}

static bool is_within_limits(struct planner *planner) {
    if (!planner->failed && ++planner->steps > MAX_STEPS)
        planner->failed = !error_set(planner->err, ERR_DATA, "it has more than %d fields", MAX_STEPS);
    if (!planner->failed && planner->depth > 2 * DDL_MAX_DEPTH)
        planner->failed = !error_set(planner->err, ERR_DATA,
                                     "a type holds itself, so it can be read only as deep as `schema` goes, and "
                                     "without rescued data");
    return !planner->failed;
}

static struct avro_step plan_value(struct planner *planner, const struct avro_node *node, struct target target) {
    struct avro_step step = {.node = node, .path = target.path, .type = type_of(TYPE_VOID)};
    if (!is_within_limits(planner) || node->kind == AVRO_NULL) return step;
    const struct avro_column *column = target.column;
    planner->depth++;
    if (node->kind == AVRO_UNION) {
        plan_union(planner, &step, target);
    } else if (column && column->kind == AVRO_UNION && (node->kind != AVRO_RECORD || column->children->names.count)) {
        struct members members = {0};
        step = plan_member(planner, node, target, &members);
        step.type = type_struct(planner->arena, members.fields, members.count);
    } else if (node->kind == AVRO_RECORD || node->kind == AVRO_ARRAY || node->kind == AVRO_MAP) {
        plan_nested(planner, &step, target);
    } else {
        plan_single(planner->arena, &step, target.type);
    }
    planner->depth--;
    return step;
}

static const struct avro_step *plan_row(struct planner *planner, const struct avro_node *writer, struct target target) {
    const struct avro_column *root = target.column;
    if (!avro_is_record(writer))
        writer = avro_wrap(planner->arena, writer, root && root->count == 1 ? root->children->name : "value");
    struct avro_step plan = plan_value(planner, writer, target);
    return planner->failed ? NULL : keep(planner, plan);
}

const struct avro_step *avro_plan(const struct decoder *decoder, struct arena *arena, const struct avro_node *writer,
                                  const struct avro_column *root, const char **mismatch, struct error *err) {
    struct planner planner = {decoder, arena, err};
    const struct avro_step *plan = plan_row(&planner, writer, (struct target){root, decoder->schema, ""});
    *mismatch = planner.mismatch;
    return plan;
}

const struct avro_step *avro_plan_whole(struct arena *arena, const struct avro_node *writer,
                                        const struct avro_column *root, struct error *err) {
    struct planner planner = {NULL, arena, err};
    return plan_row(&planner, writer, (struct target){root, NULL, ""});
}
