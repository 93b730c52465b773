/*
 * Where daemons listen. Several may share a state folder, so each has a socket of its own in its `.control`.
 *
 * A client sends one line: `status`, `reload`, `pause NAME` or `resume NAME`. The daemon answers with one JSON object,
 * {"status": the exit status, "output": text, "errors": text}, and closes. The output of `status` is JSON.
 */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"

#include <sys/types.h>

struct control_socket {
    const char *path;
    pid_t pid;
};

/* The sockets that a daemon listens on, or may. With `delete_stale`, those of dead daemons are deleted. */
bool control_sockets(const char *state_dir, bool delete_stale, struct arena *arena, struct control_socket **sockets,
                     size_t *count, struct error *err);
/* A listening socket that only this user and root can reach, or -1. `*path` lives in `arena`. */
int control_socket_create(const char *state_dir, struct arena *arena, const char **path, struct error *err);
/* -1 with errno set. Connecting, sending and receiving each wait at most `timeout_seconds`. */
int control_socket_connect(const char *path, int timeout_seconds);
