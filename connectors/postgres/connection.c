#include "connectors/postgres/connection.h"

#include "core/time/time_zone.h"

#include <stdlib.h>

/*
 * Every setting is local to the transaction, so a pooler may stand in between. A commit has to be durable, since the
 * checkpoint forgets the batch after it; and a wait for a lock has to end in a message.
 */
#define FOR_WRITING                                                                                                    \
    "SET LOCAL standard_conforming_strings = on; "                                                                     \
    "SELECT set_config('synchronous_commit', 'local', true) WHERE current_setting('synchronous_commit') = 'off'; "     \
    "SELECT set_config('lock_timeout', '30s', true) WHERE current_setting('lock_timeout') = '0'"
#define FOR_READING                                                                                                    \
    "SET TRANSACTION READ ONLY; SET LOCAL standard_conforming_strings = on; SET LOCAL datestyle = ISO; "               \
    "SET LOCAL bytea_output = hex; SET LOCAL extra_float_digits = 3; SET LOCAL cursor_tuple_fraction = 1; "            \
    "SELECT set_config('lock_timeout', '30s', true) WHERE current_setting('lock_timeout') = '0'"

/* Waits for the socket, and takes in what has come. The wait is short, since poll misses what TLS has buffered. */
static bool pump(struct postgres *pg, short events, struct error *err) {
    const struct cancel *stopping = pg->base.context->stopping;
    if (cancel_is_set(stopping)) {
        postgres_cancel(pg);
        return error_cancelled(err);
    }
    wait_poll(stopping, &(struct pollfd){PQsocket(pg->connection), events}, 1, CANCEL_CHECK_MS * US_PER_MS);
    return PQconsumeInput(pg->connection) || postgres_fail_as_lost(pg, err);
}

static bool flush(struct postgres *pg, struct error *err) {
    for (int waiting; (waiting = PQflush(pg->connection));)
        if (!(waiting > 0 ? pump(pg, POLLIN | POLLOUT, err) : postgres_fail_as_lost(pg, err))) return false;
    return true;
}

/* The last result of what was sent, or else its next single row; NULL if any was a failure. */
static PGresult *await_result(struct postgres *pg, struct error *err) {
    AUTO_RESULT PGresult *kept = NULL;
    bool failed = false, alive = flush(pg, err);
    while (alive) {
        while (alive && PQisBusy(pg->connection)) alive = pump(pg, POLLIN, err);
        PGresult *next = alive ? PQgetResult(pg->connection) : NULL;
        if (!next) break;
        ExecStatusType status = PQresultStatus(next);
        PQclear(failed ? next : kept);
        if (!failed) kept = next;
        failed |= status == PGRES_FATAL_ERROR || status == PGRES_BAD_RESPONSE;
        if (status == PGRES_COPY_IN || status == PGRES_COPY_OUT || status == PGRES_COPY_BOTH) break;
        if (status == PGRES_SINGLE_TUPLE) break;
    }
    /* A server that is shutting down says why before it hangs up. */
    if (failed && (alive || err->kind != ERR_CANCELLED)) postgres_fail(pg, kept, err);
    if (alive && !kept) postgres_fail_as_lost(pg, err);
    if (failed || !alive) return NULL;
    PGresult *result = kept;
    kept = NULL;
    return result;
}

PGresult *postgres_query(struct postgres *pg, const char *sql, const char *const *values, struct error *err) {
    int count = 0;
    while (values && values[count]) count++;
    if (PQsendQueryParams(pg->connection, sql, count, NULL, values, NULL, NULL, 0)) return await_result(pg, err);
    postgres_fail_as_lost(pg, err);
    return NULL;
}

bool postgres_query_by_row(struct postgres *pg, const char *sql, struct error *err) {
    return (PQsendQueryParams(pg->connection, sql, 0, NULL, NULL, NULL, NULL, 0) &&
            PQsetSingleRowMode(pg->connection)) ||
           postgres_fail_as_lost(pg, err);
}

bool postgres_next_row(struct postgres *pg, PGresult **row, struct error *err) {
    *row = await_result(pg, err);
    if (!*row || PQresultStatus(*row) == PGRES_SINGLE_TUPLE) return *row != NULL;
    PQclear(*row);
    *row = NULL;
    return true;
}

bool postgres_execute(struct database *db, const char *sql, const char *const *values, struct cells *result,
                      struct error *err) {
    AUTO_RESULT PGresult *answer = postgres_query((struct postgres *)db, sql, values, err);
    if (!answer) return false;
    if (PQresultStatus(answer) == PGRES_COPY_IN || PQresultStatus(answer) == PGRES_COPY_OUT)
        return error_set(err, ERR_FATAL, "COPY cannot use STDIN or STDOUT here; the rows are in the table `batch`");
    for (int row = 0; result && row < PQntuples(answer); row++)
        for (int i = 0; i < PQnfields(answer); i++)
            ARENA_PUSH(result->arena, result->items, result->count,
                       PQgetisnull(answer, row, i) ? NULL : arena_strdup(result->arena, PQgetvalue(answer, row, i)));
    return true;
}

bool postgres_run_simply(struct postgres *pg, const char *sql, struct error *err) {
    if (!PQsendQuery(pg->connection, sql)) return postgres_fail_as_lost(pg, err);
    AUTO_RESULT PGresult *result = await_result(pg, err);
    return result != NULL;
}

bool postgres_copy_send(struct postgres *pg, struct str bytes, struct error *err) {
    if (PQputCopyData(pg->connection, bytes.data, (int)bytes.length) != 1) return postgres_fail_as_lost(pg, err);
    return flush(pg, err);
}

bool postgres_copy_finish(struct postgres *pg, struct error *err) {
    if (PQputCopyEnd(pg->connection, NULL) != 1) return postgres_fail_as_lost(pg, err);
    AUTO_RESULT PGresult *result = await_result(pg, err);
    return result != NULL;
}

static void pass_notice_on(void *context, const PGresult *notice) {
    const struct postgres *pg = context;
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (message) report(pg->base.context->reporter, REPORT_DEBUG, "PostgreSQL says: %s", message);
}

static bool open_connection(struct postgres *pg, struct error *err) {
    if (!postgres_connect(pg, err)) return false;
    PQsetNoticeReceiver(pg->connection, pass_notice_on, pg);
    return PQsetnonblocking(pg->connection, true) == 0 || postgres_fail_as_lost(pg, err);
}

/* weir converts the times that it writes to a table, so defaults and triggers keep the server's zone. */
static void append_time_zone(struct buffer *sql, const struct time_zone *zone) {
    int minutes = time_zone_offset(zone, 0) / 60;
    if (zone && zone->rules)
        buffer_printf(sql, "; SET LOCAL timezone = '%s'", zone->name); /* Of a file of the tz database. */
    else if (minutes)                                                  /* POSIX counts to the west. */
        buffer_printf(sql, "; SET LOCAL timezone = 'UTC%c%02d:%02d'", minutes > 0 ? '-' : '+', abs(minutes) / 60,
                      abs(minutes) % 60);
    else
        buffer_append_text(sql, "; SET LOCAL timezone = 'UTC'");
}

static bool start_transaction(struct postgres *pg, bool writes, struct error *err) {
    AUTO_BUFFER struct buffer sql = {0};
    /* At a stricter level, a statement that has waited for a lock would not see what the lock's holder wrote. */
    buffer_append_text(&sql, pg->base.writes_by_users_sql ? "BEGIN; " : "BEGIN ISOLATION LEVEL READ COMMITTED; ");
    buffer_append_text(&sql, writes ? FOR_WRITING : FOR_READING);
    if (!writes || pg->base.writes_by_users_sql) append_time_zone(&sql, pg->base.zone);
    pg->table = (struct table_traits){0};
    return postgres_run_simply(pg, buffer_text(&sql), err);
}

bool postgres_begin(struct database *db, bool writes, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    if (pg->connection) {
        if (start_transaction(pg, writes, err)) return true;
        /* A connection that was dropped while it stood idle is replaced without a message. */
        if (err->kind != ERR_TRANSIENT) return false;
        postgres_disconnect(db);
    }
    return open_connection(pg, err) && start_transaction(pg, writes, err);
}

void postgres_disconnect(struct database *db) {
    struct postgres *pg = (struct postgres *)db;
    PQfinish(pg->connection);
    pg->connection = NULL;
    pg->knows_serial_index = false;
    buffer_free(&pg->lines);
    buffer_free(&pg->scratch);
}
