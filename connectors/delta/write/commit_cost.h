/* What one commit has added to a table's folder. */
#pragma once

#include "connectors/delta/actions.h"
#include "engine/connector.h"

struct commit_cost {
    struct batch_cost batch;
    int64_t bytes; /* Of all its data, change and vector files. */
};

struct commit_cost delta_commit_cost(const struct delta_actions *actions);
