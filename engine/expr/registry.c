/* The list of function families: finding a function, explaining a missing one, and the reference. */
#include "engine/expr/function.h"

#include "core/text/suggest.h"

#include <ctype.h>

extern const struct function_family logic_functions, comparison_functions, arithmetic_functions, math_functions,
    string_functions, letter_case_functions, like_functions, regex_functions, format_functions, encoding_functions,
    url_functions, hash_functions, time_field_functions, time_conversion_functions, construction_functions,
    access_functions, array_functions, lambda_functions, record_text_functions, json_path_functions;

const struct function_family *const function_families[] = {
    &logic_functions,
    &comparison_functions,
    &arithmetic_functions,
    &math_functions,
    &string_functions,
    &letter_case_functions,
    &like_functions,
    &regex_functions,
    &format_functions,
    &encoding_functions,
    &url_functions,
    &hash_functions,
    &time_field_functions,
    &time_conversion_functions,
    &construction_functions,
    &access_functions,
    &array_functions,
    &lambda_functions,
    &record_text_functions,
    &json_path_functions,
    NULL,
};

/* Takes the first name off a list of them with spaces between. */
static struct str next_name(const char **names) {
    struct str name = {*names, strcspn(*names, " ")};
    *names += name.length + (name.data[name.length] == ' ');
    return name;
}

static bool is_listed(const char *names, const char *name) {
    while (*names)
        if (str_equal(next_name(&names), str_of(name))) return true;
    return false;
}

const struct function *function_next(const char *name, struct function_cursor *cursor) {
    for (; function_families[cursor->family]; cursor->family++, cursor->index = 0) {
        const struct function *functions = function_families[cursor->family]->functions;
        while (functions[cursor->index].names)
            if (is_listed(functions[cursor->index++].names, name)) return &functions[cursor->index - 1];
    }
    return NULL;
}

/* Functions that the binder does not have, and what to tell the user. Steps bind most of them themselves. */
static const struct {
    const char *names, *place;
} placed_functions[] = {
    {"count count_if sum avg mean min max min_by max_by first first_value last last_value any_value collect_list "
     "array_agg collect_set approx_count_distinct stddev std stddev_samp stddev_pop variance var_samp var_pop bool_and "
     "bool_or every any some percentile percentile_approx approx_percentile median try_sum try_avg skewness kurtosis "
     "corr covar_pop covar_samp bit_and bit_or bit_xor mode",
     "is an aggregate function: it is allowed only in `compute` of an `aggregate` step, or in a query's SELECT or "
     "HAVING, and not inside another one"},
    {"listagg string_agg percentile_cont percentile_disc histogram_numeric regr_slope regr_intercept regr_r2 "
     "regr_count",
     "is an aggregate function of Spark's that weir does not have"},
    {"window", "is allowed only as a whole entry of an `aggregate` step's `by`, of GROUP BY, or of `select`"},
    {"session_window", "is allowed only as a whole entry of an `aggregate` step's `by`, or of GROUP BY"},
    {"explode explode_outer posexplode posexplode_outer",
     "makes rows: it is allowed only as a whole entry of `select`, such as `explode(items) AS item`"},
    {"row_number rank dense_rank lag lead ntile", "needs OVER, which is not supported on a stream"},
    {"col lit expr", "belongs to Spark's DataFrame API; in SQL, name the column itself, or write the value"},
    {"monotonically_increasing_id", "is not supported on a stream; uuid() gives each row an id"},
};

static void offer_names(struct suggestion *suggestion, struct arena *arena, const char *names) {
    while (*names) {
        struct str name = next_name(&names);
        if (isalpha((unsigned char)*name.data))
            suggestion_offer(suggestion, arena_strndup(arena, name.data, name.length));
    }
}

void *function_unknown(const struct binder *binder, const struct ast *ast) {
    for (size_t i = 0; i < COUNT_OF(placed_functions); i++)
        if (is_listed(placed_functions[i].names, ast->name))
            return binder_fail(binder, ast, "%s %s", ast->name, placed_functions[i].place);
    struct suggestion suggestion = {.wanted = ast->name};
    /* These go first, because they are the more usual, and so win a tie. */
    for (size_t i = 0; i < COUNT_OF(placed_functions); i++)
        offer_names(&suggestion, binder->arena, placed_functions[i].names);
    for (const struct function_family *const *family = function_families; *family; family++)
        for (const struct function *function = (*family)->functions; function->names; function++)
            offer_names(&suggestion, binder->arena, function->names);
    return binder_fail(binder, ast, "unknown function '%s'%s", ast->name, suggestion_hint(&suggestion));
}

static void append_entry(struct buffer *out, const struct function *function) {
    const char *names = function->names, *arrow = strstr(function->signature, "-> ");
    struct str name = next_name(&names);
    int length = (int)MAX(arrow - function->signature - 1, 0);
    buffer_printf(out, "- `%.*s(%.*s) %s`: %s", STR_ARGS(name), length, function->signature, arrow, function->doc);
    for (const char *lead = " Also"; *names; lead = ",") {
        name = next_name(&names);
        buffer_printf(out, "%s `%.*s`%s", lead, STR_ARGS(name), *names ? "" : ".");
    }
    buffer_append_char(out, '\n');
}

void expr_append_reference(struct buffer *out) {
    for (const struct function_family *const *family = function_families; *family; family++) {
        buffer_printf(out, "%s## %s\n\n", family == function_families ? "" : "\n", (*family)->title);
        for (const struct function *function = (*family)->functions; function->names; function++)
            if (function->doc) append_entry(out, function);
    }
}
