/*
 * What the log says of one running pipeline: its progress, summed up when batches are frequent; its messages, with
 * repeats folded; and lag or state that keeps growing. Any thread may call these. Times are on the steady clock.
 */
#pragma once

#include "engine/report.h"

struct story;

/* `pipeline` is its name, which is copied. */
struct story *story_new(const char *pipeline, bool finite);
void story_free(struct story *story);

void story_opened(struct story *story, const char *checkpoint_id, const struct progress *last);
void story_progress(struct story *story, const struct progress *progress, int64_t now_us);
/* The message must hold no secrets. */
void story_message(struct story *story, enum report_level level, const char *message, int64_t now_us);
/* Writes the sums and counts that are due. It never waits for another thread. */
void story_tick(struct story *story, int64_t now_us);
/* Writes all that is held back. */
void story_flush(struct story *story, int64_t now_us);
