/* How a number or a time is written, as far as that bears on whether the order of texts is the order of their values.
 */
#pragma once

#include "core/base/str.h"

enum text_sort { TEXT_EMPTY, TEXT_PLAIN, TEXT_NUMBER, TEXT_TIME };

/* Checkpoints store these, so their values must never change. */
enum {
    SHAPE_ANY,  /* A bare ISO date, which is in order with every ISO time. */
    SHAPE_NONE, /* Not even in order with its like: -5, 03/01/2026. */
};

struct text_shape {
    enum text_sort sort;
    uint64_t shape; /* One of the above, or a hash that texts share if they are in order with each other. */
};

struct text_shape text_shape_of(struct str given);
