/*
 * A staged data file has a tag in its name, which says whose batch it is. By that, a vacuum can tell a file that waits
 * to be published, for however long, from one that never will be. Tags are part of the output's format.
 */
#pragma once

#include "connectors/delta/actions.h"

struct batch_tag {
    uint32_t writer; /* From the `txn` action's application id. */
    int64_t batch_id;
};

struct batch_tag_text {
    char text[40];
};

struct batch_tag batch_tag_of(const char *app_id, int64_t batch_id);
struct batch_tag_text batch_tag_text(struct batch_tag tag);
/* False for a file name without one. */
bool batch_tag_parse(const char *name, struct batch_tag *tag);
