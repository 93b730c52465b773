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
static const struct timeval patience = {.tv_sec = 10}, rest_without_descriptors = {.tv_sec = 1};

struct control_server {
    struct arena *arena;
    struct event_base *base;
    const char *path;
    int fd;
    struct event *acceptable;
    request_handler *handler;
    void *context;
    LIST_HEAD(, call) calls;
};

struct call {
    struct control_server *server;
    int fd;
    uid_t user;
    struct event *ready; /* NULL while the handler has the call. */
    struct buffer text;  /* The request so far, and later the answer. */
    size_t sent;
    LIST_ENTRY(call) link;
};

static void await(struct call *call, short what, event_callback_fn callback) {
    if (call->ready) event_free(call->ready);
    call->ready = callback ? event_new(call->server->base, call->fd, what, callback, call) : NULL;
    if (call->ready) event_add(call->ready, &patience);
}

static void hang_up(struct call *call) {
    LIST_REMOVE(call, link);
    await(call, 0, NULL);
    close(call->fd);
    buffer_free(&call->text);
    mem_free(call);
}

static bool should_wait(ssize_t result) { return result < 0 && (errno == EAGAIN || errno == EINTR); }

static void on_writable(evutil_socket_t fd, short what, void *context) {
    struct call *call = context;
    ssize_t sent = send(fd, call->text.data + call->sent, call->text.length - call->sent, MSG_NOSIGNAL);
    if (sent > 0) call->sent += (size_t)sent;
    if (call->sent < call->text.length && !(what & EV_TIMEOUT) && (sent > 0 || should_wait(sent)))
        await(call, EV_WRITE, on_writable);
    else
        hang_up(call);
}

void call_answer(struct call *call, enum exit_status status, const char *output, const char *errors) {
    call->text.length = 0;
    buffer_printf(&call->text, "{\"status\":%d,\"output\":", (int)status);
    json_append_string(&call->text, str_of(output));
    buffer_append_text(&call->text, ",\"errors\":");
    json_append_string(&call->text, str_of(errors));
    buffer_append_text(&call->text, "}\n");
    on_writable(call->fd, EV_WRITE, call);
}

unsigned call_user(const struct call *call) { return call->user; }

static void hand_over(struct call *call) {
    AUTO_FREE char *request = mem_strdup(buffer_text(&call->text));
    request[strcspn(request, "\n")] = '\0';
    await(call, 0, NULL);
    /* The file's mode says the same, but somebody may have widened it. */
    if (call->user == 0 || call->user == geteuid())
        call->server->handler(call, request, call->server->context);
    else
        call_answer(call, EXIT_FAILED, "", "only the daemon's user and root may do this; try again with sudo\n");
}

static void on_readable(evutil_socket_t fd, short what, void *context) {
    struct call *call = context;
    ssize_t got = recv(fd, buffer_reserve(&call->text, MAX_REQUEST_BYTES), MAX_REQUEST_BYTES - call->text.length, 0);
    if (got > 0) call->text.length += (size_t)got;
    if (got > 0 && memchr(call->text.data, '\n', call->text.length))
        hand_over(call);
    else if (call->text.length < MAX_REQUEST_BYTES && !(what & EV_TIMEOUT) && (got > 0 || should_wait(got)))
        await(call, EV_READ, on_readable);
    else
        hang_up(call);
}

static void on_acceptable(evutil_socket_t listening, short what, void *context) {
    (void)listening, (void)what;
    struct control_server *server = context;
    int fd = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
    bool must_rest = fd < 0 && (errno == EMFILE || errno == ENFILE);
    event_assign(server->acceptable, server->base, must_rest ? -1 : server->fd, must_rest ? 0 : EV_READ, on_acceptable,
                 server);
    event_add(server->acceptable, must_rest ? &rest_without_descriptors : NULL);
    if (fd < 0) return;

    struct ucred peer = {.uid = (uid_t)-1};
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct call *call = mem_alloc(sizeof *call);
    *call = (struct call){.server = server, .fd = fd, .user = peer.uid};
    LIST_INSERT_HEAD(&server->calls, call, link);
    await(call, EV_READ, on_readable);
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
    for (struct call *call = LIST_FIRST(&server->calls), *next; call; call = next) {
        next = LIST_NEXT(call, link);
        hang_up(call);
    }
    event_free(server->acceptable);
    close(server->fd);
    arena_free(server->arena);
}
