/* Collects the errors and warnings about one pipeline file, so that the user gets them all in one pass. */
#pragma once

#include "core/base/buffer.h"
#include "core/text/snippet.h"

struct diagnostics;

struct diagnostics *diagnostics_new(void);
void diagnostics_free(struct diagnostics *diagnostics);

/* These two return false. Everything is copied, and a repeat of the same message at the same place is dropped. */
PRINTF_LIKE(3) bool diagnose(struct diagnostics *diagnostics, struct pos pos, const char *format, ...);
bool diagnose_error(struct diagnostics *diagnostics, const struct error *err);
PRINTF_LIKE(3) void diagnose_warning(struct diagnostics *diagnostics, struct pos pos, const char *format, ...);

size_t diagnostics_error_count(const struct diagnostics *diagnostics);
/* Copies the first error into `err` and returns false; true when there is none. Its file name is not copied. */
bool diagnostics_first_error(const struct diagnostics *diagnostics, struct error *err);
/* Appends each message in file order: "file:line:column: message", then its line with a caret and no secrets. */
void diagnostics_render(const struct diagnostics *diagnostics, struct buffer *out);

/* For `weir check`, which may run as a user who cannot read the service's secrets: such a file is only a warning. */
void diagnostics_excuse_unread_secrets(struct diagnostics *diagnostics);
bool diagnostics_excuses_unread_secrets(const struct diagnostics *diagnostics);

/* Forgets the errors and warnings. The files and secrets stay, for errors that come while the pipeline runs. */
void diagnostics_clear(struct diagnostics *diagnostics);
size_t diagnostics_count(const struct diagnostics *diagnostics);
/* Appends the message at `index` in file order, as diagnostics_render does. Returns whether it is an error. */
bool diagnostics_render_one(const struct diagnostics *diagnostics, size_t index, struct buffer *out);
/* Appends `text` with "***" for each of the file's secrets and for credentials in URLs. Any thread may call it. */
void diagnostics_redact(const struct diagnostics *diagnostics, const char *text, struct buffer *out);

/* A hash of every file and secret that was read. While it stays the same, loading again gives the same pipeline. */
uint64_t diagnostics_digest(const struct diagnostics *diagnostics);

/* For the readers in config/ only. */
struct source_text;
/* Keeps a copy of a file's UTF-8 text, to quote from. */
struct source_text *diagnostics_add_source(struct diagnostics *diagnostics, const char *path, struct str text);
void diagnostics_add_secret(struct diagnostics *diagnostics, struct str secret);
/* Makes a scalar a secret, both in messages and where the file spells it out. */
void diagnostics_hide(struct diagnostics *diagnostics, struct snippet scalar);
