/*
 * What one listing knows of the files that were seen. Their records are read in key order into a set of 8-byte
 * fingerprints, which costs far less than a search for each listed name. Those that the listing then does not tick off
 * may be gone. Both passes go in short steps.
 */
#pragma once

#include "connectors/files/folder.h"
#include "connectors/files/seen.h"

/* Zeroed, it is empty. */
struct census {
    uint64_t *slots; /* 0 is free. The lowest bit is the tick. */
    size_t slot_count, count;
    size_t records, ticked;
    struct buffer cursor; /* Of the pass that is under way. */
};

/* `expected` is a guess at the number of records, which saves growing the set. */
void census_start(struct census *census, size_t expected);
void census_free(struct census *census);
/* One step of reading the records. */
bool census_load(struct census *census, struct kv kv, bool *done, struct error *err);
/* Whether the file was recorded with this stamp. When it was not, only seen_get can tell. */
bool census_tick(struct census *census, const char *name, struct stamp stamp);
/* One step of noting which files are gone, and forgetting those that have been for `forget_after_us`. */
bool census_prune(struct census *census, struct kv kv, const struct folder *folder, int64_t forget_after_us,
                  bool *wrote, bool *done, struct error *err);
