/* Standard output, which all pipelines share. Waiting for it, or for a reader that has stalled, ends at a stop. */
#pragma once

#include "core/base/str.h"
#include "core/os/wait.h"

struct output {
    const struct cancel *stopping; /* NULL once the stop has been noticed. */
    int64_t give_up_us;            /* On the steady clock. WAIT_FOREVER until then. */
};

/* Keeps every other pipeline from printing until output_unlock. */
bool output_lock(struct output *output, struct error *err);
void output_unlock(void);
/* `lines` ends with a newline. */
bool output_write(struct output *output, struct str lines, struct error *err);
