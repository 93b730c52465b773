/* Spark's DDL. What it accepts, it must write and read back the same. */
#include "core/text/ddl.h"
#include "tests/fuzz/fuzz.h"

static void fuzz(struct str input, struct arena *scratch) {
    struct error err;
    const struct type *type = ddl_parse_type_or_schema(snippet_of(take_text(&input, scratch)), scratch, &err);
    if (!type) return;
    const char *text = ddl_type_text(scratch, type);
    const struct type *again = ddl_parse_type(snippet_of(text), scratch, &err);
    ASSERT(again ? strcmp(ddl_type_text(scratch, again), text) == 0 : strstr(err.message, "nest") != NULL);
}
