/* `on_change: follow`. It takes the place of discovery and the backlog: a batch is the new whole lines of each log. */
#pragma once

#include "connectors/files/reader.h"
#include "connectors/files/source_options.h"

struct follower;

/* `folder` must be open. The reader gets the offers. */
struct follower *follower_new(const char *source_name, const struct source_options *options,
                              const struct folder *folder, struct reader *reader,
                              const struct connector_context *context);
void follower_free(struct follower *follower);
/* Passes over what is now in the logs that were last written before `start_us`. */
bool follower_open(struct follower *follower, int64_t start_us, int *wake_fd, struct error *err);

/* As in struct source_type. */
bool follower_plan(struct follower *follower, bool tells_unread, struct offer *offer, struct error *err);
bool follower_save(struct follower *follower, struct error *err);
