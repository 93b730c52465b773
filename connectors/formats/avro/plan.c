#include "connectors/formats/avro/plan.h"

#define MAX_STEPS 200000

struct planner {
    struct arena *arena;
    const struct avro_column *root;
    const bool *needed;
    size_t steps;
};

static enum avro_action integer_action(const struct avro_node *node, enum type_id id) {
    bool is_plain = node->logical == AVRO_PLAIN;
    switch (id) {
    case TYPE_BIGINT: return AVRO_READ_LONG;
    case TYPE_TINYINT:
    case TYPE_SMALLINT:
    case TYPE_INT: return AVRO_READ_NARROW;
    case TYPE_FLOAT:
    case TYPE_DOUBLE:
    case TYPE_DECIMAL: return is_plain ? AVRO_READ_PROMOTED : AVRO_MISFIT;
    case TYPE_DATE:
    case TYPE_INTERVAL_MONTH: return node->kind == AVRO_INT ? AVRO_READ_NARROW : AVRO_MISFIT;
    case TYPE_INTERVAL_TIME: return is_plain ? AVRO_READ_LONG : AVRO_MISFIT;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ:
        return node->kind != AVRO_LONG ? AVRO_MISFIT : node->unit_ns == 1 ? AVRO_READ_NANOS : AVRO_READ_SCALED;
    default: return AVRO_MISFIT;
    }
}

static enum avro_action bytes_action(const struct avro_node *node, enum type_id id) {
    if (id == TYPE_BINARY) return AVRO_READ_BINARY;
    if (node->logical == AVRO_DECIMAL) return id == TYPE_DECIMAL || id == TYPE_DOUBLE ? AVRO_READ_DECIMAL : AVRO_MISFIT;
    return id == TYPE_STRING ? AVRO_READ_TEXT : AVRO_MISFIT;
}

static enum avro_action action_for(const struct avro_node *node, const struct avro_column *column) {
    enum type_id id = column->id;
    switch (node->kind) {
    case AVRO_NULL: return AVRO_SKIP;
    case AVRO_BOOLEAN: return id == TYPE_BOOLEAN ? AVRO_READ_BOOLEAN : AVRO_MISFIT;
    case AVRO_INT:
    case AVRO_LONG: return integer_action(node, id);
    case AVRO_FLOAT: return id == TYPE_FLOAT || id == TYPE_DOUBLE ? AVRO_READ_FLOAT : AVRO_MISFIT;
    case AVRO_DOUBLE: return id == TYPE_DOUBLE ? AVRO_READ_DOUBLE : AVRO_MISFIT;
    case AVRO_BYTES:
    case AVRO_STRING:
    case AVRO_FIXED: return bytes_action(node, id);
    case AVRO_ENUM: return id == TYPE_STRING ? AVRO_READ_ENUM : AVRO_MISFIT;
    case AVRO_RECORD: return id == TYPE_STRUCT ? AVRO_READ_STRUCT : AVRO_MISFIT;
    case AVRO_ARRAY: return id == TYPE_ARRAY ? AVRO_READ_ITEMS : AVRO_MISFIT;
    case AVRO_MAP: return id == TYPE_MAP && column->children[0].id == TYPE_STRING ? AVRO_READ_ITEMS : AVRO_MISFIT;
    case AVRO_UNION: break;
    }
    return AVRO_READ_UNION;
}

static struct avro_step plan_value(struct planner *planner, const struct avro_node *node,
                                   const struct avro_column *column, const char *path);

static const struct avro_step *keep(struct planner *planner, struct avro_step step) {
    return arena_copy(planner->arena, &step, sizeof step);
}

static const char *path_to(struct planner *planner, const char *path, const char *name) {
    return *path ? arena_printf(planner->arena, "%.200s.%.100s", path, name) : name;
}

static void plan_record(struct planner *planner, struct avro_step *step, const struct avro_column *column) {
    const struct avro_node *record = step->node;
    const int *places = avro_match_fields(planner->arena, column, record);
    int *targets = ARENA_ARRAY(planner->arena, int, column->count), target_count = 0; /* Until they are filled. */
    for (size_t i = 0; i < column->count; i++)
        targets[i] = column != planner->root || planner->needed[i] ? target_count++ : AVRO_NO_COLUMN;

    struct avro_step *steps = ARENA_ARRAY(planner->arena, struct avro_step, record->count + column->count);
    planner->steps += record->count + column->count;
    for (size_t i = 0; i < record->count; i++) {
        const struct avro_field *field = &record->fields[i];
        const char *path = path_to(planner, step->path, field->names.items[0]);
        int place = places[i];
        if (place == AVRO_NO_COLUMN || targets[place] == AVRO_NO_COLUMN) {
            steps[step->count++] = (struct avro_step){.action = AVRO_SKIP, .node = field->node, .path = path};
            continue;
        }
        steps[step->count] = plan_value(planner, field->node, &column->children[place], path);
        steps[step->count++].child = (uint32_t)targets[place];
        targets[place] = AVRO_NO_COLUMN;
    }
    for (size_t i = 0; i < column->count; i++) {
        const struct avro_column *child = &column->children[i];
        if (targets[i] == AVRO_NO_COLUMN || !child->fallback) continue;
        const char *path = path_to(planner, step->path, child->name);
        steps[step->count++] =
            (struct avro_step){.action = AVRO_READ_DEFAULT,
                               .child = (uint32_t)targets[i],
                               .steps = keep(planner, plan_value(planner, child->fallback->node, child, path)),
                               .bytes = child->fallback->default_value,
                               .path = path};
    }
    step->steps = steps;
}

static struct avro_step plan_member(struct planner *planner, const struct avro_node *node,
                                    const struct avro_column *column, size_t place, const char *path) {
    int member = avro_match_member(column, node, place);
    if (member == AVRO_NO_COLUMN) return (struct avro_step){.action = AVRO_MISFIT, .node = node, .path = path};
    struct avro_step inner = plan_value(planner, node, &column->children[member], path);
    inner.child = (uint32_t)member;
    return (struct avro_step){
        .action = AVRO_READ_STRUCT, .node = node, .steps = keep(planner, inner), .count = 1, .path = path};
}

static void plan_union(struct planner *planner, struct avro_step *step, const struct avro_column *column) {
    step->count = step->node->count;
    planner->steps += step->count;
    struct avro_step *steps = ARENA_ARRAY(planner->arena, struct avro_step, step->count);
    for (size_t i = 0, place = 0; i < step->count; i++) {
        const struct avro_node *branch = step->node->fields[i].node;
        steps[i] = column->is_union && branch->kind != AVRO_NULL
                       ? plan_member(planner, branch, column, place++, step->path)
                       : plan_value(planner, branch, column, step->path);
    }
    step->steps = steps;
}

static int64_t slots_of(const struct avro_column *column) {
    int64_t slots = 1;
    for (size_t i = 0; i < column->count && column->id == TYPE_STRUCT; i++) slots += slots_of(&column->children[i]);
    return slots;
}

/* It recurses as deep as the columns nest, which is bounded. */
static struct avro_step plan_value(struct planner *planner, const struct avro_node *node,
                                   const struct avro_column *column, const char *path) {
    struct avro_step step = {.action = action_for(node, column), .node = node, .path = path};
    if (++planner->steps > MAX_STEPS || node->kind == AVRO_NULL) return step;
    if (node->kind == AVRO_UNION) {
        plan_union(planner, &step, column);
    } else if (column->is_union && (node->kind != AVRO_RECORD || column->children[0].names.count)) {
        return plan_member(planner, node, column, 0, path);
    } else if (step.action == AVRO_READ_STRUCT) {
        plan_record(planner, &step, column);
    } else if (step.action == AVRO_READ_ITEMS) {
        const struct avro_column *item = &column->children[column->count - 1];
        step.steps = keep(planner, plan_value(planner, node->fields->node, item, path));
        step.factor = slots_of(item);
    } else if (step.action == AVRO_READ_SCALED) {
        /* As in Spark, a plain long counts milliseconds. */
        step.factor = node->unit_ns ? node->unit_ns / NS_PER_US : US_PER_MS;
    }
    return step;
}

const struct avro_step *avro_plan(struct arena *arena, const struct avro_node *writer, const struct avro_column *root,
                                  const bool *needed, struct error *err) {
    struct planner planner = {arena, root, needed};
    if (!avro_is_record(writer)) writer = avro_wrap(arena, writer, root->count == 1 ? root->children->name : "value");
    struct avro_step plan = plan_value(&planner, writer, root, "");
    if (planner.steps <= MAX_STEPS) return keep(&planner, plan);
    error_set(err, ERR_DATA, "it has more than %d fields", MAX_STEPS);
    return NULL;
}
