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

/* Those on the state folder of `path`, which may be NULL. It is an error when there is none. */
bool daemons_find(const struct arguments *arguments, const char *path, struct arena *arena, struct daemons *daemons,
                  struct error *err);
/* A new array with an object for each pipeline of one daemon, or NULL. */
json_t *daemon_pipelines(const struct control_socket *daemon, struct error *err);
/* Sends the request, prints the answer, and returns its exit status. */
enum exit_status daemon_do(const struct control_socket *daemon, const char *request);
/* Prints it and returns EXIT_FAILED. */
enum exit_status control_failure(const struct error *err);

/* A member's text, or "". */
const char *json_text(const json_t *object, const char *key);
