/* The text of a pipeline file: where each byte stands, which bytes are secret, and how a line is quoted. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

struct source_text {
    const char *path;
    const char *text; /* NUL-terminated. */
    size_t length;
    bool *hidden; /* One for each byte: never quote it. */
    size_t line_count;
    size_t *line_starts;
};

struct source_text *source_text_new(const char *path, struct str text, struct arena *arena);

/* Columns count characters. It takes linear time, so it is for single errors. */
struct pos source_text_pos(const struct source_text *source, size_t offset);
size_t source_text_offset(const struct source_text *source, struct pos pos);
/* The line that holds `offset`, without its ending. */
struct str source_text_line(const struct source_text *source, size_t offset);

void source_text_hide(struct source_text *source, size_t start, size_t end);
/* Appends two lines: the one at `pos`, and a caret under the column. */
void source_text_quote(const struct source_text *source, struct pos pos, struct buffer *out);

static inline bool is_yaml_space(char byte) { return byte == ' ' || byte == '\t' || byte == '\n' || byte == '\r'; }
