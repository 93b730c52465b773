/*
 * After a refusal, a key's partial changes are applied one by one. The change feed has no order within a commit, so it
 * must get only their net effect: the row before the first, and the row after the last.
 */
#pragma once

#include "connectors/common/lake/edit.h"
#include "core/base/name_index.h"

#include <pthread.h>

/* Zeroed, it is empty. */
struct net_changes {
    pthread_mutex_t lock;
    struct name_index keys;
    struct key_images *images; /* For each key. */
};

/* Any thread. `keys` has each slot's; the rows are old ones that go, or new ones that come. */
void net_changes_add(struct net_changes *net, const struct lake_schema *schema, const struct batch *batch,
                     struct selection rows, const struct str *keys, bool are_old, struct arena *arena);
/* To the feed of `writers`, which must have one unless it is empty. */
bool net_changes_write(const struct net_changes *net, struct edit_writers writers, struct error *err);
void net_changes_clear(struct net_changes *net);
