/* Finds the name that a misspelt one most likely meant, for "did you mean" hints. */
#pragma once

#include "core/base/base.h"

/* Start with {.wanted = name}, offer every candidate, then read `best`: NULL when none is close. */
struct suggestion {
    const char *wanted;
    const char *best;
    size_t best_distance;
    char hint[160];
};

void suggestion_offer(struct suggestion *suggestion, const char *candidate);
/* "; did you mean 'best'?", or "" when nothing is close. It lives in the suggestion. */
const char *suggestion_hint(struct suggestion *suggestion);
