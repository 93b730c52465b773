#include "engine/rescue/advice.h"

#include "core/json/json_write.h"
#include "core/text/ddl.h"

#include <ctype.h>

/* With a suffix, it is still short enough for PostgreSQL. */
#define PLAIN_NAME_BYTES 60

/* A step that gives the column another name, which every destination takes. */
static const char *rename_step(struct arena *arena, const char *name) {
    struct buffer plain = {.arena = arena}, quoted = {.arena = arena};
    if (!isalpha((unsigned char)*name)) buffer_append_char(&plain, 'c');
    for (const char *at = name; *at && plain.length < PLAIN_NAME_BYTES; at++)
        buffer_append_char(&plain, isalnum((unsigned char)*at) ? *at : '_');
    if (strcmp(buffer_text(&plain), name) == 0) buffer_append_text(&plain, "_2");
    json_append_string(&quoted, str_of(name));
    return arena_printf(arena, "`rename: {%s: %s}`", buffer_text(&quoted), buffer_text(&plain));
}

const char *advise_renaming(struct arena *arena, const struct misfit *misfit) {
    const char *column = misfit->column->name;
    if (misfit->field == misfit->column && !type_is_nested(misfit->field->type))
        return arena_printf(arena, "give it a name that the destination takes, with the step %s",
                            rename_step(arena, column));
    return arena_printf(arena,
                        "give it and its fields names that the destination takes, with a `rename` or `set` step, or "
                        "make text of '%s' with to_json, under a new name",
                        column);
}

const char *advise_new_column(struct arena *arena, const struct misfit *misfit) {
    const char *advice =
        misfit->need != NEED_NOTHING || misfit->is_merged
            ? START_OVER_ADVICE
            : arena_printf(arena, "write it to a new column, with the step %s; or else " START_OVER_ADVICE,
                           rename_step(arena, misfit->column->name));
    if (misfit->field->type->id != TYPE_STRING || misfit->held->id == TYPE_VOID) return advice;
    return arena_printf(arena, "%s; or, if its values are meant as %s, say so in the source's `schema_hints`", advice,
                        ddl_type_text(arena, misfit->held));
}
