/* What a failure says, and its kind: a bad row, a transient fault, or one that a person has to mend. */
#include "connectors/postgres/connection.h"

#include <ctype.h>

#define ATTEMPT_START "connection to server "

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

bool postgres_fail_as_lost(const struct postgres *pg, struct error *err) {
    return fail_connection(pg, ERR_TRANSIENT, "lost the connection to PostgreSQL", err);
}

/*
 * libpq's message has a paragraph for each attempt, and the last one counts. But after any failure over TLS, libpq
 * asks the same server again in plain text; that pg_hba.conf forbids plain text says nothing about the first failure.
 */
static struct str deciding_attempt(const char *message) {
    const char *earlier = NULL, *last = message;
    for (const char *at = message; (at = strstr(at, "\n" ATTEMPT_START)); last = ++at) earlier = last;
    const char *server_end = strstr(last, " failed: ");
    bool is_fallback = earlier && server_end && strncmp(earlier, last, (size_t)(server_end - last)) == 0;
    return is_fallback && strstr(last, "pg_hba.conf") ? (struct str){earlier, (size_t)(last - earlier)} : str_of(last);
}

/* libpq keeps no code of a failure to connect. What is not recognised, as in another language, is tried again. */
bool postgres_fail_to_connect(const struct postgres *pg, struct error *err) {
    static const char *const signs[] = {"authentication failed", "\" does not exist", "pg_hba.conf",
                                        "not permitted to log in", "permission denied for database"};
    struct str attempt = deciding_attempt(PQerrorMessage(pg->connection));
    bool is_refused = PQconnectionNeedsPassword(pg->connection);
    for (size_t i = 0; i < COUNT_OF(signs); i++)
        is_refused |= memmem(attempt.data, attempt.length, signs[i], strlen(signs[i])) != NULL;
    bool has_bad_parameter = strstr(attempt.data, "value: \"") != NULL;
    if (!is_refused && !has_bad_parameter)
        return fail_connection(pg, ERR_TRANSIENT, "cannot connect to PostgreSQL", err);
    /* A login can be mended at the server, so a daemon waits for that. */
    bool is_final = has_bad_parameter || pg->base.context->available_now;
    return fail_connection(pg, is_final ? ERR_FATAL : ERR_TRANSIENT,
                           "cannot connect to PostgreSQL; check `url` and `password`", err);
}

static bool starts_with_any(const char *text, const char *const *prefixes) {
    for (; *prefixes; prefixes++)
        if (text_starts_with(text, *prefixes)) return true;
    return false;
}

static bool field_is(const PGresult *result, int field, const char *text) {
    const char *value = PQresultErrorField(result, field);
    return value && strcmp(value, text) == 0;
}

/*
 * Some faults of the table or the server have the SQLSTATE of a bad row. This gives the advice for those, and NULL for
 * the others. The name of the function that raised the error tells them apart, in whatever language the server speaks.
 */
static const char *advice_for_destination(const struct postgres *pg, const PGresult *result, const char *sqlstate) {
    static const char *const out_of_room[] = {"GetNewTransactionId", "GetNewMultiXactId", "mdextend", "mdzeroextend",
                                              NULL};
    const char *function = PQresultErrorField(result, PG_DIAG_SOURCE_FUNCTION);
    if (field_is(result, PG_DIAG_SOURCE_FUNCTION, "ExecFindPartition"))
        return "; create that partition, or a DEFAULT one";
    if (strcmp(sqlstate, "2200H") == 0) return "; give the sequence and its column more room";
    if (strcmp(sqlstate, "23505") == 0 && field_is(result, PG_DIAG_CONSTRAINT_NAME, pg->serial_index))
        return "; the table numbers that column itself, so move its sequence past the highest value, with setval()";
    return strcmp(sqlstate, "54000") == 0 && function && starts_with_any(function, out_of_room) ? "" : NULL;
}

static enum error_kind kind_of(const struct postgres *pg, const PGresult *result, const char *sqlstate) {
    /* A bad value, a constraint, a view's check option, a value too large for its index, a trigger's exception. */
    static const char *const of_rows[] = {"22", "23", "44", "54000", "P0", NULL};
    /*
     * The connection, a standby, the limits on an idle and on a long transaction, a deadlock, resources, a lock, a
     * shutdown or time-out, the system, a snapshot that is too old.
     */
    static const char *const transient[] = {"08",    "25006", "25P03", "25P04", "40", "53",
                                            "55006", "55P03", "57",    "58",    "72", NULL};
    /* A policy that exists is a check of each row, though its SQLSTATE is that of a missing right. */
    bool breaks_policy =
        pg->table.has_row_security && field_is(result, PG_DIAG_SOURCE_FUNCTION, "ExecWithCheckOptions");
    if (breaks_policy || starts_with_any(sqlstate, of_rows)) return ERR_DATA;
    return starts_with_any(sqlstate, transient) ? ERR_TRANSIENT : ERR_FATAL;
}

bool postgres_fail(struct postgres *pg, const PGresult *result, struct error *err) {
    const char *sqlstate = PQresultErrorField(result, PG_DIAG_SQLSTATE);
    if (!sqlstate) return postgres_fail_as_lost(pg, err);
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
    const char *advice = advice_for_destination(pg, result, sqlstate);
    return error_set(err, advice ? ERR_TRANSIENT : kind_of(pg, result, sqlstate), "%s (SQLSTATE %s)%s",
                     buffer_text(&text), sqlstate, advice ? advice : "");
}
