/* Keeps a source's partitions in step with the cluster: which there are, where each ends, and what was lost. */
#pragma once

#include "connectors/kafka/positions.h"

enum survey {
    SURVEY_LOSSES,   /* Whether the partitions and their records are still there. It leaves the checkpoint alone. */
    SURVEY_DISCOVER, /* Also which are new. It flushes their positions, so a running batch must be held. */
    SURVEY_ENDS,     /* Only where the partitions end; SURVEY_DISCOVER follows when something is amiss. */
};

/* ERR_TRANSIENT when the cluster cannot tell now; it may be asked again. kafka_is_refused tells an outage. */
bool positions_survey(struct positions *positions, enum survey survey, struct error *err);
