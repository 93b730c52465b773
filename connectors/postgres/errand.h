/* The two calls of libpq that can only block. Each runs on a thread of its own, which is left behind on a stop. */
#pragma once

#include "core/base/error.h"

#include "core/os/wait.h"
#include <libpq-fe.h>

/* NULL when told to stop, or without a thread; otherwise look at PQstatus. */
PGconn *errand_connect(const char *url, const char *password, const struct cancel *stopping, struct error *err);
/* Asks the server to give up the running statement, and waits half a second at most. */
void errand_cancel(PGconn *connection);
