/* The options of the `files` source, and the start time that its two ways of reading share. */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "connectors/files/folder.h"

/*
 * Present once the files of the very first listing are read or skipped, so that `include_existing` applies only once.
 */
#define STARTED_KEY "started"

enum discovery_mode { DISCOVERY_WATCH, DISCOVERY_LIST, DISCOVERY_NOTIFY };
enum on_change { ON_CHANGE_REJECT, ON_CHANGE_REREAD, ON_CHANGE_IGNORE, ON_CHANGE_FOLLOW };

struct source_options {
    struct storage_options storage;
    const char *queue;
    struct folder_options folder;
    int64_t max_files, max_bytes, backfill_interval_us, forget_after_us;
    bool include_existing;
    bool sets_max_files, sets_max_bytes; /* They are the user's, not the defaults. */
    enum discovery_mode discovery;
    enum on_change on_change;
    const struct node *after_read;
    struct decoder_options decoder;
};
extern const struct option_def files_source_option_defs[];

/* A copy in `binding->arena`, with the defaults that depend on where `path` is. NULL after a diagnostic. */
const struct source_options *source_options_bind(const struct connector_binding *binding, struct storage_place *place);

/* The files from before `*start_us` are to be skipped at this start; INT64_MIN for none. */
bool source_start_time(const struct source_options *options, struct kv kv, int64_t *start_us, struct error *err);
/* As `move` in struct source_type. */
bool source_set_start_time(struct kv kv, const char *when, const struct time_zone *zone, struct error *err);
