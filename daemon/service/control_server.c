#include "daemon/service/control_server.h"

#include "core/base/memory.h"
#include "core/json/json_write.h"
#include "daemon/service/control_socket.h"

#include <errno.h>
#include <event2/event.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_REQUEST_BYTES 512
static const struct timeval idle_timeout = {.tv_sec = 10}, accept_pause = {.tv_sec = 1};

struct control_server {
    struct arena *arena;
    struct event_base *base;
    const char *path;
    int fd;
    struct event *acceptable;
    request_handler *handler;
    void *context;
    LIST_HEAD(, client) clients;
};

struct client {
    struct control_server *server;
    int fd;
    uid_t user;
    struct event *ready; /* NULL while the handler has the client. */
    struct buffer text;  /* The request so far, and later the answer. */
    size_t sent;
    LIST_ENTRY(client) link;
};

static void await(struct client *client, short what, event_callback_fn callback) {
    if (client->ready) event_free(client->ready);
    client->ready = callback ? event_new(client->server->base, client->fd, what, callback, client) : NULL;
    if (client->ready) event_add(client->ready, &idle_timeout);
}

static void hang_up(struct client *client) {
    LIST_REMOVE(client, link);
    await(client, 0, NULL);
    close(client->fd);
    buffer_free(&client->text);
    mem_free(client);
}

static bool should_wait(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

static void on_writable(evutil_socket_t fd, short what, void *context) {
    struct client *client = context;
    ssize_t sent = send(fd, client->text.data + client->sent, client->text.length - client->sent, MSG_NOSIGNAL);
    if (sent > 0) client->sent += (size_t)sent;
    if (client->sent < client->text.length && !(what & EV_TIMEOUT) && (sent > 0 || should_wait(sent)))
        await(client, EV_WRITE, on_writable);
    else
        hang_up(client);
}

void client_answer(struct client *client, enum exit_status status, const char *output, const char *errors) {
    client->text.length = 0;
    buffer_printf(&client->text, "{\"status\":%d,\"output\":", (int)status);
    json_append_string(&client->text, str_of(output));
    buffer_append_text(&client->text, ",\"errors\":");
    json_append_string(&client->text, str_of(errors));
    buffer_append_text(&client->text, "}\n");
    on_writable(client->fd, EV_WRITE, client);
}

unsigned client_user(const struct client *client) { return client->user; }

static void hand_over(struct client *client) {
    AUTO_FREE char *request = mem_strdup(buffer_text(&client->text));
    request[strcspn(request, "\n")] = '\0';
    await(client, 0, NULL);
    /* The file's mode says the same, but somebody may have widened it. */
    if (client->user == 0 || client->user == geteuid())
        client->server->handler(client, request, client->server->context);
    else
        client_answer(client, EXIT_FAILED, "", "only the daemon's user and root may do this; try again with sudo\n");
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    struct client *client = context;
    ssize_t got =
        recv(fd, buffer_reserve(&client->text, MAX_REQUEST_BYTES), MAX_REQUEST_BYTES - client->text.length, 0);
    if (got > 0) client->text.length += (size_t)got;
    if (got > 0 && memchr(client->text.data, '\n', client->text.length))
        hand_over(client);
    else if (client->text.length < MAX_REQUEST_BYTES && !(what & EV_TIMEOUT) && (got > 0 || should_wait(got)))
        await(client, EV_READ, on_readable);
    else
        hang_up(client);
}

static void on_acceptable(evutil_socket_t listening, short what, void *context) {
    (void)listening, (void)what;
    struct control_server *server = context;
    int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool must_pause = fd < 0 && (errno == EMFILE || errno == ENFILE);
    event_assign(server->acceptable, server->base, must_pause ? -1 : server->fd, must_pause ? 0 : EV_READ,
                 on_acceptable, server);
    event_add(server->acceptable, must_pause ? &accept_pause : NULL);
    if (fd < 0) return;

    struct ucred peer = {.uid = (uid_t)-1};
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct client *client = mem_alloc(sizeof *client);
    *client = (struct client){.server = server, .fd = fd, .user = peer.uid};
    LIST_INSERT_HEAD(&server->clients, client, link);
    await(client, EV_READ, on_readable);
}

struct control_server *control_listen(struct event_base *base, const char *state_dir, request_handler *handler,
                                      void *context, struct error *err) {
    struct arena *arena = arena_new();
    struct control_server *server = ARENA_NEW(arena, struct control_server);
    *server = (struct control_server){.arena = arena, .base = base, .handler = handler, .context = context};
    server->fd = control_socket_create(state_dir, arena, &server->path, err);
    if (server->fd < 0) {
        arena_free(arena);
        return NULL;
    }
    server->acceptable = event_new(base, server->fd, EV_READ, on_acceptable, server);
    event_add(server->acceptable, NULL);
    return server;
}

void control_close(struct control_server *server) {
    if (!server) return;
    (void)unlink(server->path);
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        hang_up(client);
    }
    event_free(server->acceptable);
    close(server->fd);
    arena_free(server->arena);
}
