/* Keeps a source's partitions in step with the cluster: which there are, where each ends, and what was lost. */
#pragma once

#include "connectors/kafka/positions.h"

enum refresh {
    REFRESH_DATA_LOSS,   /* Whether the partitions and their records are still there. It leaves the checkpoint alone. */
    REFRESH_PARTITIONS,  /* Also which are new. It syncs their positions, so `claim` must not ask for it. */
    REFRESH_END_OFFSETS, /* Only where the partitions end; REFRESH_PARTITIONS follows when something is amiss. */
};

/* ERR_TRANSIENT when the cluster cannot tell now; it may be asked again. kafka_is_refused tells a refusal from an
 * outage. */
bool positions_refresh(struct positions *positions, enum refresh kind, struct error *err);
