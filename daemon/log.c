#include "daemon/log.h"

#include "core/clock.h"
#include "core/json_write.h"
#include "core/time_text.h"
#include "core/utf8.h"

#include <errno.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

const char *const log_format_names[] = {"text", "json", NULL};
const char *const log_level_names[] = {"debug", "info", "warning", "error", NULL};
static const char *const journal_prefixes[] = {"<7>", "<6>", "<4>", "<3>"};

static struct {
    enum log_format format;
    enum report_level lowest_level;
    bool to_journal;
} settings = {LOG_TEXT, REPORT_INFO, false};

static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER;

/* The variable is inherited, so it counts only while it still describes our standard error. */
static bool stderr_is_journal(void) {
    const char *stream = getenv("JOURNAL_STREAM");
    struct stat status;
    if (!stream || fstat(STDERR_FILENO, &status) != 0) return false;
    char ours[48];
    (void)snprintf(ours, sizeof ours, "%ju:%ju", (uintmax_t)status.st_dev, (uintmax_t)status.st_ino);
    return strcmp(stream, ours) == 0;
}

void log_start(enum log_format format, enum report_level lowest_level) {
    settings.format = format;
    settings.lowest_level = lowest_level;
    settings.to_journal = stderr_is_journal();
}

/* A log that cannot be written is no reason to stop the pipelines. */
static void write_whole(struct str text) {
    pthread_mutex_lock(&write_lock);
    for (size_t done = 0; done < text.length;) {
        ssize_t written = write(STDERR_FILENO, text.data + done, text.length - done);
        if (written > 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
    pthread_mutex_unlock(&write_lock);
}

/* What ends a line, drives a terminal or reverses the direction of text. */
static bool is_control(uint32_t code) {
    return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
           (code >= 0x2066 && code <= 0x2069);
}

static void append_escaped(struct buffer *out, struct str text) {
    for (size_t at = 0; at < text.length;) {
        const char *start = text.data + at;
        size_t size = utf8_valid_size(start, text.data + text.length);
        uint32_t code = (unsigned char)*start;
        if (size > 1) utf8_decode(start, start + size, &code);
        if (size && !is_control(code))
            buffer_append(out, start, size);
        else if (code == '\n' || code == '\r' || code == '\t')
            buffer_append_text(out, code == '\n' ? "\\n" : code == '\r' ? "\\r" : "\\t");
        else
            buffer_printf(out, size > 1 ? "\\u%04x" : "\\x%02x", code);
        at += MAX(size, 1);
    }
}

static void append_time(struct buffer *out, int64_t clock_us) {
    char text[TIME_TEXT_MAX];
    buffer_append(out, text, (size_t)(timestamp_put_iso(text, clock_us, time_zone_utc(), TIME_MILLIS) - text));
}

static void append_entry(struct buffer *out, enum report_level level, int64_t clock_us, const char *pipeline,
                         struct str message, struct str json_fields) {
    if (settings.to_journal) buffer_append_text(out, journal_prefixes[level]);
    if (settings.format == LOG_JSON) {
        buffer_append_text(out, "{\"timestamp\":\"");
        append_time(out, clock_us);
        buffer_printf(out, "\",\"level\":\"%s\",", log_level_names[level]);
        if (pipeline) {
            buffer_append_text(out, "\"name\":");
            json_append_string(out, str_of(pipeline));
            buffer_append_char(out, ',');
        }
        buffer_append_text(out, "\"message\":");
        json_append_string(out, message);
        buffer_printf(out, "%.*s}\n", STR_ARGS(json_fields));
        return;
    }
    if (!settings.to_journal) {
        append_time(out, clock_wall_us());
        buffer_printf(out, " %-7s ", log_level_names[level]);
    }
    if (pipeline) {
        append_escaped(out, str_of(pipeline));
        buffer_append_text(out, ": ");
    }
    append_escaped(out, message);
    buffer_append_char(out, '\n');
}

void log_entry(enum report_level level, int64_t clock_us, const char *pipeline, struct str message,
               struct str json_fields) {
    if (level < settings.lowest_level) return;
    AUTO_BUFFER struct buffer out = {0};
    append_entry(&out, level, clock_us, pipeline, message, json_fields);
    write_whole(buffer_str(&out));
}

void log_message(enum report_level level, const char *pipeline, const char *format, ...) {
    if (level < settings.lowest_level) return;
    AUTO_ARENA struct arena *arena = arena_new();
    va_list args;
    va_start(args, format);
    const char *message = arena_vprintf(arena, format, args);
    va_end(args);
    log_entry(level, clock_wall_us(), pipeline, str_of(message), STR(""));
}

/* The message is the first line of `text`; the quoted lines follow it, indented so that none looks like an entry. */
static void log_diagnostic(enum report_level level, const char *pipeline, const char *text) {
    struct str message = {text, strcspn(text, "\n")};
    const char *quote = text + message.length + 1;
    AUTO_BUFFER struct buffer fields = {0};
    AUTO_BUFFER struct buffer out = {0};
    if (*quote) {
        buffer_append_text(&fields, ",\"excerpt\":");
        json_append_string(&fields, str_of(quote));
    }
    append_entry(&out, level, clock_wall_us(), pipeline, message, buffer_str(&fields));
    for (size_t length = 0; settings.format == LOG_TEXT && *quote; quote += length + 1) {
        length = strcspn(quote, "\n");
        buffer_printf(&out, "%s ", settings.to_journal ? journal_prefixes[level] : "");
        append_escaped(&out, (struct str){quote, length});
        buffer_append_char(&out, '\n');
    }
    write_whole(buffer_str(&out));
}

void log_diagnostics(const char *pipeline, const struct diagnostics *diagnostics) {
    for (size_t i = 0; i < diagnostics_count(diagnostics); i++) {
        AUTO_BUFFER struct buffer text = {0};
        enum report_level level = diagnostics_render_one(diagnostics, i, &text) ? REPORT_ERROR : REPORT_WARNING;
        if (level >= settings.lowest_level) log_diagnostic(level, pipeline, buffer_text(&text));
    }
}
