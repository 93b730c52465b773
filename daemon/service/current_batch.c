#include "daemon/service/current_batch.h"

#include "core/os/clock.h"
#include "core/time/interval_text.h"
#include "daemon/service/terminal.h"

#define LONGEST_GAP_US (16 * US_PER_MINUTE)

void current_batch_append(struct buffer *out, struct current_batch batch) {
    buffer_printf(out, "the current batch has run for %s, and has read %s so far",
                  duration_text(batch.duration_us / US_PER_SECOND * US_PER_SECOND).text,
                  count_text(batch.rows_read, "rows").text);
}

bool current_batch_is_due(struct current_batch batch, struct current_batch *logged) {
    int64_t last_us = logged->started_us == batch.started_us ? logged->duration_us / US_PER_MINUTE * US_PER_MINUTE : 0;
    if (batch.duration_us < last_us + MIN(MAX(last_us, US_PER_MINUTE), LONGEST_GAP_US)) return false;
    *logged = batch;
    return true;
}
