/* The daemon's end of the control socket, on the main loop. No client can make it wait. */
#pragma once

#include "core/base/error.h"
#include "daemon/service/exit_status.h"

struct event_base;
struct control_server;
struct client;

/* The client lasts until it is answered, now or later; the request only until this returns. */
typedef void request_handler(struct client *client, const char *request, void *context);

struct control_server *control_listen(struct event_base *base, const char *state_dir, request_handler *handler,
                                      void *context, struct error *err);
/* Deletes the socket and drops the clients that are left. It takes NULL. */
void control_close(struct control_server *server);

unsigned client_user(const struct client *client);
/* `output` and `errors` are for the client's standard output and standard error. */
void client_answer(struct client *client, enum exit_status status, const char *output, const char *errors);
/* Leaves the client for control_answer_reload. Reloads are numbered from 1. */
void client_await_reload(struct client *client, uint64_t number);
/* Answers the clients that wait for this reload or an earlier one. `server` may be NULL. */
void control_answer_reload(struct control_server *server, uint64_t number, enum exit_status status, const char *output,
                           const char *errors);
