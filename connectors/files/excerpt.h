/* Copies a log's next whole lines into memory, since the file may be truncated at any moment. */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "connectors/files/tail.h"

enum excerpt_outcome {
    EXCERPT_TAKEN,
    EXCERPT_NONE,       /* There is no whole line. */
    EXCERPT_UNREADABLE, /* The file was truncated meanwhile, its disk fails, or this is a stop. */
    EXCERPT_NOT_TEXT,
};

struct excerpt {
    struct str lines; /* After the file's header, if that was passed before. */
    int64_t lines_left_out;
    struct position next;
    bool is_last; /* No whole line is left before `end`. */
};

/* Takes the lines between `from` and the byte `end`: as many as fit in `budget` bytes, and at least one. */
enum excerpt_outcome excerpt_take(struct excerpt *excerpt, int fd, const struct position *from, int64_t end,
                                  int64_t budget, const struct decoder *decoder, const struct cancel *stopping,
                                  struct arena *arena);
/* Moves the position past the last whole line before `end`. */
bool excerpt_skip(struct position *position, int fd, int64_t end, const struct cancel *stopping);
