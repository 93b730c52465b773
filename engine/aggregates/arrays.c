/* collect_list and collect_set, and the expressions of them that need not build the whole array. */
#include "core/data/row_codec.h"
#include "engine/aggregates/collection.h"

#include <stdlib.h>

/* The first values in sorted order are kept by insertion, which is quick only while they are few. */
#define MOST_FIRST_SORTED 256

struct array_settings {
    struct collection_form form;
    uint32_t first_count; /* For slice(sort_array(...), 1, first_count). */
    bool descending;
};

/* Whether decoded values point into the bytes of their items. */
static bool has_views(const struct type *type) {
    bool found = type->layout == LAYOUT_STR;
    for (size_t i = 0; type_is_nested(type) && i < type->field_count; i++) found |= has_views(type->fields[i].type);
    return found;
}

/* ---- the whole array ---- */

static uint64_t array_bytes(const struct accumulator *self, struct cell cell) {
    const struct collection_form *form = self->settings;
    size_t for_an_item = form->tagged ? sizeof(struct item) : 0;
    if (has_views(self->args[0]->type)) for_an_item += sizeof(struct str);
    return collection_bytes(self, cell) + collection_count(self, cell) * for_an_item;
}

/* Items of one time keep the order in which they were stored. */
static int compare_tags(const void *left, const void *right) {
    const struct item *a = left, *b = right;
    return a->tag != b->tag ? ORDER_OF(a->tag, b->tag) : ORDER_OF(a->bytes.data, b->bytes.data);
}

static bool decode_by_time(const struct accumulator *self, struct cell cell, struct column *elements, uint32_t slot,
                           const struct heap *heap) {
    char *bytes = arena_alloc(heap->scratch, collection_bytes(self, cell));
    struct str all = {bytes, 0}, run;
    for (uint64_t number = 0; number < collection_run_count(self, cell); number++, all.length += run.length) {
        if (!collection_run(self, cell, number, &run, heap)) return false;
        bytes_put(bytes + all.length, run.data, run.length);
    }
    struct item item, *items = arena_alloc(heap->scratch, collection_count(self, cell) * sizeof(*items));
    size_t count = 0;
    while (item_take(&all, true, &item)) items[count++] = item;
    qsort(items, count, sizeof(*items), compare_tags);
    for (size_t i = 0; i < count; i++) value_decode(heap->scratch, items[i].bytes.data, elements, slot++);
    return true;
}

static bool read_array(const struct accumulator *self, struct cell cell, struct column *out, const struct heap *heap) {
    uint32_t slot = column_extend(heap->scratch, out, cell.row, (uint32_t)collection_count(self, cell));
    if (((const struct collection_form *)self->settings)->tagged)
        return decode_by_time(self, cell, out->children, slot, heap);
    bool copies = has_views(self->args[0]->type);
    for (uint64_t number = 0; number < collection_run_count(self, cell); number++) {
        struct str run;
        struct item item;
        if (!collection_run(self, cell, number, &run, heap)) return false;
        if (copies) run.data = arena_copy(heap->scratch, run.data, run.length);
        while (item_take(&run, false, &item)) value_decode(heap->scratch, item.bytes.data, out->children, slot++);
    }
    return true;
}

static bool bind_array(const struct aggregate_call *call, struct accumulator *out, struct collection_form form) {
    static const struct accumulator_kind kind = {COLLECTION_KIND, .prepare = collection_prepare, .read = read_array,
                                                 .result_bytes = array_bytes};
    out->kind = &kind;
    out->type = type_array(call->scope->arena, out->args[0]->type);
    out->settings = arena_copy(call->scope->arena, &form, sizeof(form));
    return true;
}

bool bind_collect_list(const struct aggregate_call *call, struct accumulator *out) {
    if (call->session_time) out->args[out->arg_count++] = call->session_time;
    return bind_array(call, out, (struct collection_form){.tagged = call->session_time != NULL});
}

bool bind_collect_set(const struct aggregate_call *call, struct accumulator *out) {
    if (type_contains(out->args[0]->type, TYPE_MAP))
        return wrong_argument(call, out, 0, "values that can be compared, which maps cannot");
    return bind_array(call, out, (struct collection_form){.distinct = true});
}

/* ---- its size ---- */

static void size_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    uint64_t count = collection_count(self, cell);
    if (count <= INT32_MAX)
        column_set_i64(out, cell.row, (int64_t)count);
    else
        eval_fail(eval, cell.row, "%s overflows int for this group; use count or approx_count_distinct", self->label);
}

/* ---- its first values in sorted order ---- */

static uint64_t first_sorted_bytes(const struct accumulator *self, struct cell cell) {
    uint64_t count = collection_count(self, cell),
             wanted = ((const struct array_settings *)self->settings)->first_count;
    return count <= wanted ? collection_bytes(self, cell) : collection_bytes(self, cell) / count * wanted;
}

/* `item` was stored after `other`. sort_array keeps equal values in order, and reverses them when it descends. */
static bool sorts_before(const struct accumulator *self, struct item item, struct item other) {
    int order = compare_encoded(self->args[0]->type, item.bytes, other.bytes);
    bool is_lower = order ? order < 0 : item.tag < other.tag;
    return is_lower != ((const struct array_settings *)self->settings)->descending;
}

static void insert_sorted(const struct accumulator *self, struct item item, struct item *first, uint32_t *count) {
    uint32_t wanted = ((const struct array_settings *)self->settings)->first_count;
    if (*count == wanted && !sorts_before(self, item, first[wanted - 1])) return;
    *count += *count < wanted;
    uint32_t at = *count - 1;
    for (; at > 0 && sorts_before(self, item, first[at - 1]); at--) first[at] = first[at - 1];
    first[at] = item;
}

/* Makes the items outlast the run that some of them are in. */
static void keep_items(struct item *items, uint32_t count, struct buffer *kept) {
    struct buffer copy = {0};
    for (uint32_t i = 0; i < count; i++) buffer_append(&copy, items[i].bytes.data, items[i].bytes.length);
    for (size_t i = 0, at = 0; i < count; at += items[i++].bytes.length) items[i].bytes.data = copy.data + at;
    buffer_free(kept);
    *kept = copy;
}

static bool read_first_sorted(const struct accumulator *self, struct cell cell, struct column *out,
                              const struct heap *heap) {
    const struct array_settings *settings = self->settings;
    struct item first[MOST_FIRST_SORTED], item;
    uint32_t count = 0;
    AUTO_BUFFER struct buffer kept = {0};
    for (uint64_t number = 0, runs = collection_run_count(self, cell); number < runs; number++) {
        struct str run;
        if (!collection_run(self, cell, number, &run, heap)) return false;
        while (item_take(&run, settings->form.tagged, &item)) insert_sorted(self, item, first, &count);
        if (number + 1 < runs) keep_items(first, count, &kept);
    }
    uint32_t slot = column_extend(heap->scratch, out, cell.row, count);
    bool copies = has_views(self->args[0]->type);
    for (uint32_t i = 0; i < count; i++) {
        struct str bytes = first[i].bytes;
        value_decode(heap->scratch, copies ? arena_copy(heap->scratch, bytes.data, bytes.length) : bytes.data,
                     out->children, slot + i);
    }
    return true;
}

/* ---- finding those expressions ---- */

static bool is_plain_call(const struct ast *ast, const char *name, size_t arg_count) {
    return ast_is_call(ast, name) && ast->arg_count == arg_count && !ast->distinct && !ast->filter &&
           !ast->ignore_nulls;
}

static bool is_literal(const struct ast *ast, enum type_id id, int64_t least, int64_t most) {
    return ast->kind == AST_LITERAL && !ast->has_secret && ast->value->type->id == id && ast->value->valid[0] &&
           ast->value->i64[0] >= least && ast->value->i64[0] <= most;
}

static bool is_size(const struct ast *ast) {
    return is_plain_call(ast, "size", 1) || is_plain_call(ast, "cardinality", 1) || is_plain_call(ast, "array_size", 1);
}

static bool is_first_sorted(const struct ast *ast) {
    if (!is_plain_call(ast, "slice", 3)) return false;
    const struct ast *sorted = ast->args[0];
    return is_literal(ast->args[1], TYPE_INT, 1, 1) && is_literal(ast->args[2], TYPE_INT, 1, MOST_FIRST_SORTED) &&
           (is_plain_call(sorted, "sort_array", 1) ||
            (is_plain_call(sorted, "sort_array", 2) && is_literal(sorted->args[1], TYPE_BOOLEAN, 0, 1)));
}

const struct ast *shortcut_call(const struct ast *ast) {
    const struct ast *call = is_size(ast) ? ast->args[0] : is_first_sorted(ast) ? ast->args[0]->args[0] : NULL;
    if (!call || !ast_is_aggregate(call)) return NULL;
    aggregate_bind *bind = aggregate_function_find(call->name)->bind;
    return bind == bind_collect_list || bind == bind_collect_set ? call : NULL;
}

struct accumulator shortcut_bind(const struct ast *ast, const struct accumulator *source, struct arena *arena) {
    static const struct accumulator_kind size_kind = {COLLECTION_KIND, .result = size_result};
    static const struct accumulator_kind first_kind = {COLLECTION_KIND, .read = read_first_sorted,
                                                       .result_bytes = first_sorted_bytes};
    struct accumulator shortcut = *source;
    shortcut.label = ast_column_name(ast, arena);
    if (is_size(ast)) {
        shortcut.kind = &size_kind;
        shortcut.type = type_of(TYPE_INT);
        return shortcut;
    }
    const struct ast *sorted = ast->args[0];
    struct array_settings settings = {*(const struct collection_form *)source->settings,
                                      (uint32_t)ast->args[2]->value->i64[0],
                                      sorted->arg_count == 2 && !sorted->args[1]->value->i64[0]};
    shortcut.kind = &first_kind;
    shortcut.settings = arena_copy(arena, &settings, sizeof(settings));
    return shortcut;
}
