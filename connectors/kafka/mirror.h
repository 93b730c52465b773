/* Copies the source's positions to a consumer group, for lag tools. Nothing reads them back, or waits for them. */
#pragma once

#include "connectors/kafka/client.h"
#include "connectors/kafka/partition.h"

/* Zeroed, it does nothing. */
struct mirror {
    struct kafka_client *client; /* Made with the group's id. */
    const struct partitions *partitions;
    struct reporter *reporter;
    const char *owner, *group;
    bool behind; /* Set it when the saved positions have been committed. */

    rd_kafka_queue_t *answers;
    bool asking;
    struct reminder failure;
};

/* Takes the answer to the last request, and sends the next if it is behind. True while there is more to do. */
bool mirror_serve(struct mirror *mirror);
/* Gives the last positions a moment to arrive. */
void mirror_close(struct mirror *mirror);
