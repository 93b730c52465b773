/* The log, on standard error. Any thread may write to it once it is started; an entry is never split or forged. */
#pragma once

#include "config/diagnostics.h"
#include "engine/report.h"

enum log_format { LOG_TEXT, LOG_JSON };

/* In the order of the enums, ending with NULL. */
extern const char *const log_format_names[];
extern const char *const log_level_names[];

void log_start(enum log_format format, enum report_level lowest_level);
bool log_shows(enum report_level level);
bool log_is_json(void);
/* Keeps this text under the last entry, on a terminal; "" takes it away. */
void log_set_footer(const char *text);

/* `pipeline` is its name, or NULL for the daemon itself. */
PRINTF_LIKE(3) void log_message(enum report_level level, const char *pipeline, const char *format, ...);
/* One entry for each error and warning, with its quoted line. */
void log_diagnostics(const char *pipeline, const struct diagnostics *diagnostics);
/* `json_fields` are more members for a JSON entry, each after a comma. */
void log_entry(enum report_level level, int64_t clock_us, const char *pipeline, struct str message,
               struct str json_fields);
