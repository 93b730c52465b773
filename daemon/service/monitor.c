#include "daemon/service/monitor.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "daemon/service/log.h"
#include "daemon/service/metrics.h"
#include "daemon/service/status.h"

#include <errno.h>
#include <event2/buffer.h>
#include <event2/http.h>
#include <event2/listener.h>
#include <netdb.h>
#include <stdlib.h>

#define IDLE_SECONDS 10
#define MAX_HEADER_BYTES 8192
#define PLAIN_TEXT "text/plain; charset=utf-8"

struct monitor {
    struct evhttp *http;
    const struct service *service;
    int64_t started_us;
};

bool monitor_address_parse(const char *text, struct monitor_address *address) {
    const char *colon = strrchr(text, ':'), *digits = colon ? colon + 1 : text;
    struct str host = colon && colon > text ? (struct str){text, (size_t)(colon - text)} : STR("127.0.0.1");
    if (host.length > 2 && host.data[0] == '[' && host.data[host.length - 1] == ']')
        host = (struct str){host.data + 1, host.length - 2};
    else if (memchr(host.data, ':', host.length))
        return false;
    long port = strtol(digits, NULL, 10);
    if (!*digits || digits[strspn(digits, "0123456789")] || port > UINT16_MAX || host.length >= sizeof address->host)
        return false;
    *address = (struct monitor_address){.port = (uint16_t)port};
    memcpy(address->host, host.data, host.length);
    return true;
}

static void respond(struct evhttp_request *request, int code, const char *type, struct str body) {
    evhttp_add_header(evhttp_request_get_output_headers(request), "Content-Type", type);
    evhttp_add_header(evhttp_request_get_output_headers(request), "X-Content-Type-Options", "nosniff");
    if (evhttp_request_get_command(request) != EVHTTP_REQ_HEAD)
        evbuffer_add(evhttp_request_get_output_buffer(request), body.data, body.length);
    evhttp_send_reply(request, code, NULL, NULL);
}

static void on_request(struct evhttp_request *request, void *context) {
    const struct monitor *monitor = context;
    const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(request));
    AUTO_BUFFER struct buffer body = {0};
    if (path && strcmp(path, "/metrics") == 0) {
        metrics_append(monitor->service, monitor->started_us, &body);
        respond(request, HTTP_OK, "text/plain; version=0.0.4; charset=utf-8", buffer_str(&body));
    } else if (path && strcmp(path, "/healthz") == 0) {
        bool healthy = status_append_line(monitor->service, false, &body);
        buffer_append_char(&body, '\n');
        respond(request, healthy ? HTTP_OK : HTTP_SERVUNAVAIL, PLAIN_TEXT, buffer_str(&body));
    } else {
        respond(request, HTTP_NOTFOUND, PLAIN_TEXT, STR("weir serves /metrics and /healthz\n"));
    }
}

static struct evconnlistener *listen_on(struct event_base *base, const struct monitor_address *address) {
    AUTO_FREE char *port = mem_printf("%u", address->port);
    struct addrinfo *found = NULL;
    int failure = getaddrinfo(address->host, port, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &found);
    unsigned flags = LEV_OPT_CLOSE_ON_FREE | LEV_OPT_CLOSE_ON_EXEC | LEV_OPT_REUSEABLE;
    struct evconnlistener *listener = NULL;
    for (const struct addrinfo *one = found; one && !listener; one = one->ai_next)
        listener = evconnlistener_new_bind(base, NULL, NULL, flags, -1, one->ai_addr, (int)one->ai_addrlen);
    if (!listener)
        log_message(REPORT_ERROR, NULL, "cannot serve metrics on %s port %s: %s; give --metrics another address",
                    address->host, port, failure ? gai_strerror(failure) : strerror(errno));
    if (found) freeaddrinfo(found);
    return listener;
}

static void announce(struct evconnlistener *listener) {
    struct sockaddr_storage bound = {0};
    socklen_t length = sizeof bound;
    char host[NI_MAXHOST], port[NI_MAXSERV];
    if (getsockname(evconnlistener_get_fd(listener), (struct sockaddr *)&bound, &length) != 0 ||
        getnameinfo((struct sockaddr *)&bound, length, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV) != 0)
        return;
    bool brackets = bound.ss_family == AF_INET6;
    log_message(REPORT_INFO, NULL, "metrics are at http://%s%s%s:%s/metrics", brackets ? "[" : "", host,
                brackets ? "]" : "", port);
}

struct monitor *monitor_start(struct event_base *base, const struct monitor_address *address,
                              const struct service *service) {
    struct evconnlistener *listener = listen_on(base, address);
    if (!listener) return NULL;
    struct monitor *monitor = mem_alloc(sizeof *monitor);
    *monitor = (struct monitor){evhttp_new(base), service, clock_wall_us()};
    evhttp_set_allowed_methods(monitor->http, EVHTTP_REQ_GET | EVHTTP_REQ_HEAD);
    evhttp_set_timeout(monitor->http, IDLE_SECONDS);
    evhttp_set_max_headers_size(monitor->http, MAX_HEADER_BYTES);
    evhttp_set_max_body_size(monitor->http, 0);
    evhttp_set_gencb(monitor->http, on_request, monitor);
    mem_or_abort(evhttp_bind_listener(monitor->http, listener));
    announce(listener);
    return monitor;
}

void monitor_free(struct monitor *monitor) {
    if (monitor) evhttp_free(monitor->http);
    mem_free(monitor);
}
