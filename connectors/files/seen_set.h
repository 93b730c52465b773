/*
 * The seen files, in memory for one listing. Their records are read in key order into a set of 8-byte fingerprints,
 * which costs far less than a search for each listed name. A record that the listing does not match may be of a file
 * that is gone. Loading and pruning both go in short steps.
 */
#pragma once

#include "connectors/files/folder.h"
#include "connectors/files/seen.h"

/* Zeroed, it is empty. */
struct seen_set {
    uint64_t *slots; /* 0 is free. The lowest bit says that the listing has matched the record. */
    size_t slot_count, count;
    size_t records, matched;
    struct buffer cursor; /* Of the pass that is under way. */
};

/* `expected` is a guess at the number of records, which saves growing the set. */
void seen_set_start(struct seen_set *seen_set, size_t expected);
void seen_set_free(struct seen_set *seen_set);
/* One step of reading the records. */
bool seen_set_load(struct seen_set *seen_set, struct kv kv, bool *done, struct error *err);
/* Whether the file was recorded with this stamp. When it was not, only seen_get can tell. */
bool seen_set_match(struct seen_set *seen_set, const char *name, struct stamp stamp);
/* One step of noting which files are gone, and forgetting those that have been for `forget_after_us`. */
bool seen_set_prune(struct seen_set *seen_set, struct kv kv, const struct folder *folder, int64_t forget_after_us,
                    bool *wrote, bool *done, struct error *err);
