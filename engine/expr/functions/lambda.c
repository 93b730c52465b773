/* Functions that take a lambda. Its body runs on many elements at once, as the rows of a batch of their own. */
#include "engine/expr/functions/collection.h"

/* Pairs of elements to evaluate a body on. */
struct pairs {
    uint32_t count;
    uint32_t *owners;   /* For each, its row in the call. */
    uint32_t *slots[2]; /* For each, where its parameters' values are. */
};

static void pairs_add(struct arena *arena, struct pairs *pairs, uint32_t owner, uint32_t first, uint32_t second) {
    pairs->owners = arena_grow(arena, pairs->owners, pairs->count, sizeof(uint32_t));
    pairs->owners[pairs->count] = owner;
    for (size_t i = 0; i < 2; i++) {
        pairs->slots[i] = arena_grow(arena, pairs->slots[i], pairs->count, sizeof(uint32_t));
        pairs->slots[i][pairs->count] = i ? second : first;
    }
    pairs->count++;
}

/* Returns the body's values. `inner` gets its failures. */
static struct column *run_body(const struct call *call, const struct lambda *lambda, struct column *const *parameters,
                               const uint32_t *owners, uint32_t count, struct eval *inner) {
    struct column **columns =
        ARENA_ARRAY(call->arena, struct column *, lambda->parameter_count + lambda->capture_count);
    memcpy((void *)columns, (const void *)parameters, lambda->parameter_count * sizeof(struct column *));
    for (size_t i = 0; i < lambda->capture_count; i++) {
        struct operand captured = call->args[lambda->first_capture + i];
        const uint32_t *slots = captured.mask ? owners : ARENA_ARRAY(call->arena, uint32_t, count);
        columns[lambda->parameter_count + i] = column_gather(call->arena, captured.column, slots, count);
    }
    eval_check_stop(call->eval);
    *inner = eval_nested(call->eval, columns, count);
    return eval_elements(lambda->body, inner);
}

/* Over the first argument: an array's elements and their indexes, or a map's keys and values. */
static struct column *run_on_elements(const struct call *call, struct elements elements, struct eval *inner) {
    const struct lambda *lambda = call->expr->prepared;
    const struct column *children = arg_children(call, 0);
    struct column *parameters[2] = {column_gather(call->arena, children, elements.slots, elements.count)};
    if (arg_type(call, 0)->id == TYPE_MAP) {
        parameters[1] = column_gather(call->arena, &children[1], elements.slots, elements.count);
    } else if (lambda->parameter_count == 2) {
        parameters[1] = column_new(call->arena, type_of(TYPE_INT), elements.count);
        for (uint32_t i = 0; i < elements.count; i++)
            column_set_i64(parameters[1], i, elements.slots[i] - arg_span(call, 0, elements.owners[i]).start);
    }
    return run_body(call, lambda, parameters, elements.owners, elements.count, inner);
}

static struct lambda *bind_on_elements(struct binding *binding, size_t most) {
    const struct type *collection = binding_type(binding, 0);
    bool map = collection->id == TYPE_MAP;
    const struct type *types[] = {type_element(collection), map ? collection->fields[1].type : type_of(TYPE_INT)};
    return binding_lambda(binding, 1, types, map ? 2 : 1, most);
}

static bool require_result(struct binding *binding, struct lambda *lambda, const struct type *type) {
    if (!lambda) return false;
    const struct type *given = lambda->body->type, *common = type_common(binding->arena, type, given);
    if (!common || !type_equal(common, type) || (given->id == TYPE_STRING && type->id != TYPE_STRING))
        return binding_error(binding, "the lambda must give %s, not %s,", type_name(binding->arena, type),
                             type_name(binding->arena, given));
    lambda->body = bind_cast(binding->binder, binding->ast, lambda->body, type, false);
    return lambda->body != NULL;
}

/* The variant is the child that the body replaces. */
static void transform(const struct call *call) {
    struct elements elements = call_elements(call, 0);
    struct eval inner;
    int side = call_variant(call);
    bool map = call->expr->type->id == TYPE_MAP;
    call->out->children[side] = *run_on_elements(call, elements, &inner);
    if (map)
        call->out->children[!side] =
            *column_gather(call->arena, &arg_children(call, 0)[!side], elements.slots, elements.count);
    call_mirror_spans(call, 0);
    call_adopt_failures(call, &inner, elements.owners);
    if (map && side == 0)
        FOR_EACH_ROW (row, call->rows) result_check_keys(call, row);
}

static bool bind_transform(struct binding *binding) {
    const struct type *given = binding_type(binding, 0);
    const struct lambda *lambda = bind_on_elements(binding, 2);
    if (!lambda) return false;
    if (given->id == TYPE_MAP && binding->expr->kernel->variant == 0)
        return binding_map_type(binding, lambda->body->type, given->fields[1].type);
    if (given->id == TYPE_MAP) return binding_map_type(binding, type_element(given), lambda->body->type);
    binding->expr->type = type_array(binding->arena, lambda->body->type);
    return true;
}

static void filter(const struct call *call) {
    struct elements elements = call_elements(call, 0);
    struct eval inner;
    const struct column *keeps = run_on_elements(call, elements, &inner), *children = arg_children(call, 0);
    FOR_EACH_ROW (row, call->rows) call->out->valid[row] = arg_valid(call, 0, row);
    for (uint32_t i = 0; i < elements.count; i++) {
        uint32_t row = elements.owners[i], slot = elements.slots[i];
        if (!keeps->i64[i]) continue;
        if (call->expr->type->id == TYPE_MAP)
            result_add_entry(call, row, &children[0], slot, &children[1], slot);
        else
            result_add(call, row, children, slot);
    }
    call_adopt_failures(call, &inner, elements.owners);
}

static bool bind_filter(struct binding *binding) {
    return require_result(binding, bind_on_elements(binding, 2), type_of(TYPE_BOOLEAN));
}

/* The variant is the value that decides. Spark stops at it, so an element after it cannot fail the row. */
static void quantify(const struct call *call) {
    struct eval inner;
    const struct column *tests = run_on_elements(call, call_elements(call, 0), &inner);
    bool decider = call_variant(call);
    uint32_t next = 0;
    FOR_EACH_ROW (row, call->rows) {
        uint32_t i = next;
        next += arg_span(call, 0, row).count;
        bool decided = false, unknown = !arg_valid(call, 0, row);
        for (; i < next && !decided; i++) {
            if (inner.failures && inner.failures[i]) eval_fail(call->eval, row, "%s", inner.failures[i]);
            unknown |= !tests->valid[i];
            decided = tests->valid[i] && tests->i64[i] == decider;
        }
        if (decided || !unknown) column_set_i64(call->out, row, decided == decider);
    }
}

static bool bind_quantifier(struct binding *binding) {
    return require_result(binding, bind_on_elements(binding, 1), type_of(TYPE_BOOLEAN));
}

/* What the rounds of a fold have allocated, of which only the latest sums are still needed. */
struct rounds {
    size_t mark, kept_bytes;
};

/* The sums are copied only when the rounds have taken a multiple of their size, which keeps the work linear. */
static struct column *reclaim_rounds(const struct eval *eval, struct rounds *rounds, struct column *sums,
                                     uint32_t count) {
    enum { WORTHWHILE_BYTES = 256 << 10 };
    if (arena_used(eval->arena) - rounds->mark < WORTHWHILE_BYTES + 3 * rounds->kept_bytes) return sums;
    eval_keep_only(eval, rounds->mark, &sums, 1, count);
    rounds->kept_bytes = arena_used(eval->arena) - rounds->mark;
    return sums;
}

/* Round n merges element n of every array that has one. A row gets its result, and drops out, when its array ends. */
static struct column *fold_arrays(const struct call *call, const struct lambda *merge) {
    struct column *results = column_new(call->arena, arg_type(call, 1), call->out->size);
    const struct column *sums = call->args[1].column;
    uint32_t count = call->rows.count;
    uint32_t *owners = arena_copy(call->arena, call->rows.rows, count * sizeof(uint32_t));
    uint32_t *sum_slots = ARENA_ARRAY(call->arena, uint32_t, count), *slots = ARENA_ARRAY(call->arena, uint32_t, count);
    for (uint32_t i = 0; i < count; i++) sum_slots[i] = arg_slot(call, 1, owners[i]);
    struct rounds rounds = {arena_used(call->arena)};
    for (uint32_t round = 0; count; round++) {
        uint32_t left = 0, failure_count = call->eval->failure_count;
        for (uint32_t i = 0; i < count; i++) {
            struct span span = arg_span(call, 0, owners[i]);
            if (round == span.count) {
                column_copy_value(call->arena, results, owners[i], sums, sum_slots[i]);
                continue;
            }
            owners[left] = owners[i];
            sum_slots[left] = sum_slots[i];
            slots[left++] = span.start + round;
        }
        if (left < count) rounds.mark = arena_used(call->arena); /* A result may point into all that is there. */
        count = left;
        struct column *parameters[] = {column_gather(call->arena, sums, sum_slots, count),
                                       column_gather(call->arena, arg_children(call, 0), slots, count)};
        struct eval inner;
        struct column *merged = run_body(call, merge, parameters, owners, count, &inner);
        call_adopt_failures(call, &inner, owners);
        if (call->eval->failure_count != failure_count) rounds.mark = arena_used(call->arena);
        sums = reclaim_rounds(call->eval, &rounds, merged, count);
        for (uint32_t i = 0; i < count; i++) sum_slots[i] = i;
    }
    return results;
}

/* `prepared` holds the merging lambda, and the finishing one or NULL. */
static void aggregate(const struct call *call) {
    const struct lambda *const *lambdas = call->expr->prepared;
    struct selection rows = rows_not_null(call->arena, call->args[0], call->rows);
    struct call present = *call;
    present.rows = rows;
    struct column *results = column_gather(call->arena, fold_arrays(&present, lambdas[0]), rows.rows, rows.count);
    if (lambdas[1]) {
        struct eval inner;
        results = run_body(call, lambdas[1], &results, rows.rows, rows.count, &inner);
        call_adopt_failures(call, &inner, rows.rows);
    }
    for (uint32_t i = 0; i < rows.count; i++) column_copy_value(call->arena, call->out, rows.rows[i], results, i);
}

static bool bind_aggregate(struct binding *binding) {
    const struct type *types[] = {binding_type(binding, 1), type_element(binding_type(binding, 0))};
    struct lambda **lambdas = ARENA_ARRAY(binding->arena, struct lambda *, 2);
    bool finishes = binding->expr->arg_count == 4;
    lambdas[0] = binding_lambda(binding, 2, types, 2, 2);
    if (!require_result(binding, lambdas[0], types[0])) return false;
    if (finishes && !(lambdas[1] = binding_lambda(binding, 3, types, 1, 1))) return false;
    binding->expr->type = finishes ? lambdas[1]->body->type : types[0];
    binding->expr->prepared = lambdas;
    return true;
}

static void pair_by_position(const struct call *call, uint32_t row, struct pairs *pairs) {
    struct span a = arg_span(call, 0, row), b = arg_span(call, 1, row);
    for (uint32_t i = 0; i < MAX(a.count, b.count); i++)
        pairs_add(call->arena, pairs, row, i < a.count ? a.start + i : NO_ROW, i < b.count ? b.start + i : NO_ROW);
}

static void pair_by_key(const struct call *call, uint32_t row, struct pairs *pairs) {
    struct sorted a = sort_argument(call, 0, row), b = sort_argument(call, 1, row);
    for (uint32_t i = a.span.start; i < a.span.start + a.span.count; i++)
        pairs_add(call->arena, pairs, row, i, first_equal(&b, a.elements, i));
    for (uint32_t i = b.span.start; i < b.span.start + b.span.count; i++)
        if (first_equal(&a, b.elements, i) == NO_ROW) pairs_add(call->arena, pairs, row, NO_ROW, i);
}

static void zip_with(const struct call *call) {
    size_t map = call->expr->type->id == TYPE_MAP;
    struct pairs pairs = {0};
    FOR_EACH_ROW (row, call->rows) {
        if (!arg_valid(call, 0, row) || !arg_valid(call, 1, row)) continue;
        uint32_t start = pairs.count;
        (map ? pair_by_key : pair_by_position)(call, row, &pairs);
        call->out->spans[row] = (struct span){start, pairs.count - start};
        call->out->valid[row] = 1;
    }
    struct column *parameters[3] = {0};
    for (size_t i = 0; i < 2; i++)
        parameters[map + i] = column_gather(call->arena, &arg_children(call, i)[map], pairs.slots[i], pairs.count);
    if (map) {
        parameters[0] = column_new(call->arena, type_element(call->expr->type), pairs.count);
        for (uint32_t i = 0; i < pairs.count; i++) {
            size_t side = pairs.slots[0][i] == NO_ROW;
            column_copy_value(call->arena, parameters[0], i, arg_children(call, side), pairs.slots[side][i]);
        }
        call->out->children[0] = *parameters[0];
    }
    struct eval inner;
    call->out->children[map] = *run_body(call, call->expr->prepared, parameters, pairs.owners, pairs.count, &inner);
    call->out->taken = pairs.count;
    call_adopt_failures(call, &inner, pairs.owners);
}

static bool bind_zip_with(struct binding *binding) {
    const struct type *types[] = {type_element(binding_type(binding, 0)), type_element(binding_type(binding, 1))};
    const struct lambda *lambda = binding_lambda(binding, 2, types, 2, 2);
    if (lambda) binding->expr->type = type_array(binding->arena, lambda->body->type);
    return lambda != NULL;
}

static bool bind_map_zip_with(struct binding *binding) {
    const struct type *a = binding_type(binding, 0), *b = binding_type(binding, 1);
    const struct type *types[] = {type_common(binding->arena, type_element(a), type_element(b)), a->fields[1].type,
                                  b->fields[1].type};
    if (!types[0]) return binding_error(binding, "the keys of the two maps have no common type");
    for (size_t i = 0; i < 2; i++)
        if (!binding_cast(binding, i, type_map(binding->arena, types[0], types[1 + i]))) return false;
    const struct lambda *lambda = binding_lambda(binding, 2, types, 3, 3);
    return lambda && binding_map_type(binding, types[0], lambda->body->type);
}

/* Two neighbouring sorted runs of `order`, being merged. */
struct merge {
    uint32_t row, left, left_end, right, right_end, to;
};

/* Takes one step in every merge with one evaluation of the body, and drops those that have ended. */
static size_t advance_merges(const struct call *call, struct merge *merges, size_t count, const uint32_t *from,
                             uint32_t *to) {
    struct pairs pairs = {0};
    size_t open = 0, mark = arena_used(call->arena);
    uint32_t failure_count = call->eval->failure_count;
    for (size_t i = 0; i < count; i++) {
        struct merge merge = merges[i];
        if (merge.left < merge.left_end && merge.right < merge.right_end) {
            pairs_add(call->arena, &pairs, merge.row, from[merge.right], from[merge.left]);
            merges[open++] = merge;
            continue;
        }
        while (merge.left < merge.left_end) to[merge.to++] = from[merge.left++];
        while (merge.right < merge.right_end) to[merge.to++] = from[merge.right++];
    }
    struct column *parameters[2] = {0};
    for (size_t i = 0; i < 2; i++)
        parameters[i] = column_gather(call->arena, arg_children(call, 0), pairs.slots[i], pairs.count);
    struct eval inner;
    const struct column *orders = run_body(call, call->expr->prepared, parameters, pairs.owners, pairs.count, &inner);
    call_adopt_failures(call, &inner, pairs.owners);
    for (size_t i = 0; i < open; i++) {
        struct merge *merge = &merges[i];
        if (!orders->valid[i])
            call_fail(call, merge->row, "COMPARATOR_RETURNS_NULL", "give 0 for elements that are equal",
                      "the comparison gives null");
        to[merge->to++] = from[orders->i64[i] < 0 ? merge->right++ : merge->left++];
    }
    if (call->eval->failure_count == failure_count) arena_rewind(call->arena, mark);
    return open;
}

/* A merge sort of all rows' arrays side by side. */
static void sort_by(const struct call *call) {
    struct elements elements = call_elements(call, 0);
    uint32_t *order = elements.slots, *spare = ARENA_ARRAY(call->arena, uint32_t, elements.count);
    struct merge *merges = ARENA_ARRAY(call->arena, struct merge, elements.count / 2 + call->rows.count);
    uint32_t longest = 0;
    FOR_EACH_ROW (row, call->rows) longest = MAX(longest, arg_span(call, 0, row).count);
    call_mirror_spans(call, 0);
    for (uint64_t width = 1; width < longest; width *= 2) {
        size_t count = 0;
        uint32_t end = 0;
        FOR_EACH_ROW (row, call->rows) {
            uint32_t start = end;
            for (end += arg_span(call, 0, row).count; start < end; start = merges[count++].right_end) {
                uint32_t middle = (uint32_t)MIN(start + width, end);
                merges[count] = (struct merge){row, start, middle, middle, (uint32_t)MIN(middle + width, end), start};
            }
        }
        while (count) count = advance_merges(call, merges, count, order, spare);
        memcpy(order, spare, elements.count * sizeof(uint32_t));
    }
    call->out->children[0] = *column_gather(call->arena, arg_children(call, 0), order, elements.count);
}

static bool bind_sort_by(struct binding *binding) {
    const struct type *element = type_element(binding_type(binding, 0));
    struct lambda *lambda = binding_lambda(binding, 1, (const struct type *[]){element, element}, 2, 2);
    return require_result(binding, lambda, type_of(TYPE_INT));
}

/* These use NULL_SEEN: what a body captures is among the arguments, and a null there must not make the result null. */
static const struct function functions[] = {
    {"transform",
     "array ARRAY, f LAMBDA -> an array",
     "`transform(xs, x -> x + 1)`; with `(x, i) ->`, i counts from 0.",
     {.loop = transform, .nulls = NULL_SEEN},
     bind_transform},
    {"filter",
     "array ARRAY, f LAMBDA -> as array",
     "The elements for which f is true.",
     {.loop = filter, .nulls = NULL_SEEN},
     bind_filter},
    {"exists",
     "array ARRAY, f LAMBDA -> BOOLEAN",
     "Whether f is true for some element.",
     {.loop = quantify, .nulls = NULL_SEEN, .variant = true},
     bind_quantifier},
    {"forall",
     "array ARRAY, f LAMBDA -> BOOLEAN",
     "Whether f is true for every element.",
     {.loop = quantify, .nulls = NULL_SEEN, .variant = false},
     bind_quantifier},
    {"aggregate reduce",
     "array ARRAY, start ANY, merge LAMBDA, [finish LAMBDA] -> as start or finish",
     "`aggregate(xs, 0, (sum, x) -> sum + x)`.",
     {.loop = aggregate, .nulls = NULL_SEEN},
     bind_aggregate},
    {"array_sort",
     "array ARRAY, compare LAMBDA -> as array",
     "Sorted by `(a, b) ->` a negative number, 0 or a positive one.",
     {.loop = sort_by, .nulls = NULL_SEEN},
     bind_sort_by},
    {"zip_with",
     "a ARRAY, b ARRAY, f LAMBDA -> an array",
     "f of the two elements at each position.",
     {.loop = zip_with, .nulls = NULL_SEEN},
     bind_zip_with},
    {"transform_keys",
     "map MAP, f LAMBDA -> a map",
     "New keys by `(key, value) ->`.",
     {.loop = transform, .nulls = NULL_SEEN, .variant = 0},
     bind_transform},
    {"transform_values",
     "map MAP, f LAMBDA -> a map",
     "New values by `(key, value) ->`.",
     {.loop = transform, .nulls = NULL_SEEN, .variant = 1},
     bind_transform},
    {"map_filter",
     "map MAP, f LAMBDA -> as map",
     "The entries for which `(key, value) ->` is true.",
     {.loop = filter, .nulls = NULL_SEEN},
     bind_filter},
    {"map_zip_with",
     "a MAP, b MAP, f LAMBDA -> a map",
     "For each key of either, `(key, x, y) ->` its value.",
     {.loop = zip_with, .nulls = NULL_SEEN},
     bind_map_zip_with},
    {0},
};

const struct function_family lambda_functions = {"Lambdas", functions};
