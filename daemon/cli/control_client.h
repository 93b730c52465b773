/* A command's end of the control socket. */
#pragma once

#include "daemon/cli/command.h"
#include "daemon/service/control_socket.h"

#include <jansson.h>

/* For the --help of the commands that use it. */
#define FINDING_THE_DAEMON                                                                                             \
    "The daemon is found through its state folder: --state-dir or $STATE_DIRECTORY, else\n"                            \
    "that of PATH (what 'weir run' was given), else ./.weir, else /var/lib/weir."

struct daemons {
    struct control_socket *sockets;
    size_t count;
};

/* The daemons on the state folder of the PATH at this index, which may be absent. Finding none is an error. */
bool daemons_find(const struct arguments *arguments, size_t operand, struct arena *arena, struct daemons *daemons,
                  struct error *err);
/* A new array with an object for each pipeline of one daemon, or NULL. */
json_t *daemon_pipelines(const struct control_socket *daemon, struct error *err);
/* Sends the request, prints the answer, and returns its exit status. */
enum exit_status daemon_do(const struct control_socket *daemon, const char *request);

/* A member's text, or "". */
const char *json_text(const json_t *object, const char *key);
static inline int64_t json_count(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}
