#include "daemon/cli/control_client.h"
#include "daemon/cli/status_table.h"
#include "daemon/service/terminal.h"

#include <stdlib.h>
#include <unistd.h>

#define CURSOR_HOME "\033[H"
#define ERASE_BELOW "\033[J"
#define WRAP_OFF "\033[?7l"
#define WRAP_ON "\033[?7h"

enum { FLAG_WATCH, FLAG_JSON };

static int by_name(const void *a, const void *b) {
    return strcmp(json_text(*(json_t *const *)a, "name"), json_text(*(json_t *const *)b, "name"));
}

/* The pipelines of every daemon on the state folder, by name; or NULL. */
static json_t *gather(const struct arguments *arguments, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct daemons daemons;
    if (!daemons_find(arguments, 0, arena, &daemons, err)) return NULL;
    json_auto_t *all = json_array();
    for (size_t i = 0; i < daemons.count; i++) {
        json_auto_t *pipelines = daemon_pipelines(&daemons.sockets[i], err);
        if (!pipelines) return NULL;
        json_array_extend(all, pipelines);
    }
    size_t count = json_array_size(all);
    json_t **order = ARENA_ARRAY(arena, json_t *, count), *sorted = json_array();
    for (size_t i = 0; i < count; i++) order[i] = json_array_get(all, i);
    qsort(order, count, sizeof *order, by_name);
    for (size_t i = 0; i < count; i++) json_array_append(sorted, order[i]);
    return sorted;
}

static void describe(const struct arguments *arguments, json_t *pipelines, struct buffer *out) {
    if (arguments->values[FLAG_JSON]) {
        json_auto_t *whole = json_pack("{sO}", "pipelines", pipelines);
        char *text = json_dumps(whole, JSON_COMPACT | JSON_REAL_PRECISION(15));
        if (text) buffer_printf(out, "%s\n", text);
        free(text);
        return;
    }
    bool watching = arguments->values[FLAG_WATCH] != NULL;
    struct table_style style = {.colour = terminal_takes_colour(STDOUT_FILENO), .sparklines = watching};
    if (watching && terminal_is_capable(STDOUT_FILENO)) style.columns = terminal_size(STDOUT_FILENO).columns;
    status_table_append(out, pipelines, style);
}

/* Each frame leaves the terminal as it found it, so no signal needs handling. */
static void redraw(const char *frame) {
    size_t rows = terminal_size(STDOUT_FILENO).rows;
    (void)fputs(CURSOR_HOME WRAP_OFF, stdout);
    for (size_t row = 1; *frame; row++) {
        int length = (int)strcspn(frame, "\n");
        if (row + 1 >= rows && frame[length + 1]) {
            (void)fputs(ERASE_TO_LINE_END "(there is more; 'weir status' shows it all)\n", stdout);
            break;
        }
        printf(ERASE_TO_LINE_END "%.*s\n", length, frame);
        frame += length + 1;
    }
    (void)fputs(ERASE_BELOW WRAP_ON, stdout);
}

/* It outlasts a restart of the daemon. */
static enum exit_status watch(const struct arguments *arguments) {
    bool json = arguments->values[FLAG_JSON] != NULL, redraws = !json && terminal_is_capable(STDOUT_FILENO);
    static char frame_buffer[65536];
    (void)setvbuf(stdout, frame_buffer, _IOFBF, sizeof frame_buffer);
    for (bool first = true;; first = false) {
        struct error err;
        json_auto_t *pipelines = gather(arguments, &err);
        AUTO_BUFFER struct buffer frame = {0};
        if (!pipelines && first) return print_failure(err.message);
        if (pipelines)
            describe(arguments, pipelines, &frame);
        else if (json)
            print_failure(err.message);
        else
            buffer_printf(&frame, "%s\n", err.message);
        if (redraws)
            redraw(buffer_text(&frame));
        else
            printf("%s%s", first || json ? "" : "\n", buffer_text(&frame));
        if (fflush(stdout) != 0) return EXIT_FAILED;
        sleep(1);
    }
}

static enum exit_status status(const struct arguments *arguments) {
    if (arguments->operand_count > 1) return usage_error(arguments->command, "name at most one PATH");
    if (arguments->values[FLAG_WATCH]) return watch(arguments);
    struct error err;
    json_auto_t *pipelines = gather(arguments, &err);
    if (!pipelines) return print_failure(err.message);
    AUTO_BUFFER struct buffer text = {0};
    describe(arguments, pipelines, &text);
    (void)fputs(buffer_text(&text), stdout);
    return status_has_failure(pipelines) ? EXIT_FAILED : EXIT_OK;
}

const struct command status_command = {
    .name = "status",
    .operands = "[PATH]",
    .summary = "show how the running pipelines are doing",
    .details = "Shows each pipeline's status, rate, rejected rows, lag, watermark and state. Exits with 1\n"
               "when one has failed or is invalid, or when no daemon is running.\n\n" FINDING_THE_DAEMON,
    .example = "weir status --watch",
    .flags =
        {
            [FLAG_WATCH] = {"watch", NULL, "redraw every second, with a graph of the last minute"},
            [FLAG_JSON] = {"json", NULL, "print one JSON object instead of the table"},
        },
    .run = status,
};
