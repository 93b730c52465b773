/* Turns a failure that systemd's sandbox caused into the drop-in that ends it. */
#pragma once

#include "core/base/buffer.h"

/* The unit whose main process this is, such as "weir.service"; "" outside systemd. */
void sandbox_unit(struct buffer *out);

/* Appends "; ..." to a message that names a path that could not be written because it is read-only to `unit`. */
void sandbox_advise(const char *unit, struct buffer *message);
