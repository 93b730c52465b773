/* An error is a value that the caller owns. Lower folders return errors; daemon/ logs them, once. */
#pragma once

#include "core/base/base.h"

/* A place in a pipeline file. Lines and columns count from 1; `file` is NULL where there is no place. */
struct pos {
    const char *file;
    int line, column;
};

enum error_kind {
    ERR_CONFIG,    /* The pipeline file is invalid, or its checkpoint refuses the edit. */
    ERR_DATA,      /* A record or a value is bad. */
    ERR_TRANSIENT, /* Trying again later can help. */
    ERR_FATAL,     /* A person has to act. */
    ERR_CANCELLED, /* The work was cancelled; there is nothing to report. */
};

/*
 * What a person can do about an error with weir's own commands. The daemon turns it into words, since only the whole
 * plan shows what else a reset needs. Ids live as long as the pipeline.
 */
struct remedy {
    bool starts_over;                 /* Computing everything again puts it right. */
    const char *first;                /* Optional, before starting over: "move the checkpoint away". */
    const char *source, *step, *sink; /* The id of the part that the error is about. */
    const char *purpose; /* Optional. When to reset that part alone: "To go on without the earlier output". */
    char to[24];         /* With `purpose`, for a source: the value of --to, or "". */
    bool needs_run;      /* The pipeline has to process its input first. */
};

struct error {
    enum error_kind kind;
    struct pos pos;
    struct remedy remedy;
    char message[1024]; /* What is wrong, where, and what to do. Lower case first, no final full stop. */
};

/* Each of these fills `err` and returns false, so that a failure is `return error_set(...)`. */
PRINTF_LIKE(3) bool error_set(struct error *err, enum error_kind kind, const char *format, ...);
PRINTF_LIKE(3) bool error_at(struct error *err, struct pos pos, const char *format, ...); /* ERR_CONFIG */
/* Appends ": <the text of errno_value>". A full disk, EIO, EMFILE and the like are transient; the rest is fatal. */
PRINTF_LIKE(3) bool error_system(struct error *err, int errno_value, const char *format, ...);
/* Puts "<text>: " before the message that is there, and keeps the remedy. */
PRINTF_LIKE(2) bool error_prefix(struct error *err, const char *format, ...);
/* Adds a remedy to the error that is there. */
bool error_remedy(struct error *err, struct remedy remedy);
bool error_cancelled(struct error *err);
