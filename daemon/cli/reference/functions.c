#include "engine/aggregates/functions.h"
#include "daemon/cli/reference/pages.h"
#include "engine/expr/expr.h"

#include <stdio.h>

static void print_aggregate(const struct aggregate_function *function) {
    printf("- `%s`: %s", function->signature, function->doc);
    size_t other_names = 0;
    for (const struct aggregate_function *other = aggregate_functions; other->name; other++)
        if (other->same_as && strcmp(other->same_as, function->name) == 0)
            printf("%s `%s`", other_names++ ? "," : " Also", other->name);
    puts(other_names ? "." : "");
}

void print_functions_markdown(void) {
    AUTO_BUFFER struct buffer text = {0};
    expr_append_reference(&text);
    printf("# Functions\n\n"
           "Expressions are Spark SQL in ANSI mode. These are its operators and functions that weir has, as\n"
           "`weir reference functions` prints them; `make docs` rewrites this page.\n\n%s",
           buffer_text(&text));
    puts("\n## Aggregate functions\n\nFor `compute` of an `aggregate` step.\n");
    for (const struct aggregate_function *function = aggregate_functions; function->name; function++)
        if (!function->same_as) print_aggregate(function);
}
