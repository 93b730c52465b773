#include "engine/operators/window.h"

#include "core/time/interval_text.h"

const struct type *window_type(struct arena *arena, const struct type *time_type) {
    const struct field bounds[] = {{"start", time_type}, {"end", time_type}};
    return type_struct(arena, bounds, COUNT_OF(bounds));
}

bool window_bind_time(const struct step_binding *step, const struct op *input, const struct ast *call,
                      const struct expr **time, struct column_trait *trait) {
    struct scope scope = step_scope(step, input);
    const struct ast *ast = call->args[0];
    const struct expr *expr = step_bind_in(step, &scope, ast);
    /* window(w, ...) of a window column means window(window_time(w), ...). */
    if (expr && expr->kind == EXPR_COLUMN && input->traits[expr->column].window != WINDOW_NONE)
        expr =
            step_bind_in(step, &scope, &(struct ast){AST_CALL, ast->pos, "window_time", .arg_count = 1, .args = &ast});
    if (!expr) return false;
    if (expr->type->id == TYPE_DATE || expr->type->id == TYPE_STRING) /* Both casts exist. */
        expr = expr_cast(&scope, expr, type_of(TYPE_TIMESTAMP), &(struct error){0});
    if (expr->type->id != TYPE_TIMESTAMP && expr->type->id != TYPE_TIMESTAMP_NTZ)
        return diagnose(step->diagnostics, ast->pos, "%s() needs a timestamp first, but %s is %s%s", call->name,
                        ast_column_name(ast, step->arena), type_name(step->arena, expr->type),
                        type_is_numeric(expr->type) ? "; convert it with timestamp_seconds() or timestamp_millis()"
                                                    : "");
    struct column_trait of_time = step_projected(input, call->name, expr).trait;
    *time = expr;
    *trait = (struct column_trait){.event_time = of_time.event_time, .delay_us = of_time.delay_us};
    return true;
}

static bool bind_duration(const struct step_binding *step, const struct op *input, const struct ast *ast,
                          const char *what, int64_t *us) {
    struct error err;
    const struct expr *expr = step_bind(step, input, ast);
    if (!expr) return false;
    enum type_id type = expr->type->id;
    if (expr->kind != EXPR_LITERAL || !expr->value->valid[0] || (type != TYPE_STRING && type != TYPE_INTERVAL_TIME))
        return diagnose(step->diagnostics, ast->pos,
                        "a window's %s must be a fixed duration in quotes, such as '5 minutes'", what);
    if (type == TYPE_INTERVAL_TIME)
        *us = expr->value->i64[0];
    else if (!duration_parse(expr->value->str[0], ast->pos, us, &err))
        return diagnose_error(step->diagnostics, &err);
    if (*us > MAX_WINDOW_US || *us < -MAX_WINDOW_US)
        return diagnose(step->diagnostics, ast->pos, "a window's %s must be under 10,000 years", what);
    return true;
}

static bool check_spec(struct diagnostics *diagnostics, const struct ast *call, const struct window_spec *spec) {
    struct duration_text size = duration_text(spec->size_us), slide = duration_text(spec->slide_us);
    if (spec->size_us <= 0)
        return diagnose(diagnostics, call->args[1]->pos, "a window's size must be above zero, not %s", size.text);
    if (spec->slide_us <= 0)
        return diagnose(diagnostics, call->args[2]->pos, "a window's slide must be above zero, not %s", slide.text);
    if (spec->slide_us > spec->size_us)
        return diagnose(diagnostics, call->args[2]->pos,
                        "the slide (%s) is longer than the window (%s); write window(time, size, slide)", slide.text,
                        size.text);
    if ((spec->size_us - 1) / spec->slide_us >= MAX_WINDOWS_PER_ROW)
        return diagnose(diagnostics, call->args[2]->pos,
                        "a window of %s that slides by %s puts each row into more than %d windows; use a longer slide",
                        size.text, slide.text, MAX_WINDOWS_PER_ROW);
    if (spec->offset_us >= spec->slide_us || spec->offset_us <= -spec->slide_us)
        return diagnose(diagnostics, call->args[3]->pos, "the offset (%s) must be shorter than the slide (%s)",
                        duration_text(spec->offset_us).text, slide.text);
    return true;
}

bool window_bind(const struct step_binding *step, const struct op *input, const struct ast *call,
                 struct window_spec *spec, const struct expr **time, struct column_trait *trait) {
    if (call->arg_count < 2 || call->arg_count > 4 || call->distinct || call->filter || call->ignore_nulls)
        return diagnose(step->diagnostics, call->pos,
                        "write a window as window(time, size[, slide[, offset]]), such as window(ts, '5 minutes')");
    *spec = (struct window_spec){0};
    bool has_time = window_bind_time(step, input, call, time, trait);
    if (!bind_duration(step, input, call->args[1], "size", &spec->size_us)) return false;
    spec->slide_us = spec->size_us;
    if (call->arg_count > 2 && !bind_duration(step, input, call->args[2], "slide", &spec->slide_us)) return false;
    if (call->arg_count > 3 && !bind_duration(step, input, call->args[3], "offset", &spec->offset_us)) return false;
    trait->window = WINDOW_FIXED;
    return check_spec(step->diagnostics, call, spec) && has_time;
}
