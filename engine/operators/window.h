/* Spark's window(time, size[, slide[, offset]]): its arguments, and which windows hold a time. */
#pragma once

#include "engine/step.h"

/* Window number n covers [n * slide + offset, n * slide + offset + size). */
struct window_spec {
    int64_t size_us, slide_us, offset_us;
};

/* About 10,000 years. It keeps every sum in windows_of far from overflow. */
#define MAX_WINDOW_US (3660000 * US_PER_DAY)
/* Binding refuses a slide so short that one row would fall into more windows. */
#define MAX_WINDOWS_PER_ROW 10000

/*
 * Binds a call of window() over `input`, or returns false after a diagnostic. `*time` is a TIMESTAMP or a
 * TIMESTAMP_NTZ, and `*trait` is that of the window column.
 */
bool window_bind(const struct step_binding *step, const struct op *input, const struct ast *call,
                 struct window_spec *spec, const struct expr **time, struct column_trait *trait);
/* The same for the first argument alone, which session_window() shares. It leaves `trait->window` to the caller. */
bool window_bind_time(const struct step_binding *step, const struct op *input, const struct ast *call,
                      const struct expr **time, struct column_trait *trait);

/* struct<start, end> */
const struct type *window_type(struct arena *arena, const struct type *time_type);

static inline void window_set(struct column *windows, uint32_t row, int64_t start_us, int64_t end_us) {
    windows->valid[row] = 1;
    column_set_i64(&windows->children[0], row, start_us);
    column_set_i64(&windows->children[1], row, end_us);
}

/* The windows that hold one time. Each starts `slide_us` after the one before. */
struct window_range {
    int64_t first_number, first_start_us;
    uint32_t count; /* 0 for a time so extreme that its windows' bounds would not fit a TIMESTAMP. */
};

static inline struct window_range windows_of(const struct window_spec *spec, int64_t time_us) {
    int64_t margin_us = 5 * spec->size_us;
    if (UNLIKELY(time_us < INT64_MIN + margin_us || time_us > INT64_MAX - margin_us)) return (struct window_range){0};
    int64_t last = floor_div(time_us - spec->offset_us, spec->slide_us);
    int64_t first = last;
    if (spec->size_us != spec->slide_us)
        first = floor_div(time_us - spec->offset_us - spec->size_us, spec->slide_us) + 1;
    return (struct window_range){first, first * spec->slide_us + spec->offset_us, (uint32_t)(last - first + 1)};
}

/* The messages with which to reject a row that has no window. */
#define WINDOW_NULL_TIME "its time is null, so it belongs to no window"
#define WINDOW_EXTREME_TIME "its time is too far from 1970 for its window's bounds to fit a timestamp"
