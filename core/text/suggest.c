#include "core/text/suggest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

#define LONGEST_NAME 96

static bool same_letter(char a, char b) { return tolower((unsigned char)a) == tolower((unsigned char)b); }

/* Edits of one letter, a swap of two neighbours among them, that turn `a` into `b`. */
static size_t distance(const char *a, size_t a_length, const char *b, size_t b_length) {
    size_t rows[3][LONGEST_NAME + 1] = {{0}};
    for (size_t j = 0; j <= b_length; j++) rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i + 2) % 3], *two_above = rows[(i + 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN(MIN(above[j], row[j - 1]) + 1, above[j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) && same_letter(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], two_above[j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(struct suggestion *suggestion, const char *candidate) {
    size_t wanted_length = strlen(suggestion->wanted), length = strlen(candidate);
    if (wanted_length > LONGEST_NAME || length > LONGEST_NAME) return;

    size_t allowed = MAX(wanted_length, length) / 3;
    size_t found = distance(suggestion->wanted, wanted_length, candidate, length);
    if (found > allowed) {
        /* A part of a name, as "max_files" of "max_files_per_trigger", is offered, but after any real typo. */
        bool part = MIN(wanted_length, length) >= 4 &&
                    (strcasestr(candidate, suggestion->wanted) || strcasestr(suggestion->wanted, candidate));
        if (!part) return;
        found += LONGEST_NAME;
    }
    if (suggestion->best && found >= suggestion->best_distance) return;
    suggestion->best = candidate;
    suggestion->best_distance = found;
}

const char *suggestion_hint(struct suggestion *suggestion) {
    if (!suggestion->best) return "";
    (void)snprintf(suggestion->hint, sizeof(suggestion->hint), "; did you mean '%s'?", suggestion->best);
    return suggestion->hint;
}
