#include "connectors/common/formats/avro/columns.h"

#include "connectors/common/formats/inference/writer_schema.h"
#include "core/text/ddl.h"

static struct avro_column declare(struct arena *arena, const char *name, const struct type *type) {
    struct avro_column column = {.name = name,
                                 .kind = type->id == TYPE_ARRAY                         ? AVRO_ARRAY
                                         : type->id == TYPE_MAP                         ? AVRO_MAP
                                         : type->id != TYPE_STRUCT                      ? AVRO_NULL
                                         : type->field_count > 1 && type_is_union(type) ? AVRO_UNION
                                                                                        : AVRO_RECORD};
    for (size_t i = type->id == TYPE_MAP; i < type->field_count; i++)
        ARENA_PUSH(arena, column.children, column.count, declare(arena, type->fields[i].name, type->fields[i].type));
    return column;
}

struct avro_column avro_columns_declared(struct arena *arena, const struct type *schema) {
    struct avro_column root = declare(arena, "", schema);
    root.kind = AVRO_RECORD;
    return root;
}

/* Matching */

static bool has_name(struct avro_names names, const char *name) {
    for (size_t i = 0; i < names.count; i++)
        if (strcmp(names.items[i], name) == 0) return true;
    return false;
}

static bool share_a_name(struct avro_names a, struct avro_names b) {
    for (size_t i = 0; i < a.count; i++)
        if (has_name(b, a.items[i])) return true;
    return false;
}

enum name_match { SAME_NAME, SAME_NAME_ANY_CASE, SAME_ALIAS, NAME_MATCH_COUNT };

static bool names_match(const struct avro_column *column, struct avro_names names, enum name_match name_match) {
    if (name_match == SAME_NAME) return strcmp(column->name, names.items[0]) == 0;
    if (name_match == SAME_NAME_ANY_CASE) return name_equal(column->name, names.items[0]);
    return has_name(names, column->name) || share_a_name(column->names, names);
}

int *avro_match_fields(struct arena *arena, const struct avro_column *column, const struct avro_node *record) {
    int *places = ARENA_ARRAY(arena, int, record->count);
    bool *taken = ARENA_ARRAY(arena, bool, column->count);
    for (size_t i = 0; i < record->count; i++) places[i] = AVRO_NO_COLUMN;
    for (enum name_match name_match = SAME_NAME; name_match < NAME_MATCH_COUNT; name_match++)
        for (size_t i = 0; i < record->count; i++)
            for (size_t child = 0; child < column->count && places[i] == AVRO_NO_COLUMN; child++) {
                if (taken[child] || !names_match(&column->children[child], record->fields[i].names, name_match))
                    continue;
                places[i] = (int)child;
                taken[child] = true;
            }
    return places;
}

int avro_match_member(const struct avro_column *column, const struct avro_node *branch, size_t place) {
    if (column->count && !column->children[0].names.count) return place < column->count ? (int)place : AVRO_NO_COLUMN;
    for (size_t i = 0; i < column->count; i++)
        if (strcmp(column->children[i].names.items[0], branch->names.items[0]) == 0) return (int)i;
    for (size_t i = 0; i < column->count; i++)
        if (share_a_name(column->children[i].names, branch->names)) return (int)i;
    return AVRO_NO_COLUMN;
}

/* How many branches of a union are not null; `*kinds` gets a bit for the kind of each. */
static size_t count_branches(const struct avro_node *node, unsigned *kinds) {
    size_t count = 0;
    *kinds = 0;
    for (size_t i = 0; i < node->count; i++) {
        const struct avro_node *branch = node->fields[i].node;
        if (branch->kind == AVRO_NULL) continue;
        count++;
        *kinds |= 1U << (branch->logical == AVRO_PLAIN ? branch->kind : AVRO_UNION);
    }
    return count;
}

bool avro_union_has_members(const struct avro_node *node) {
    unsigned kinds;
    return count_branches(node, &kinds) > 1 && kinds != (1U << AVRO_INT | 1U << AVRO_LONG) &&
           kinds != (1U << AVRO_FLOAT | 1U << AVRO_DOUBLE);
}

bool avro_is_record(const struct avro_node *node) {
    unsigned kinds;
    if (node->kind != AVRO_UNION) return node->kind == AVRO_RECORD;
    return count_branches(node, &kinds) == 1 && kinds == 1U << AVRO_RECORD;
}

const struct avro_node *avro_wrap(struct arena *arena, const struct avro_node *node, const char *name) {
    struct avro_field *field = ARENA_NEW(arena, struct avro_field);
    ARENA_PUSH(arena, field->names.items, field->names.count, name);
    field->node = node;
    struct avro_node *record = ARENA_NEW(arena, struct avro_node);
    *record = (struct avro_node){
        .kind = AVRO_RECORD, .names = field->names, .is_empty = node->is_empty, .count = 1, .fields = field};
    return record;
}

/* Adding a writer */

struct merger {
    struct arena *arena;
    struct error *err;
    bool changed;
    size_t columns, visits;
    const struct avro_node *path[DDL_MAX_DEPTH];
    size_t depth;
};

static struct avro_column *add_child(struct merger *merger, struct avro_column *column, const char *name) {
    ARENA_PUSH(merger->arena, column->children, column->count, (struct avro_column){.name = name});
    merger->columns++;
    merger->changed = true;
    return &column->children[column->count - 1];
}

static void add_names(struct merger *merger, struct avro_column *column, struct avro_names names) {
    for (size_t i = 0; i < names.count; i++) {
        if (has_name(column->names, names.items[i])) continue;
        ARENA_PUSH(merger->arena, column->names.items, column->names.count, names.items[i]);
        merger->changed = true;
    }
}

static bool merge(struct merger *merger, struct avro_column *column, const struct avro_node *node);

static bool has_child(const struct avro_column *column, const char *name) {
    for (size_t i = 0; i < column->count; i++)
        if (name_equal(column->children[i].name, name)) return true;
    return false;
}

static bool merge_record(struct merger *merger, struct avro_column *column, const struct avro_node *record) {
    const int *places = avro_match_fields(merger->arena, column, record);
    for (size_t i = 0; i < record->count; i++) {
        const struct avro_field *field = &record->fields[i];
        const char *name = field->names.items[0];
        if (places[i] == AVRO_NO_COLUMN && has_child(column, name)) continue; /* A second spelling is no column. */
        struct avro_column *child = places[i] < 0 ? add_child(merger, column, name) : &column->children[places[i]];
        add_names(merger, child, field->names);
        if (field->has_default && !child->default_field) {
            child->default_field = field;
            merger->changed = true;
        }
        if (!merge(merger, child, field->node)) return false;
    }
    return true;
}

static bool merge_member(struct merger *merger, struct avro_column *column, const struct avro_node *branch) {
    int place = avro_match_member(column, branch, 0);
    struct avro_column *member =
        place == AVRO_NO_COLUMN ? add_child(merger, column, arena_printf(merger->arena, "member%zu", column->count))
                                : &column->children[place];
    add_names(merger, member, branch->names);
    return merge(merger, member, branch);
}

static bool merge(struct merger *merger, struct avro_column *column, const struct avro_node *node) {
    if (merger->columns > AVRO_MAX_COLUMNS || ++merger->visits > 10 * AVRO_MAX_COLUMNS)
        return error_set(merger->err, ERR_DATA, "it makes more than %d columns", AVRO_MAX_COLUMNS);
    if (node->kind == AVRO_NULL) return true;
    if (column->kind == AVRO_NULL && (node->kind != AVRO_UNION || avro_union_has_members(node))) {
        column->kind = node->kind;
        merger->changed = true;
        if (node->kind == AVRO_ARRAY || node->kind == AVRO_MAP) add_child(merger, column, "");
    }
    for (size_t i = 0; node->kind == AVRO_UNION && i < node->count; i++)
        if (!merge(merger, column, node->fields[i].node)) return false;
    bool is_union = column->kind == AVRO_UNION;
    if (node->kind == AVRO_UNION || (!is_union && (column->kind != node->kind || !node->fields))) return true;

    for (size_t i = 0; i < merger->depth; i++)
        if (merger->path[i] == node && node->kind == AVRO_RECORD)
            return error_set(merger->err, ERR_DATA, "record '%.100s' holds itself", node->names.items[0]);
    if (merger->depth == DDL_MAX_DEPTH - 2) return error_set(merger->err, ERR_DATA, "its types nest too deeply");
    merger->path[merger->depth++] = is_union ? NULL : node;
    bool good = is_union                    ? merge_member(merger, column, node)
                : node->kind == AVRO_RECORD ? merge_record(merger, column, node)
                                            : merge(merger, column->children, node->fields->node);
    merger->depth--;
    return good;
}

static size_t count_columns(const struct avro_column *column) {
    size_t count = column->count;
    for (size_t i = 0; i < column->count; i++) count += count_columns(&column->children[i]);
    return count;
}

bool avro_columns_add(struct arena *arena, struct avro_column *root, const struct avro_node *writer, bool *changed,
                      struct error *err) {
    struct merger merger = {.arena = arena, .err = err, .columns = count_columns(root)};
    bool is_record = avro_is_record(writer);
    if (!root->count) root->is_bare = !is_record;
    if (!merge(&merger, root, is_record ? writer : avro_wrap(arena, writer, "value"))) return false;
    *changed = merger.changed;
    return true;
}
