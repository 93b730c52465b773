/* Turns a failure that systemd's sandbox caused into the drop-in that ends it. */
#pragma once

#include "core/base/buffer.h"

/* The unit whose main process this is, such as "weir.service"; "" outside systemd. */
void sandbox_unit(struct buffer *out);

/* `out` holds a message. If that names a path which is read-only to `unit`, this appends "; " and what to do. */
void sandbox_advise(const char *unit, struct buffer *out);
