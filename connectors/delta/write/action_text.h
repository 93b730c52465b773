/* Actions as the lines of a commit. */
#pragma once

#include "connectors/delta/actions.h"

/* One line, with its newline. */
void delta_action_append(struct buffer *out, const struct delta_action *action);

/* A JSON object of strings, and a JSON array of them. */
void delta_map_append(struct buffer *out, struct string_map map);
void delta_names_append(struct buffer *out, struct delta_names names);
