/*
 * Classifies how a number or a time is written, to find out whether sorting such texts also sorts their values. "09"
 * and "10" have one shape and sort correctly; "9" and "10" have two, and do not.
 */
#pragma once

#include "core/base/str.h"

enum text_sort { TEXT_EMPTY, TEXT_PLAIN, TEXT_NUMBER, TEXT_TIME };

/* Checkpoints store these, so their values must never change. */
enum {
    SHAPE_ANY,  /* A bare ISO date, which sorts correctly with every ISO time. */
    SHAPE_NONE, /* Does not sort by value even among texts of its own form: -5, 03/01/2026. */
};

struct text_shape {
    enum text_sort sort;
    uint64_t shape; /* One of the above, or a hash. Texts with the same hash sort by value. */
};

struct text_shape text_shape_of(struct str input);
