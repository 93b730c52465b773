/* What kernels call: failing a row, and evaluation over the elements of collections. */
#include "engine/expr/kernel.h"

#include "core/text/utf8.h"
#include "core/values/value_text.h"

#include <ctype.h>

void call_fail(const struct call *call, uint32_t row, const char *name, const char *advice, const char *format, ...) {
    if (call->out) column_set_null(call->out, row);
    if (call->expr->lenient) return;
    const char *problem = ARENA_FORMAT(call->arena, format);
    const char *place = call->expr->ast ? ast_text(call->expr->ast, call->arena) : call->expr->name;
    eval_fail(call->eval, row, "%s in `%s` (%s)%s%s", problem, place, name, advice ? "; " : "", advice ? advice : "");
}

const char *value_shown(const struct call *call, const struct column *column, uint32_t slot) {
    enum { MOST_CHARACTERS = 60 };
    if (call->expr->lenient) return ""; /* A lenient call gives no message. */
    if (call->expr->near_secret) return "***";
    struct buffer text = {.arena = call->arena};
    value_text_append(&text, column, slot, call->expr->zone);
    const char *whole = buffer_text(&text);
    size_t kept = utf8_offset(buffer_str(&text), MOST_CHARACTERS);
    for (size_t i = 0; i < kept; i++)
        if (iscntrl((unsigned char)text.data[i])) text.data[i] = '?';
    const char *quote = column->type->layout == LAYOUT_STR && column->valid[slot] ? "'" : "";
    return arena_printf(call->arena, "%s%.*s%s%s", quote, (int)kept, whole, kept < text.length ? "..." : "", quote);
}

const char *arg_shown(const struct call *call, size_t arg, uint32_t row) {
    return value_shown(call, call->args[arg].column, arg_slot(call, arg, row));
}

void call_overflow(const struct call *call, uint32_t row, const char *advice) {
    bool two = call->expr->arg_count > 1;
    const char *name = call->expr->type->id == TYPE_DECIMAL ? "NUMERIC_VALUE_OUT_OF_RANGE" : "ARITHMETIC_OVERFLOW";
    call_fail(call, row, name, advice, "the result for %s%s%s does not fit %s", arg_shown(call, 0, row),
              two ? " and " : "", two ? arg_shown(call, 1, row) : "", type_name(call->arena, call->expr->type));
}

struct eval eval_nested(const struct eval *outer, struct column **columns, uint32_t size) {
    struct batch *batch = ARENA_NEW(outer->arena, struct batch);
    *batch = (struct batch){.columns = columns, .size = size, .selection = selection_all(outer->arena, size)};
    return (struct eval){.arena = outer->arena,
                         .batch = batch,
                         .clock_us = outer->clock_us,
                         .stopping = outer->stopping,
                         .attempt = outer->attempt};
}

struct elements call_elements(const struct call *call, size_t arg) {
    uint64_t total = 0;
    FOR_EACH_ROW (row, call->rows) total += arg_span(call, arg, row).count;
    size_t size = total * sizeof(uint32_t);
    struct elements elements = {0, arena_alloc(call->arena, size), arena_alloc(call->arena, size)};
    FOR_EACH_ROW (row, call->rows) {
        struct span span = arg_span(call, arg, row);
        for (uint32_t i = 0; i < span.count; i++, elements.count++) {
            elements.owners[elements.count] = row;
            elements.slots[elements.count] = span.start + i;
        }
    }
    return elements;
}

void call_mirror_spans(const struct call *call, size_t arg) {
    struct column *out = call->out;
    FOR_EACH_ROW (row, call->rows) {
        if (!arg_valid(call, arg, row)) continue;
        out->spans[row] = (struct span){out->taken, arg_span(call, arg, row).count};
        out->valid[row] = 1;
        out->taken += out->spans[row].count;
    }
}

void call_adopt_failures(const struct call *call, const struct eval *inner, const uint32_t *owners) {
    for (uint32_t i = 0; inner->failures && i < inner->batch->size; i++) {
        if (!inner->failures[i]) continue;
        column_set_null(call->out, owners[i]);
        if (!call->expr->lenient) eval_fail(call->eval, owners[i], "%s", inner->failures[i]);
    }
}
