/* A list of a table's files as pieces. A file that is gone or damaged is ERR_FATAL: the table itself is broken. */
#pragma once

#include "connectors/common/lake/data_file.h"
#include "connectors/delta/read/position.h"
#include "connectors/delta/schema.h"
#include "engine/connector.h"

struct delta_input {
    struct lake_file file;
    const struct lake_schema *view;
    bool has_changes;            /* It is one of a commit's files of changes, which come together. */
    struct deletion_vector only; /* With a vector here, only the rows that it deletes are given. */
    struct delta_position position;
    int64_t earliest_us; /* See order.h. */
    bool joins_previous; /* It belongs in one batch with the input before it. */
    bool is_reordered;   /* The files of its version are not read in the order of their positions. */
};

/* Zeroed but for `arena`, it is empty. */
struct delta_inputs {
    struct arena *arena;
    const struct event_time *event_time; /* Or NULL. */
    const struct time_zone *zone;
    struct delta_input *items; /* On the heap, where growing leaves no old copy behind. */
    size_t count, capacity;
};

/* Frees `arena` too. */
void delta_inputs_free(struct delta_inputs *inputs);
size_t delta_inputs_bytes(const struct delta_inputs *inputs);

/* Keeps a copy, with its earliest time in place of its statistics. */
void delta_inputs_add(struct delta_inputs *inputs, struct delta_input input);
/* The same for one that has been added to another list. */
void delta_inputs_keep(struct delta_inputs *inputs, struct delta_input input);
/* Puts the inputs from `first` on in the order of their files' ages. */
void delta_inputs_sort(struct delta_inputs *inputs, size_t first);
/* Adds the live files of a version, oldest first. A failure adds none; one is that their list is too large for memory.
 */
bool delta_inputs_add_snapshot(struct delta_inputs *inputs, struct storage *storage, int64_t version,
                               const struct lake_schema *view, struct error *err);

struct delta_scan {
    struct lake_reading reading; /* Its schema is set for each file. */
    bool is_remote;

    size_t count;            /* Of the inputs. */
    struct open_input *open; /* In the order of reading. A file of changes is there twice. */
    size_t open_count, next, next_fetch;
};

/* In place of the last list. `inputs` must last until the next call. */
void delta_scan_offer(struct delta_scan *scan, const struct delta_input *inputs, size_t count, struct offer *offer);
void delta_scan_clear(struct delta_scan *scan);
enum claim delta_scan_claim(struct delta_scan *scan, struct piece *piece, void **work);
bool delta_scan_read(struct source *base, struct piece *piece, void *work);
