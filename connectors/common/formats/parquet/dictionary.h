/* The distinct values of one chunk, where they make it smaller. */
#pragma once

#include "connectors/common/formats/parquet/layout.h"

struct dictionary {
    struct buffer values; /* PLAIN. */
    uint32_t count;
    uint32_t *indices; /* One for each value of the chunk. */
};

/* `dictionary` starts zeroed. False when plain values serve better. Free it either way. */
bool dictionary_build(const struct leaf *leaf, const struct leaf_data *data, struct dictionary *dictionary);
void dictionary_free(struct dictionary *dictionary);
/* The bits of an index. */
unsigned dictionary_width(const struct dictionary *dictionary);
