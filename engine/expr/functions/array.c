/* Searching, ordering and combining arrays. */
#include "engine/expr/functions/arithmetic.h"
#include "engine/expr/functions/collection.h"
#include "engine/expr/functions/text.h"

#include "core/time/calendar.h"

static uint32_t span_end(struct span span) { return span.start + span.count; }

static bool has_null(const struct call *call, size_t arg, uint32_t row) {
    struct span span = arg_span(call, arg, row);
    return span.count && memchr(arg_children(call, arg)->valid + span.start, 0, span.count);
}

static bool bind_ordered(struct binding *binding) { return binding_orderable(binding, binding_type(binding, 0)); }
static bool bind_ranked(struct binding *binding) { return binding_ranks(binding, binding_type(binding, 0)); }

static bool equals_second(const struct call *call, uint32_t row, uint32_t slot) {
    return column_compare(arg_children(call, 0), slot, call->args[1].column, arg_slot(call, 1, row)) == 0;
}

static void position(const struct call *call, uint32_t row) {
    struct span span = arg_span(call, 0, row);
    uint32_t slot = span_find(arg_children(call, 0), span, call->args[1].column, arg_slot(call, 1, row));
    if (call->expr->type->id != TYPE_BOOLEAN)
        column_set_i64(call->out, row, slot == NO_ROW ? 0 : slot - span.start + 1);
    else if (slot != NO_ROW || !has_null(call, 0, row))
        column_set_i64(call->out, row, slot != NO_ROW);
}

/* Removes the second argument, or nulls when there is none. */
static void remove_elements(const struct call *call, uint32_t row) {
    const struct column *elements = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    result_start(call, row);
    for (uint32_t slot = span.start; slot < span_end(span); slot++)
        if (call->expr->arg_count == 1 ? elements->valid[slot] : !equals_second(call, row, slot))
            result_add(call, row, elements, slot);
}

/* The variant is the sign of the order. */
static void extreme(const struct call *call, uint32_t row) {
    const struct column *elements = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    uint32_t best = NO_ROW;
    for (uint32_t slot = span.start; slot < span_end(span); slot++) {
        if (!elements->valid[slot]) continue;
        int order = best == NO_ROW ? 0 : column_compare(elements, slot, elements, best);
        if (best == NO_ROW || (call_variant(call) > 0 ? order > 0 : order < 0)) best = slot;
    }
    if (best != NO_ROW) column_copy_value(call->arena, call->out, row, elements, best);
}

static void sort_array(const struct call *call, uint32_t row) {
    struct span span = arg_span(call, 0, row);
    const uint32_t *slots = span_sorted(call->eval, arg_children(call, 0), span);
    result_start(call, row);
    for (uint32_t i = 0; i < span.count; i++)
        result_add(call, row, arg_children(call, 0), slots[arg_i64(call, 1, row) ? i : span.count - 1 - i]);
}

static void sort_nulls_last(const struct call *call, uint32_t row) {
    const struct column *elements = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    const uint32_t *slots = span_sorted(call->eval, elements, span);
    uint32_t nulls = 0;
    while (nulls < span.count && !elements->valid[slots[nulls]]) nulls++;
    for (uint32_t i = nulls; i < span.count; i++) result_add(call, row, elements, slots[i]);
    column_extend(call->arena, call->out, row, nulls);
}

static void reverse(const struct call *call, uint32_t row) {
    struct span span = arg_span(call, 0, row);
    result_start(call, row);
    for (uint32_t slot = span_end(span); slot > span.start; slot--)
        result_add(call, row, arg_children(call, 0), slot - 1);
}

/* Adds, once each, the elements of `source` that `other` has (or lacks). */
static void add_distinct(const struct call *call, uint32_t row, const struct sorted *source, const struct sorted *other,
                         bool shared) {
    result_start(call, row);
    for (uint32_t slot = source->span.start; slot < span_end(source->span); slot++)
        if (first_equal(source, source->elements, slot) == slot &&
            (first_equal(other, source->elements, slot) != NO_ROW) == shared)
            result_add(call, row, source->elements, slot);
}

enum { DISTINCT, UNION, INTERSECT, EXCEPT };

static void set_operation(const struct call *call, uint32_t row) {
    int operation = call_variant(call);
    struct sorted none = {0}, a = sort_argument(call, 0, row),
                  b = operation == DISTINCT ? none : sort_argument(call, 1, row);
    add_distinct(call, row, &a, operation == UNION ? &none : &b, operation == INTERSECT);
    if (operation == UNION) add_distinct(call, row, &b, &a, false);
}

static void overlap(const struct call *call, uint32_t row) {
    const struct column *elements = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    struct sorted other = sort_argument(call, 1, row);
    bool found = false;
    for (uint32_t slot = span.start; slot < span_end(span) && !found; slot++)
        found = elements->valid[slot] && first_equal(&other, elements, slot) != NO_ROW;
    if (found || !span.count || !other.span.count || (!has_null(call, 0, row) && !has_null(call, 1, row)))
        column_set_i64(call->out, row, found);
}

static void slice(const struct call *call, uint32_t row) {
    struct span span = arg_span(call, 0, row);
    int64_t start = arg_i64(call, 1, row), count = arg_i64(call, 2, row);
    if (start == 0 || count < 0) {
        call_fail(call, row, start == 0 ? "INVALID_PARAMETER_VALUE.START" : "INVALID_PARAMETER_VALUE.LENGTH",
                  "the start counts from 1 or from -1, and the count from 0", "start %s and count %s make no slice",
                  arg_shown(call, 1, row), arg_shown(call, 2, row));
        return;
    }
    start = start < 0 ? span.count + start : start - 1;
    result_start(call, row);
    if (start >= 0 && start < span.count)
        result_add_span(call, row, arg_children(call, 0),
                        (struct span){span.start + (uint32_t)start, (uint32_t)MIN(count, span.count - start)});
}

static void concat(const struct call *call, uint32_t row) {
    for (size_t i = 0; i < call->expr->arg_count; i++)
        result_add_span(call, row, arg_children(call, i), arg_span(call, i, row));
}

static void flatten(const struct call *call, uint32_t row) {
    const struct column *arrays = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    if (has_null(call, 0, row)) return;
    result_start(call, row);
    for (uint32_t slot = span.start; slot < span_end(span); slot++)
        result_add_span(call, row, arrays->children, arrays->spans[slot]);
}

static bool bind_flatten(struct binding *binding) {
    binding->expr->type = type_element(binding_type(binding, 0));
    return binding->expr->type->id == TYPE_ARRAY || binding_error(binding, "expected an array of arrays, not %s,",
                                                                  type_name(binding->arena, binding_type(binding, 0)));
}

/* The position is the second of three arguments, or else the variant. Beyond either end, nulls fill the gap. */
static void insert(const struct call *call, uint32_t row) {
    size_t last = call->expr->arg_count - 1;
    if (!arg_valid(call, 0, row) || !arg_valid(call, last - 1, row)) return;
    struct span span = arg_span(call, 0, row);
    int64_t position = last == 2 ? arg_i64(call, 1, row) : call_variant(call);
    if (position == 0) {
        call_fail(call, row, "INVALID_INDEX_OF_ZERO", "the first place is 1, and the last is -1", "position 0");
        return;
    }
    int64_t index = position > 0 ? position - 1 : span.count + position + 1;
    uint32_t before = (uint32_t)MAX(MIN(index, span.count), 0);
    eval_require_room(call->eval, MAX(index, -index) - before);
    result_add_span(call, row, arg_children(call, 0), (struct span){span.start, before});
    column_extend(call->arena, call->out, row, (uint32_t)MAX(index - before, 0));
    result_add(call, row, call->args[last].column, arg_slot(call, last, row));
    column_extend(call->arena, call->out, row, (uint32_t)MAX(-index, 0));
    result_add_span(call, row, arg_children(call, 0), (struct span){span.start + before, span.count - before});
}

static void repeat(const struct call *call, uint32_t row) {
    if (!arg_valid(call, 1, row)) return;
    uint32_t count = (uint32_t)MAX(arg_i64(call, 1, row), 0), slot = arg_slot(call, 0, row);
    size_t each = values_bytes(call->args[0].column, (struct selection){&slot, 1}, SIZE_MAX);
    eval_require_room(call->eval, (int128_t)count * MAX(each, 1));
    uint32_t first = column_extend(call->arena, call->out, row, count);
    for (uint32_t i = 0; i < count; i++) arg_copy(call, 0, row, call->out->children, first + i);
}

static void join(const struct call *call, uint32_t row) {
    const struct column *elements = arg_children(call, 0);
    struct span span = arg_span(call, 0, row);
    struct buffer out = {.arena = call->arena};
    bool first = true;
    for (uint32_t slot = span.start; slot < span_end(span); slot++) {
        if (!elements->valid[slot] && call->expr->arg_count < 3) continue;
        if (!first) buffer_append_str(&out, arg_str(call, 1, row));
        buffer_append_str(&out, elements->valid[slot] ? elements->str[slot] : arg_str(call, 2, row));
        first = false;
    }
    column_set_str(call->out, row, buffer_str(&out));
}

static void zip(const struct call *call, uint32_t row) {
    uint32_t longest = 0;
    for (size_t i = 0; i < call->expr->arg_count; i++) longest = MAX(longest, arg_span(call, i, row).count);
    uint32_t first = column_extend(call->arena, call->out, row, longest);
    struct column *structs = call->out->children;
    memset(structs->valid + first, 1, longest);
    for (size_t i = 0; i < call->expr->arg_count; i++) {
        struct span span = arg_span(call, i, row);
        for (uint32_t j = 0; j < span.count; j++)
            column_copy_value(call->arena, &structs->children[i], first + j, arg_children(call, i), span.start + j);
    }
}

static bool bind_zip(struct binding *binding) {
    size_t count = binding->expr->arg_count;
    struct field *fields = ARENA_ARRAY(binding->arena, struct field, count);
    for (size_t i = 0; i < count; i++) {
        const struct ast *ast = binding->ast->args[i];
        fields[i].name =
            ast->kind == AST_NAME || ast->kind == AST_FIELD ? ast->name : arena_printf(binding->arena, "%zu", i);
        fields[i].type = type_element(binding_type(binding, i));
    }
    binding->expr->type = type_array(binding->arena, type_struct(binding->arena, fields, count));
    return true;
}

/* The time that is `count` steps after `start`; false when there is none. */
static bool sequence_at(const struct call *call, int64_t start, int64_t count, int64_t step, enum type_id unit,
                        int64_t *value) {
    bool months = unit == TYPE_INTERVAL_MONTH;
    int64_t whole = count * (months ? step : step / US_PER_DAY), rest = months ? 0 : count * (step % US_PER_DAY);
    if (arg_type(call, 0)->id != TYPE_DATE)
        return (months ? timestamp_add_months : timestamp_add_days)(arg_zone(call, 0), start, whole, value) &&
               !__builtin_add_overflow(*value, rest, value);
    if (!i64_fits(whole, TYPE_INT)) return false;
    *value = months ? calendar_add_months(start, whole) : start + whole;
    return i64_fits(*value, TYPE_DATE);
}

static void sequence(const struct call *call, uint32_t row) {
    bool stated = call->expr->arg_count > 2, times = type_is_datetime(arg_type(call, 0));
    int64_t start = arg_i64(call, 0, row), stop = arg_i64(call, 1, row), value;
    int64_t step = stated ? arg_i64(call, 2, row) : (start <= stop ? 1 : -1) * (times ? US_PER_DAY : 1);
    enum type_id unit = stated ? arg_type(call, 2)->id : times ? TYPE_INTERVAL_TIME : TYPE_BIGINT;
    if (start != stop && (step == 0 || (step > 0) != (start < stop))) {
        call_fail(call, row, "ILLEGAL_SEQUENCE_BOUNDARIES", NULL, "the step never leads from %s to %s",
                  arg_shown(call, 0, row), arg_shown(call, 1, row));
        return;
    }
    int128_t count = 1;
    if (!times && step) count += ((int128_t)stop - start) / step;
    eval_require_room(call->eval, count * sizeof(int64_t));
    while (times && step && sequence_at(call, start, (int64_t)count, step, unit, &value) &&
           (step > 0 ? value <= stop : value >= stop)) {
        eval_check_stop(call->eval);
        eval_require_room(call->eval, ++count * sizeof(int64_t));
    }
    uint32_t first = column_extend(call->arena, call->out, row, (uint32_t)count);
    for (uint32_t i = 0; i < count; i++) {
        eval_check_stop(call->eval);
        if (!times || !sequence_at(call, start, i, step, unit, &value)) value = (int64_t)(start + (int128_t)i * step);
        column_set_i64(call->out->children, first + i, value);
    }
}

static bool bind_sequence(struct binding *binding) {
    bool stated = binding->expr->arg_count > 2, times = type_is_datetime(binding_type(binding, 0));
    const struct type *type = times ? binding_type(binding, 0) : binding_unify(binding, 0, 1);
    if (!type) return false;
    if (times ? stated && !type_is_interval(binding_type(binding, 2)) : !type_is_integer(type))
        return binding_error(binding, "expected integers, or dates or timestamps with an interval,");
    if (type->id == TYPE_DATE && stated && binding_type(binding, 2)->last_unit > UNIT_DAY)
        return binding_error(binding, "dates step by whole days, months or years");
    binding->expr->type = type_array(binding->arena, type);
    return true;
}

static const struct function functions[] = {
    {"array_contains",
     "array ARRAY<T>, x T -> BOOLEAN",
     "Null when x is absent and an element is null.",
     {position},
     bind_ordered},
    {"array_position",
     "array ARRAY<T>, x T -> BIGINT",
     "Where x first stands, from 1; or 0.",
     {position},
     bind_ordered},
    {"array_min", "array ARRAY<T> -> T", "The smallest that is not null.", {extreme, .variant = -1}, bind_ranked},
    {"array_max", "array ARRAY<T> -> T", "The largest that is not null.", {extreme, .variant = 1}, bind_ranked},
    {"sort_array",
     "array ARRAY<T>, ascending BOOLEAN = true -> ARRAY<T>",
     "Sorted, with null as the smallest.",
     {sort_array},
     bind_ranked},
    {"array_sort", "array ARRAY<T> -> ARRAY<T>", "Sorted, with nulls last.", {sort_nulls_last}, bind_ranked},
    {"reverse", "array ARRAY<T> -> ARRAY<T>", "The elements backwards.", {reverse}},
    {"array_distinct",
     "array ARRAY<T> -> ARRAY<T>",
     "The first of each value.",
     {set_operation, .variant = DISTINCT},
     bind_ordered},
    {"array_union",
     "a ARRAY<T>, b ARRAY<T> -> ARRAY<T>",
     "The values in either, once each.",
     {set_operation, .variant = UNION},
     bind_ordered},
    {"array_intersect",
     "a ARRAY<T>, b ARRAY<T> -> ARRAY<T>",
     "The values in both, once each.",
     {set_operation, .variant = INTERSECT},
     bind_ordered},
    {"array_except",
     "a ARRAY<T>, b ARRAY<T> -> ARRAY<T>",
     "The values in a but not in b, once each.",
     {set_operation, .variant = EXCEPT},
     bind_ordered},
    {"arrays_overlap",
     "a ARRAY<T>, b ARRAY<T> -> BOOLEAN",
     "Whether they share a value; null when only a null might be shared.",
     {overlap},
     bind_ordered},
    {"array_remove",
     "array ARRAY<T>, x T -> ARRAY<T>",
     "Without the elements that equal x.",
     {remove_elements},
     bind_ordered},
    {"array_compact", "array ARRAY<T> -> ARRAY<T>", "Without nulls.", {remove_elements}},
    {"array_append",
     "array ARRAY<T>, x T -> ARRAY<T>",
     "With x at the end.",
     {insert, .nulls = NULL_SEEN, .variant = -1}},
    {"array_prepend",
     "array ARRAY<T>, x T -> ARRAY<T>",
     "With x at the start.",
     {insert, .nulls = NULL_SEEN, .variant = 1}},
    {"array_insert",
     "array ARRAY<T>, position INT, x T -> ARRAY<T>",
     "With x at this position, from 1, or from the end when negative.",
     {insert, .nulls = NULL_SEEN}},
    {"array_repeat", "x T, count INT -> ARRAY<T>", "x so many times.", {repeat, .nulls = NULL_SEEN}},
    {"slice",
     "array ARRAY<T>, start INT, count INT -> ARRAY<T>",
     "From 1, or from the end when start is negative.",
     {slice}},
    {"concat", "array ARRAY<T>... -> ARRAY<T>", "The elements of all.", {concat}},
    {"flatten", "arrays ARRAY -> an array", "The elements of an array of arrays.", {flatten}, bind_flatten},
    {"array_join",
     "array ARRAY<STRING>, separator STRING, [for_null STRING] -> STRING",
     "Joins the elements; nulls are left out, or spelled as given.",
     {join, .nulls = NULL_STOPS_BACKWARD}},
    {"arrays_zip", "array ARRAY... -> an array", "A struct for each position.", {zip}, bind_zip},
    {"sequence",
     "start T, stop T, [step ANY] -> ARRAY<T>",
     "Integers, dates or timestamps, with both ends.",
     {sequence},
     bind_sequence},
    {0},
};

const struct function_family array_functions = {"Arrays", functions};
