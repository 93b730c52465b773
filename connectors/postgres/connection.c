#include "connectors/postgres/connection.h"

#include "connectors/postgres/errand.h"

#include <ctype.h>
#include <poll.h>

#define LOOK_EVERY_MS 100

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

/* libpq's messages have several lines, and end as sentences do. */
static void append_as_one_line(struct buffer *out, const char *text) {
    for (; *text; text++)
        if (!isspace((unsigned char)*text))
            buffer_append_char(out, *text);
        else if (out->length && out->data[out->length - 1] != ' ')
            buffer_append_char(out, ' ');
    while (out->length && strchr(" .", out->data[out->length - 1])) out->length--;
}

static bool fail_connection(const struct postgres *pg, enum error_kind kind, const char *what, struct error *err) {
    AUTO_BUFFER struct buffer text = {0};
    append_as_one_line(&text, PQerrorMessage(pg->connection));
    return error_set(err, kind, "%s: %s", what, buffer_text(&text));
}

static bool fail_as_lost(const struct postgres *pg, struct error *err) {
    return fail_connection(pg, ERR_TRANSIENT, "lost the connection to PostgreSQL", err);
}

static bool starts_with_any(const char *code, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (strncmp(code, *prefixes, strlen(*prefixes)) == 0) return true;
    return false;
}

static enum error_kind kind_of(const char *sqlstate) {
    /* A bad value, a constraint, a view's check option, a value too large for its index, a trigger's exception. */
    static const char *const of_rows[] = {"22", "23", "44", "54000", "P0001", NULL};
    /* The connection, a standby, an idle limit, a deadlock, resources, a lock, a shutdown or time-out, the system. */
    static const char *const passing[] = {"08", "25006", "25P03", "40", "53", "55006", "55P03", "57", "58", NULL};
    return starts_with_any(sqlstate, of_rows)   ? ERR_DATA
           : starts_with_any(sqlstate, passing) ? ERR_TRANSIENT
                                                : ERR_FATAL;
}

static bool fail_result(struct postgres *pg, const PGresult *result, struct error *err) {
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate) return fail_as_lost(pg, err);
    pg->met_duplicate = strcmp(sqlstate, "23505") == 0;
    AUTO_BUFFER struct buffer text = {0};
    const int fields[] = {PG_DIAG_MESSAGE_PRIMARY, PG_DIAG_MESSAGE_DETAIL, PG_DIAG_MESSAGE_HINT};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        const char *field = PQresultErrorField(result, fields[i]);
        if (!field) continue;
        if (text.length) buffer_append_text(&text, ". ");
        append_as_one_line(&text, field);
    }
    /* A message about a value does not name its column; the context of COPY does, between the line and the value. */
    const char *context = PQresultErrorField(result, PG_DIAG_CONTEXT);
    const char *column = context && strncmp(sqlstate, "22", 2) == 0 ? strstr(context, ", column ") : NULL;
    if (column) buffer_printf(&text, ", in %.*s", (int)strcspn(column + 2, ":\n"), column + 2);
    return error_set(err, kind_of(sqlstate), "%s (SQLSTATE %s)", buffer_text(&text), sqlstate);
}

/* Waits a moment for the socket, and takes in what has come. */
static bool pump(struct postgres *pg, short events, struct error *err) {
    if (*pg->base.context->stopping) {
        errand_cancel(pg->connection);
        return error_cancelled(err);
    }
    (void)poll(&(struct pollfd){.fd = PQsocket(pg->connection), .events = events}, 1, LOOK_EVERY_MS);
    return PQconsumeInput(pg->connection) || fail_as_lost(pg, err);
}

static bool flush(struct postgres *pg, struct error *err) {
    for (int waiting; (waiting = PQflush(pg->connection));)
        if (!(waiting > 0 ? pump(pg, POLLIN | POLLOUT, err) : fail_as_lost(pg, err))) return false;
    return true;
}

/* The last result of what was sent; NULL if any was a failure. */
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
    }
    /* A server that is going away says why before it hangs up. */
    if (failed && (alive || err->kind != ERR_CANCELLED)) fail_result(pg, kept, err);
    if (alive && !kept) fail_as_lost(pg, err);
    if (failed || !alive) return NULL;
    PGresult *result = kept;
    kept = NULL;
    return result;
}

PGresult *postgres_query(struct postgres *pg, const char *sql, const char *const *values, struct error *err) {
    int count = 0;
    while (values && values[count]) count++;
    if (PQsendQueryParams(pg->connection, sql, count, NULL, values, NULL, NULL, 0)) return await_result(pg, err);
    fail_as_lost(pg, err);
    return NULL;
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

bool postgres_copy_send(struct postgres *pg, struct str bytes, struct error *err) {
    if (PQputCopyData(pg->connection, bytes.data, (int)bytes.length) != 1) return fail_as_lost(pg, err);
    return flush(pg, err);
}

/* Only the connection fails a load before its end, and after that nothing is left to tidy. */
bool postgres_copy_end(struct database *db, bool abandon, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    if (abandon) return false;
    if (PQputCopyEnd(pg->connection, NULL) != 1) return fail_as_lost(pg, err);
    AUTO_RESULT PGresult *result = await_result(pg, err);
    return result != NULL;
}

static void pass_notice_on(void *context, const PGresult *notice) {
    const struct postgres *pg = context;
    const char *message = PQresultErrorField(notice, PG_DIAG_MESSAGE_PRIMARY);
    if (message) report(pg->base.context->reporter, REPORT_DEBUG, "PostgreSQL says: %s", message);
}

/* libpq keeps no code of a failure to connect. What is not recognised, as in another language, is tried again. */
static bool is_turned_away(const PGconn *connection) {
    static const char *const signs[] = {"authentication failed", "\" does not exist", "pg_hba.conf",
                                        "permission denied for database", "value: \""};
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        if (strstr(PQerrorMessage(connection), signs[i])) return true;
    return PQconnectionNeedsPassword(connection);
}

static bool open_connection(struct postgres *pg, struct error *err) {
    pg->connection = errand_connect(pg->url, pg->password, pg->base.context->stopping, err);
    if (!pg->connection) return false;
    if (PQstatus(pg->connection) != CONNECTION_OK)
        return is_turned_away(pg->connection)
                   ? fail_connection(pg, ERR_FATAL, "cannot connect to PostgreSQL; check `url` and `password`", err)
                   : fail_connection(pg, ERR_TRANSIENT, "cannot connect to PostgreSQL", err);
    PQsetNoticeReceiver(pg->connection, pass_notice_on, pg);
    return PQsetnonblocking(pg->connection, true) == 0 || fail_as_lost(pg, err);
}

static bool start_transaction(struct postgres *pg, bool writes, struct error *err) {
    AUTO_BUFFER struct buffer sql = {0};
    /* At a stricter level, a statement that has waited for a lock would not see what the lock's holder wrote. */
    buffer_append_text(&sql, pg->base.writes_by_users_sql ? "BEGIN; " : "BEGIN ISOLATION LEVEL READ COMMITTED; ");
    buffer_append_text(&sql, writes ? FOR_WRITING : FOR_READING);
    if (!PQsendQuery(pg->connection, buffer_text(&sql))) return fail_as_lost(pg, err);
    AUTO_RESULT PGresult *result = await_result(pg, err);
    return result != NULL;
}

bool postgres_begin(struct database *db, bool writes, struct error *err) {
    struct postgres *pg = (struct postgres *)db;
    if (pg->connection) {
        if (start_transaction(pg, writes, err)) return true;
        /* A connection that was dropped while it stood idle is no news. */
        if (err->kind != ERR_TRANSIENT) return false;
        postgres_disconnect(db);
    }
    return open_connection(pg, err) && start_transaction(pg, writes, err);
}

void postgres_disconnect(struct database *db) {
    struct postgres *pg = (struct postgres *)db;
    PQfinish(pg->connection);
    pg->connection = NULL;
    buffer_free(&pg->lines);
    buffer_free(&pg->scratch);
}
