#include "daemon/service/log.h"

#include "core/json/json_write.h"
#include "core/os/clock.h"
#include "daemon/service/terminal.h"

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
static const char *const level_colours[] = {COLOUR_DIM, COLOUR_GREEN, COLOUR_YELLOW, COLOUR_RED};

static struct {
    enum log_format format;
    enum report_level lowest_level;
    bool to_journal, colour;
} settings = {LOG_TEXT, REPORT_INFO};

static pthread_mutex_t write_lock = PTHREAD_MUTEX_INITIALIZER;
static char footer[256]; /* Under write_lock. */

/* Child processes inherit JOURNAL_STREAM, so it counts only if it names the device and inode of our standard error. */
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
    settings.colour = terminal_takes_colour(STDERR_FILENO);
}

bool log_shows(enum report_level level) { return level >= settings.lowest_level; }
bool log_is_json(void) { return settings.format == LOG_JSON; }

/* A log that cannot be written is no reason to stop the pipelines. */
static void write_all(struct str text) {
    for (size_t done = 0; done < text.length;) {
        ssize_t written = write(STDERR_FILENO, text.data + done, text.length - done);
        if (written > 0)
            done += (size_t)written;
        else if (errno == EAGAIN)
            (void)poll(&(struct pollfd){.fd = STDERR_FILENO, .events = POLLOUT}, 1, -1);
        else if (errno != EINTR)
            break;
    }
}

static void write_whole(struct str text) {
    pthread_mutex_lock(&write_lock);
    if (*footer) write_all(STR("\r" ERASE_TO_LINE_END));
    write_all(text);
    write_all(str_of(footer));
    pthread_mutex_unlock(&write_lock);
}

void log_set_footer(const char *text) {
    static bool ever_set; /* Without a footer there is no need to wait for a writer, who may be stuck. */
    if (!(ever_set |= *text != '\0')) return;
    pthread_mutex_lock(&write_lock);
    char line[sizeof footer + 8];
    (void)snprintf(footer, sizeof footer, "%s", text);
    (void)snprintf(line, sizeof line, "\r%s" ERASE_TO_LINE_END, footer);
    write_all(str_of(line));
    pthread_mutex_unlock(&write_lock);
}

static const char *colour(const char *code) { return settings.colour ? code : ""; }

static void append_entry(struct buffer *out, enum report_level level, int64_t clock_us, const char *pipeline,
                         struct str message, struct str json_fields) {
    if (settings.to_journal) buffer_append_text(out, journal_prefixes[level]);
    if (settings.format == LOG_JSON) {
        buffer_printf(out, "{\"timestamp\":\"%s\",\"level\":\"%s\",", utc_text(clock_us).text, log_level_names[level]);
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
    if (!settings.to_journal)
        buffer_printf(out, "%s%s%s%s %-7s %s", colour(COLOUR_DIM), utc_text(clock_wall_us()).text, colour(COLOUR_OFF),
                      colour(level_colours[level]), log_level_names[level], colour(COLOUR_OFF));
    if (pipeline) {
        buffer_append_text(out, colour(COLOUR_BOLD));
        append_escaped(out, str_of(pipeline));
        buffer_printf(out, "%s: ", colour(COLOUR_OFF));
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
    const char *message = ARENA_FORMAT(arena, format);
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
    for (struct str rest = str_of(quote), line; settings.format == LOG_TEXT && str_take_line(&rest, &line);)
        append_escaped_line(&out, "%s %.*s", settings.to_journal ? journal_prefixes[level] : "", STR_ARGS(line));
    write_whole(buffer_str(&out));
}

void log_diagnostics(const char *pipeline, const struct diagnostics *diagnostics) {
    for (size_t i = 0; i < diagnostics_count(diagnostics); i++) {
        AUTO_BUFFER struct buffer text = {0};
        enum report_level level = diagnostics_render_one(diagnostics, i, &text) ? REPORT_ERROR : REPORT_WARNING;
        if (level >= settings.lowest_level) log_diagnostic(level, pipeline, buffer_text(&text));
    }
}
