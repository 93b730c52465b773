#include "connectors/delta/write/alteration.h"
#include "connectors/delta/write/properties.h"
#include "core/text/number_text.h"
#include "daemon/cli/delta/task.h"
#include "daemon/service/terminal.h"

#include <stdio.h>

static bool read_property(const struct delta_request *request, struct string_pair *property, struct error *err) {
    const char *set = request->arguments->values[DELTA_FLAG_SET], *unset = request->arguments->values[DELTA_FLAG_UNSET];
    *property = (struct string_pair){unset};
    if (unset) return delta_property_find(request->snapshot->metadata, &property->key, request->arena, err);
    const char *equals = strchr(set, '=');
    struct str key = str_trim_blanks((struct str){set, equals ? (size_t)(equals - set) : 0});
    if (!equals || !key.length)
        return error_set(err, ERR_CONFIG, "--set takes KEY=VALUE, such as 'delta.logRetentionDuration=60 days'");
    struct str value = str_trim_blanks(str_of(equals + 1));
    *property = (struct string_pair){arena_strndup(request->arena, key.data, key.length),
                                     arena_strndup(request->arena, value.data, value.length)};
    return delta_property_normalize(property, request->arena, err);
}

static bool alter(struct delta_request *request, struct error *err) {
    struct string_pair property;
    bool has_committed;
    if (!read_property(request, &property, err) || !delta_alter(request->snapshot, property, &has_committed, err))
        return false;
    const char *what =
        property.value ? arena_printf(request->arena, "%s = %s", property.key, property.value) : property.key;
    struct buffer out = {.arena = request->arena};
    if (has_committed)
        append_escaped_line(&out, "%s %s, as version %" PRId64 ".", property.value ? "Set" : "Removed", what,
                            request->snapshot->version);
    else
        append_escaped_line(&out, "Nothing was changed: the table %s %s.", property.value ? "already has" : "has no",
                            what);
    fputs(buffer_text(&out), stdout);
    return true;
}

const struct delta_task delta_alter_task = {"alter", alter, .takes = 1U << DELTA_FLAG_SET | 1U << DELTA_FLAG_UNSET};
