/* libpq can connect and cancel only by blocking, so both are background calls, which a stop abandons. */
#include "connectors/postgres/connection.h"
#include "core/base/memory.h"
#include "core/os/background.h"

#include <errno.h>

#define CANCEL_WAIT_US (500 * US_PER_MS)

/* It may outlive its pipeline, so it owns all that it points to. */
struct libpq_call {
    struct background_call base;
    char *url, *password;
    PGconn *connection;
    PGcancel *cancel;
};

static void dispose(struct background_call *base) {
    struct libpq_call *call = (struct libpq_call *)base;
    mem_free(call->url);
    mem_free(call->password);
    PQfinish(call->connection);
    PQfreeCancel(call->cancel);
    mem_free(call);
}

static void run_connect(struct background_call *base) {
    struct libpq_call *call = (struct libpq_call *)base;
    /* What stands before `dbname` is a default, which the URL overrides. A dead peer is noticed within a minute. */
    const char *const settings[][2] = {
        {"fallback_application_name", "weir"},
        {"connect_timeout", "10"},
        {"keepalives_idle", "30"},
        {"keepalives_interval", "10"},
        {"keepalives_count", "3"},
        {"tcp_user_timeout", "60000"},
        {"dbname", call->url},
        {"password", call->password},
        {"client_encoding", "UTF8"},
        {NULL, NULL},
    };
    const char *names[COUNT_OF(settings)], *values[COUNT_OF(settings)];
    for (size_t i = 0; i < COUNT_OF(settings); i++) {
        names[i] = settings[i][0];
        values[i] = settings[i][1];
    }
    call->connection = PQconnectdbParams(names, values, true);
}

bool postgres_connect(struct postgres *pg, struct error *err) {
    struct libpq_call *call = mem_alloc(sizeof(*call));
    *call = (struct libpq_call){{run_connect}, mem_strdup(pg->url), pg->password ? mem_strdup(pg->password) : NULL};
    background_start(&call->base, false);
    bool has_run = background_await(&call->base, pg->base.context->stopping, WAIT_FOREVER);
    if (has_run) {
        pg->connection = call->connection;
        call->connection = NULL;
    }
    background_abandon(&call->base, dispose);
    if (!has_run) return error_cancelled(err);
    if (!pg->connection) return error_system(err, ENOMEM, "cannot connect");
    return PQstatus(pg->connection) == CONNECTION_OK || postgres_fail_to_connect(pg, err);
}

static void run_cancel(struct background_call *base) {
    char ignored[256];
    PQcancel(((struct libpq_call *)base)->cancel, ignored, sizeof ignored);
}

void postgres_cancel(const struct postgres *pg) {
    PGcancel *cancel = PQgetCancel(pg->connection);
    if (!cancel) return;
    struct libpq_call *call = mem_alloc(sizeof(*call));
    *call = (struct libpq_call){{run_cancel}, .cancel = cancel};
    background_start(&call->base, false);
    background_await(&call->base, NULL, CANCEL_WAIT_US);
    background_abandon(&call->base, dispose);
}
