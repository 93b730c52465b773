/* `on_change: follow`. It takes the place of discovery and the backlog: a batch is the new whole lines of each log. */
#pragma once

#include "connectors/files/log_listing.h"
#include "connectors/files/reader.h"
#include "connectors/files/source_options.h"

struct follower {
    /* Set by the owner before follower_open. */
    const struct source_options *options;
    const struct folder *folder; /* It must be open. */
    struct reader *reader;       /* Gets the offers. */
    const struct connector_context *context;
    struct warnings warnings;

    struct watch *watch;
    struct error root_error; /* For the offer's `unreadable`. */
    struct unread unread;    /* The offer's, in bytes. */
    struct tails tails;
    struct arena *arena; /* The latest listing's. */
    struct log_listing listing;
    struct compressed_logs compressed;
    int64_t since_us; /* As in struct log_listing. */
    int64_t paused_until_us;
    int64_t *ends; /* `available_now`: the size of each log at the start, by its tail's number. */
    int64_t last_ended;
};

/* Skips what is now in the logs that were last written before `start_us`. */
bool follower_open(struct follower *follower, int64_t start_us, int *wake_fd, struct error *err);
/* It takes a zeroed follower too. */
void follower_close(struct follower *follower);

/* As in struct source_type. */
bool follower_plan(struct follower *follower, bool reports_unread, struct offer *offer, struct error *err);
bool follower_save(struct follower *follower, struct error *err);
