#include "daemon/service/progress_bar.h"

#include "daemon/service/log.h"
#include "daemon/service/terminal.h"
#include "engine/description.h"

#include <unistd.h>

#define WIDEST_BAR 40
#define TEXT_COLUMNS 24
#define LONGEST_ESTIMATE_SECONDS (100 * 3600)

bool progress_bar_is_wanted(const struct pipeline_files *files) {
    if (!terminal_is_capable(STDERR_FILENO) || log_is_json() || !log_shows(REPORT_INFO)) return false;
    for (size_t i = 0; i < files->count && isatty(STDOUT_FILENO); i++) {
        const struct node *sinks = files->items[i].pipeline ? pipeline_sink_nodes(files->items[i].pipeline) : NULL;
        for (size_t j = 0; sinks && j < sinks->count; j++)
            if (option_is(sinks->entries[j].value, "type", "console")) return false;
    }
    return true;
}

static void append_time_left(struct buffer *out, double share, int64_t elapsed_us) {
    if (share >= 1) {
        buffer_append_text(out, "  finishing");
        return;
    }
    double estimate = share > 0 ? (double)elapsed_us / US_PER_SECOND * (1 - share) / share : LONGEST_ESTIMATE_SECONDS;
    if (estimate + 1 >= LONGEST_ESTIMATE_SECONDS) return;
    int seconds = (int)(estimate + 0.999);
    if (seconds >= 3600)
        buffer_printf(out, "  %d:%02d:%02d left", seconds / 3600, seconds / 60 % 60, seconds % 60);
    else
        buffer_printf(out, "  %d:%02d left", seconds / 60, seconds % 60);
}

/* "[#####-----]  50%  1:05 left", in fewer than `columns` characters. */
static void append_bar(struct buffer *out, double share, int64_t elapsed_us, size_t columns) {
    if (columns > TEXT_COLUMNS) {
        size_t width = MIN(columns - TEXT_COLUMNS, WIDEST_BAR), filled = (size_t)(share * (double)width);
        buffer_append_char(out, '[');
        for (size_t i = 0; i < width; i++) buffer_append_char(out, i < filled ? '#' : '-');
        buffer_append_text(out, "] ");
    }
    buffer_printf(out, "%3d%%", (int)(share * 100));
    if (columns > TEXT_COLUMNS) append_time_left(out, share, elapsed_us);
}

/* The run ends with its slowest pipeline. */
void progress_bar_draw(const struct service *service, int64_t elapsed_us) {
    AUTO_ARENA struct arena *arena = arena_new();
    double share = 1;
    for (size_t i = 0; i < service->count; i++)
        if (service->slots[i]->runner) share = MIN(share, stats_read(service->slots[i]->stats, arena).share_read);
    struct buffer line = {.arena = arena};
    append_bar(&line, share, elapsed_us, terminal_size(STDERR_FILENO).columns);
    log_set_footer(buffer_text(&line));
}
