#include "daemon/service/control_server.h"

#include "core/base/memory.h"
#include "core/json/json_write.h"
#include "daemon/service/control_socket.h"

#include <event2/buffer.h>
#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/listener.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#define MAX_REQUEST_BYTES 512
static const struct timeval idle_timeout = {.tv_sec = 10}, accept_pause = {.tv_sec = 1};

struct control_server {
    struct arena *arena;
    const char *path;
    struct evconnlistener *listener;
    request_handler *handler;
    void *context;
    LIST_HEAD(, client) clients;
};

struct client {
    struct control_server *server;
    struct bufferevent *stream; /* It neither reads nor times out while the handler has the client. */
    uid_t user;
    uint64_t awaited_reload; /* 0 for none. */
    LIST_ENTRY(client) link;
};

static void hang_up(struct bufferevent *stream, void *context) {
    struct client *client = context;
    LIST_REMOVE(client, link);
    bufferevent_free(stream);
    mem_free(client);
}

static void on_error_or_timeout(struct bufferevent *stream, short what, void *context) {
    (void)what;
    hang_up(stream, context);
}

void client_answer(struct client *client, enum exit_status status, const char *output, const char *errors) {
    AUTO_BUFFER struct buffer text = {0};
    buffer_printf(&text, "{\"status\":%d,\"output\":", (int)status);
    json_append_string(&text, str_of(output));
    buffer_append_text(&text, ",\"errors\":");
    json_append_string(&text, str_of(errors));
    buffer_append_text(&text, "}\n");
    /* What fits is sent at once, since the loop of a daemon that is stopping may not turn again. */
    size_t sent = (size_t)MAX(send(bufferevent_getfd(client->stream), text.data, text.length, MSG_NOSIGNAL), 0);
    if (sent == text.length || bufferevent_write(client->stream, text.data + sent, text.length - sent) != 0)
        hang_up(client->stream, client);
}

unsigned client_user(const struct client *client) { return client->user; }
void client_await_reload(struct client *client, uint64_t number) { client->awaited_reload = number; }

void control_answer_reload(struct control_server *server, uint64_t number, enum exit_status status, const char *output,
                           const char *errors) {
    for (struct client *client = server ? LIST_FIRST(&server->clients) : NULL, *next; client; client = next) {
        next = LIST_NEXT(client, link);
        if (!client->awaited_reload || client->awaited_reload > number) continue;
        client->awaited_reload = 0;
        client_answer(client, status, output, errors);
    }
}

static void on_readable(struct bufferevent *stream, void *context) {
    struct client *client = context;
    AUTO_FREE char *request = evbuffer_readln(bufferevent_get_input(stream), NULL, EVBUFFER_EOL_LF);
    if (!request) {
        if (evbuffer_get_length(bufferevent_get_input(stream)) >= MAX_REQUEST_BYTES) hang_up(stream, client);
        return;
    }
    bufferevent_disable(stream, EV_READ);
    /* The file's mode says the same, but somebody may have widened it. */
    if (client->user == 0 || client->user == geteuid())
        client->server->handler(client, request, client->server->context);
    else
        client_answer(client, EXIT_FAILED, "", "only the daemon's user and root may do this; try again with sudo\n");
}

static void on_accept(struct evconnlistener *listener, evutil_socket_t fd, struct sockaddr *address, int length,
                      void *context) {
    (void)address, (void)length;
    struct control_server *server = context;
    struct ucred peer = {.uid = (uid_t)-1};
    (void)getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    struct client *client = mem_alloc(sizeof *client);
    *client = (struct client){
        server, bufferevent_socket_new(evconnlistener_get_base(listener), fd, BEV_OPT_CLOSE_ON_FREE), peer.uid};
    LIST_INSERT_HEAD(&server->clients, client, link);
    bufferevent_setcb(client->stream, on_readable, hang_up, on_error_or_timeout, client);
    bufferevent_setwatermark(client->stream, EV_READ, 0, MAX_REQUEST_BYTES);
    bufferevent_set_timeouts(client->stream, &idle_timeout, &idle_timeout);
    bufferevent_enable(client->stream, EV_READ);
}

static void resume_accepting(evutil_socket_t fd, short what, void *listener) {
    (void)fd, (void)what;
    evconnlistener_enable(listener);
}

/* When no descriptor is left, the socket stays readable, and the loop would spin. */
static void on_accept_error(struct evconnlistener *listener, void *context) {
    (void)context;
    evconnlistener_disable(listener);
    event_base_once(evconnlistener_get_base(listener), -1, EV_TIMEOUT, resume_accepting, listener, &accept_pause);
}

struct control_server *control_listen(struct event_base *base, const char *state_dir, request_handler *handler,
                                      void *context, struct error *err) {
    struct arena *arena = arena_new();
    struct control_server *server = ARENA_NEW(arena, struct control_server);
    *server = (struct control_server){.arena = arena, .handler = handler, .context = context};
    int fd = control_socket_create(state_dir, arena, &server->path, err);
    if (fd < 0) {
        arena_free(arena);
        return NULL;
    }
    server->listener =
        evconnlistener_new(base, on_accept, server, LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC, 0, fd);
    evconnlistener_set_error_cb(server->listener, on_accept_error);
    return server;
}

void control_close(struct control_server *server) {
    if (!server) return;
    (void)unlink(server->path);
    for (struct client *client = LIST_FIRST(&server->clients), *next; client; client = next) {
        next = LIST_NEXT(client, link);
        hang_up(client->stream, client);
    }
    evconnlistener_free(server->listener);
    arena_free(server->arena);
}
