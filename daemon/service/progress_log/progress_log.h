/*
 * What the log says of one running pipeline: its progress, summed up when batches are frequent; its messages, with
 * repeats suppressed; and lag or state that keeps growing. Any thread may call these.
 */
#pragma once

#include "engine/report.h"

struct progress_log;

/* `pipeline` is its name, which must outlive the log. */
struct progress_log *progress_log_new(const char *pipeline, bool finite);
/* Flush it first. */
void progress_log_free(struct progress_log *log);

void progress_log_opened(struct progress_log *log, const char *checkpoint_id, const struct progress *last);
void progress_log_batch(struct progress_log *log, const struct progress *progress);
/* The message must hold no secrets. */
void progress_log_message(struct progress_log *log, enum report_level level, const char *message);
/* Writes the sums and counts that are due. It never waits for another thread. */
void progress_log_tick(struct progress_log *log);
/* Writes all that is held back. */
void progress_log_flush(struct progress_log *log);
