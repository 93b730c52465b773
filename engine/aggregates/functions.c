/* The table of aggregate functions, and what is the same for every call: its form, its name and its stored spelling. */
#include "core/base/buffer.h"
#include "core/data/inferred_column.h"
#include "engine/aggregates/families.h"

#define ANY_NUMBER SIZE_MAX

const struct aggregate_function aggregate_functions[] = {
    {"count", "count(* | x, ...)", "The number of rows, or of those in which no argument is null.", 1, ANY_NUMBER,
     bind_count},
    {"count_if", "count_if(condition)", "The number of rows for which the condition is true.", 1, 1, bind_count_if},
    {"sum", "sum(x)", "The total. Integers give a BIGINT, and a DECIMAL gains ten digits.", 1, 1, bind_total},
    {"avg", "avg(x)", "The mean: a DOUBLE, or a DECIMAL with four more places.", 1, 1, bind_total, TOTAL_MEAN},
    {"mean", .same_as = "avg"},
    {"try_sum", "try_sum(x)", "As `sum`, but null on overflow.", 1, 1, bind_total, TOTAL_LENIENT},
    {"try_avg", "try_avg(x)", "As `avg`, but null on overflow.", 1, 1, bind_total, TOTAL_MEAN | TOTAL_LENIENT},
    {"min", "min(x)", "The lowest value, of any type without a MAP.", 1, 1, bind_extreme, PICK_LOWEST},
    {"max", "max(x)", "The highest value, of any type without a MAP. NaN is above every number.", 1, 1, bind_extreme,
     PICK_HIGHEST},
    {"min_by", "min_by(x, y)", "`x` from the row with the lowest `y`; of equals, the later row.", 2, 2, bind_extreme_by,
     PICK_LOWEST},
    {"max_by", "max_by(x, y)", "`x` from the row with the highest `y`; of equals, the later row.", 2, 2,
     bind_extreme_by, PICK_HIGHEST},
    {"stddev_samp", "stddev_samp(x)", "The standard deviation of a sample; null for one value.", 1, 1, bind_moments,
     SPREAD_SAMPLE | SPREAD_ROOT},
    {"stddev", .same_as = "stddev_samp"},
    {"std", .same_as = "stddev_samp"},
    {"stddev_pop", "stddev_pop(x)", "The standard deviation of a population.", 1, 1, bind_moments, SPREAD_ROOT},
    {"var_samp", "var_samp(x)", "The variance of a sample; null for one value.", 1, 1, bind_moments, SPREAD_SAMPLE},
    {"variance", .same_as = "var_samp"},
    {"var_pop", "var_pop(x)", "The variance of a population.", 1, 1, bind_moments},
    {"skewness", "skewness(x)", "How lopsided the values are; null when all are equal.", 1, 1, bind_moments, SKEWNESS},
    {"kurtosis", "kurtosis(x)", "How heavy the tails are: 0 for a normal distribution.", 1, 1, bind_moments, KURTOSIS},
    {"covar_samp", "covar_samp(x, y)", "The covariance of a sample; null for one pair.", 2, 2, bind_moments,
     COVARIANCE_SAMPLE},
    {"covar_pop", "covar_pop(x, y)", "The covariance of a population.", 2, 2, bind_moments, COVARIANCE_POPULATION},
    {"corr", "corr(x, y)", "Pearson's correlation; null for one pair. It fails when x or y never varies.", 2, 2,
     bind_moments, CORRELATION},
    {"bit_and", "bit_and(x)", "The bits that are set in every integer.", 1, 1, bind_combined_bits, '&'},
    {"bit_or", "bit_or(x)", "The bits that are set in any integer.", 1, 1, bind_combined_bits, '|'},
    {"bit_xor", "bit_xor(x)", "The bits that are set in an odd number of the integers.", 1, 1, bind_combined_bits, '^'},
    {"bool_and", "bool_and(condition)", "Whether it is true wherever it is not null.", 1, 1, bind_boolean_extreme,
     PICK_LOWEST},
    {"every", .same_as = "bool_and"},
    {"bool_or", "bool_or(condition)", "Whether it is true for any row.", 1, 1, bind_boolean_extreme, PICK_HIGHEST},
    {"any", .same_as = "bool_or"},
    {"some", .same_as = "bool_or"},
    {"first", "first(x[, ignore_nulls])",
     "`x` from the first row in source order, or in a session window from the earliest. Takes `IGNORE NULLS`.", 1, 2,
     bind_first_or_last, PICK_LOWEST},
    {"first_value", .same_as = "first"},
    {"any_value", .same_as = "first"},
    {"last", "last(x[, ignore_nulls])",
     "`x` from the last row in source order, or in a session window from the latest. Takes `IGNORE NULLS`.", 1, 2,
     bind_first_or_last, PICK_HIGHEST},
    {"last_value", .same_as = "last"},
    {"collect_list", "collect_list(x)",
     "An array of the values that are not null, in source order, or in a session window by time.", 1, 1,
     bind_collect_list},
    {"array_agg", .same_as = "collect_list"},
    {"collect_set", "collect_set(x)", "An array of the distinct values that are not null, in no promised order.", 1, 1,
     bind_collect_set},
    {"percentile", "percentile(x, fraction | array(fraction, ...)[, frequency])",
     "The exact percentile, interpolated between two values. It stores every distinct value.", 2, 3, bind_percentile},
    {"median", "median(x)", "The same as `percentile(x, 0.5)`.", 1, 1, bind_median},
    {"mode", "mode(x[, deterministic])",
     "The most frequent value; of equals, the lowest. It stores every distinct value.", 1, 2, bind_mode},
    {"approx_count_distinct", "approx_count_distinct(x[, error])",
     "An estimate of the number of distinct values, whose relative standard deviation is `error` (0.05).", 1, 2,
     bind_approx_count_distinct},
    {"approx_percentile", "approx_percentile(x, fraction | array(fraction, ...)[, accuracy])",
     "One of the values, whose rank among n is within n / `accuracy` (10,000) of the exact percentile's.", 2, 3,
     bind_approx_percentile},
    {"percentile_approx", .same_as = "approx_percentile"},
    {0},
};

const struct aggregate_function *aggregate_function_find(const char *name) {
    for (const struct aggregate_function *function = aggregate_functions; function->name; function++)
        if (strcmp(function->name, name) == 0)
            return function->same_as ? aggregate_function_find(function->same_as) : function;
    return NULL;
}

accumulator_release *stored_accumulator_release(const char *definition, struct arena *arena) {
    const struct aggregate_function *function =
        aggregate_function_find(arena_strndup(arena, definition, strcspn(definition, "(")));
    aggregate_bind *bind = function ? function->bind : NULL;
    /* While its column had no type, it was bound as max(). */
    if (bind == bind_approx_percentile)
        return strcmp(strrchr(definition, ' '), " void") == 0 ? NULL : quantile_sketch_release;
    if (bind == bind_percentile || bind == bind_median) return percentile_release;
    bool collects = bind == bind_collect_list || bind == bind_collect_set || bind == bind_mode;
    return collects ? collection_release : NULL;
}

/* The tree as Spark prints it in a column's name, which drops some arguments and adds the defaults of others. */
static const struct ast *as_named(const struct ast *ast, struct arena *arena) {
    struct ast *copy = arena_copy(arena, ast, sizeof(*ast));
    copy->args = ARENA_ARRAY(arena, const struct ast *, ast->arg_count + 1);
    for (size_t i = 0; i < ast->arg_count; i++) copy->args[i] = as_named(ast->args[i], arena);
    const struct aggregate_function *function = ast->kind == AST_CALL ? aggregate_function_find(ast->name) : NULL;
    if (!function) return copy;

    aggregate_bind *bind = function->bind;
    if (bind == bind_first_or_last || bind == bind_approx_count_distinct || bind == bind_mode)
        copy->arg_count = MIN(ast->arg_count, 1);
    if (bind == bind_collect_list || (ast->ignore_nulls && !ast_is_call(ast, "any_value"))) copy->name = function->name;
    const char *implied = bind == bind_percentile ? "1" : bind == bind_approx_percentile ? "10000" : NULL;
    if (implied && ast->arg_count == 2)
        copy->args[copy->arg_count++] = ast_parse(snippet_of(implied), arena, &(struct error){0});
    return copy;
}

const char *aggregate_column_name(const struct ast *ast, struct arena *arena) {
    if (ast_is_window(ast)) return ast->name;
    return ast_column_name(as_named(ast, arena), arena);
}

static bool check_form(const struct aggregate_call *call) {
    const struct ast *ast = call->ast;
    const struct aggregate_function *function = call->function;
    if (ast->distinct)
        return error_at(call->err, ast->pos, "DISTINCT inside an aggregate is not supported on a stream; %s",
                        function->bind == bind_count
                            ? "use approx_count_distinct(x), or size(collect_set(x)) for an exact count"
                            : "put a deduplicate step before this one, or use collect_set(x)");
    if (ast->ignore_nulls && function->bind != bind_first_or_last)
        return error_at(call->err, ast->pos, "%s() does not take IGNORE NULLS; only first, last and any_value do",
                        ast->name);
    if (ast->arg_count < function->min_args || ast->arg_count > function->max_args)
        return error_at(call->err, ast->pos, "%s() cannot take %zu argument%s; write %s", ast->name, ast->arg_count,
                        ast->arg_count == 1 ? "" : "s", function->signature);
    return true;
}

/* count(*), and count(1) and its like, which mean the same. */
static bool counts_rows(const struct aggregate_call *call) {
    const struct ast *arg = call->ast->args[0];
    return call->function->bind == bind_count && call->ast->arg_count == 1 &&
           ((arg->kind == AST_STAR && !arg->arg_count) || (arg->kind == AST_LITERAL && arg->value->valid[0]));
}

/* Sets `call` and `definition`. Checkpoints store both, so their spelling must never change. */
static void spell(const struct aggregate_call *call, struct accumulator *out) {
    struct arena *arena = call->scope->arena;
    const struct ast *ast = call->ast;
    bool is_count = call->function->bind == bind_count, is_end = call->function->bind == bind_first_or_last;
    struct buffer text = {.arena = arena};
    buffer_printf(&text, "%s(", call->function->name);
    for (size_t i = 0; i < (is_end ? 1 : ast->arg_count); i++)
        buffer_printf(&text, "%s%s", i ? ", " : "",
                      counts_rows(call) ? "*" : expr_canonical(call->scope, ast->args[i]));
    buffer_append_text(&text, is_end && out->first_strict == 0 ? ") ignore nulls" : ")");
    if (ast->filter) buffer_printf(&text, " filter (where %s)", expr_canonical(call->scope, ast->filter));
    out->call = arena_strdup(arena, buffer_text(&text));
    for (size_t i = 0; i < out->arg_count && !is_count; i++)
        buffer_printf(&text, "%s%s", i ? ", " : " of ", type_name(arena, out->args[i]->type));
    out->definition = buffer_text(&text);
}

bool accumulator_bind(const struct scope *scope, const struct ast *ast, const struct expr *session_time,
                      struct accumulator *out, struct error *err) {
    struct aggregate_call call = {aggregate_function_find(ast->name), ast, scope, session_time, err};
    ASSERT(call.function);
    if (!check_form(&call)) return false;
    *out = (struct accumulator){.label = ast_column_name(ast, scope->arena), .variant = call.function->variant};
    out->arg_count = counts_rows(&call) ? 0 : ast->arg_count;
    out->args = ARENA_ARRAY(scope->arena, const struct expr *, ast->arg_count + 1); /* One more for session_time. */
    for (size_t i = 0; i < out->arg_count; i++) {
        out->args[i] = expr_bind(scope, ast->args[i], err);
        if (!out->args[i]) return false;
        out->from_secret |= expr_is_from_secret(out->args[i]);
    }
    if (ast->filter) {
        out->filter = expr_bind_condition(scope, ast->filter, "FILTER", err);
        if (!out->filter) return false;
    }
    aggregate_bind *bind = call.function->bind;
    bool follows_type = bind == bind_total || bind == bind_combined_bits || bind == bind_approx_percentile;
    if (follows_type && type_is_pending(out->args[0]->type)) {
        /*
         * The column has had only nulls, so its type is not known yet and the result is null. max() gives that too, and
         * keeps its argument's pending type.
         */
        out->arg_count = 1;
        bind = bind_extreme;
    }
    if (!bind(&call, out)) return false;
    spell(&call, out);
    return true;
}
