#include "connectors/postgres/errand.h"

#include "core/base/memory.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <sys/eventfd.h>
#include <unistd.h>

#define LOOK_EVERY_MS 100
#define CANCEL_WAIT_MS 500

/* The thread and its starter both hold it; the last to let go frees it. */
struct errand {
    atomic_int holders;
    int done_fd;
    char *url, *password;
    PGconn *_Atomic connection;
    PGcancel *cancel;
};

static void let_go(struct errand *errand) {
    if (--errand->holders) return;
    if (errand->done_fd >= 0) close(errand->done_fd);
    mem_free(errand->url);
    mem_free(errand->password);
    PQfinish(errand->connection);
    PQfreeCancel(errand->cancel);
    mem_free(errand);
}

static PGconn *connect_to(const char *url, const char *password) {
    /* What stands before `dbname` is a default, which the URL overrides. A dead peer is noticed within a minute. */
    const char *const settings[][2] = {
        {"fallback_application_name", "weir"},
        {"connect_timeout", "10"},
        {"keepalives_idle", "30"},
        {"keepalives_interval", "10"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "60000"},
        {"dbname", url},
        {"password", password},
        {"client_encoding", "UTF8"},
        {NULL, NULL},
    };
    const char *names[COUNT_OF(settings)], *values[COUNT_OF(settings)];
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        names[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    return PQconnectdbParams(names, values, true);
}

static void *run(void *context) {
    struct errand *errand = context;
    char ignored[256];
    if (errand->cancel)
        PQcancel(errand->cancel, ignored, sizeof ignored);
    else
        errand->connection = connect_to(errand->url, errand->password);
    eventfd_write(errand->done_fd, 1);
    let_go(errand);
    return NULL;
}

static bool start(struct errand *errand, struct error *err) {
    errand->holders = 2;
    errand->done_fd = eventfd(0, EFD_CLOEXEC);
    pthread_t thread;
    int failure = errand->done_fd < 0 ? errno : pthread_create(&thread, NULL, run, errand);
    if (errand->done_fd >= 0 && !failure) return pthread_detach(thread) == 0;
    errand->holders = 1;
    return error_system(err, failure, "cannot start connecting");
}

static bool is_done(const struct errand *errand, int wait_ms) {
    return poll(&(struct pollfd){.fd = errand->done_fd, .events = POLLIN}, 1, wait_ms) > 0;
}

PGconn *errand_connect(const char *url, const char *password, const struct cancel *stopping, struct error *err) {
    struct errand *errand = mem_zalloc(sizeof(*errand));
    errand->url = mem_strdup(url);
    errand->password = password ? mem_strdup(password) : NULL;
    PGconn *connection = NULL;
    if (start(errand, err)) {
        bool done = false;
        while (!done && !cancel_is_set(stopping)) done = is_done(errand, LOOK_EVERY_MS);
        if (!done)
            error_cancelled(err);
        else if (!(connection = atomic_exchange(&errand->connection, NULL)))
            error_system(err, ENOMEM, "cannot connect");
    }
    let_go(errand);
    return connection;
}

void errand_cancel(PGconn *connection) {
    PGcancel *cancel = PQgetCancel(connection);
    if (!cancel) return;
    struct errand *errand = mem_zalloc(sizeof(*errand));
    errand->cancel = cancel;
    struct error ignored;
    if (start(errand, &ignored)) is_done(errand, CANCEL_WAIT_MS);
    let_go(errand);
}
