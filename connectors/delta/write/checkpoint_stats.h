/* The forms in which a checkpoint holds its files' statistics, as the table's properties ask. */
#pragma once

#include "connectors/delta/snapshot.h"
#include "core/time/time_zone.h"

struct stats_forms {
    bool as_json, as_struct;
};

struct stats_forms stats_forms_of(const struct delta_metadata *metadata);

/* The type of a checkpoint's `add`: `plain` with or without `stats`, `stats_parsed` and `partitionValues_parsed`. */
const struct type *delta_checkpoint_add_type(const struct type *plain, struct stats_forms forms,
                                             const struct delta_snapshot *snapshot, struct arena *arena);

/*
 * Sets `file->stats` to what the checkpoint is to hold, in `arena`. A file with a deletion vector has `numRecords`
 * whatever the forms, since the protocol demands it; where the log lacks that, it comes from the file's footer.
 */
bool delta_checkpoint_choose_stats(struct lake_file *file, struct stats_forms forms, struct storage *storage,
                                   struct arena *arena, struct error *err);

/* Fills the two parsed fields of a slot of `add`. What does not fit stays null. `zone` serves partition values. */
void delta_checkpoint_parse_file(const struct lake_file *file, const struct lake_schema *schema,
                                 const struct time_zone *zone, struct arena *arena, struct column *add, uint32_t row);
