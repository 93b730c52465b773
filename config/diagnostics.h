/* Collects the errors and warnings about one pipeline file, so that the user gets them all in one pass. */
#pragma once

#include "core/buffer.h"
#include "core/error.h"

struct diagnostics;

struct diagnostics *diagnostics_new(void);
void diagnostics_free(struct diagnostics *diagnostics);

/* These two return false. Everything is copied, and a repeat of the same message at the same place is dropped. */
PRINTF_LIKE(3) bool diagnose(struct diagnostics *diagnostics, struct pos pos, const char *format, ...);
bool diagnose_error(struct diagnostics *diagnostics, const struct error *err);
PRINTF_LIKE(3) void diagnose_warning(struct diagnostics *diagnostics, struct pos pos, const char *format, ...);

size_t diagnostics_error_count(const struct diagnostics *diagnostics);
/* Appends each, in file order, as "file:line:column: message", then its line with a caret and without secrets. */
void diagnostics_render(const struct diagnostics *diagnostics, struct buffer *out);
