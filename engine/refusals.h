/*
 * Rejects at publish time: rows that a sink's own system turns down after their batch has committed. The checkpoint
 * keeps them, and the next batch, which follows even without data, gives them to `rejects` with the reason `sink`.
 */
#pragma once

#include "engine/connector.h"

/* For `encode`: appends where the selected rows came from, with their source's text, to be staged beside them. */
void provenance_append(struct buffer *out, const struct batch *batch);
/* Appends the provenance of one of those rows alone, in which it has index 0. */
void provenance_append_one(struct buffer *out, struct str provenance, uint32_t index);
/* The source's text for one of those rows. The rows that were made of one record give the same view. */
struct str provenance_record(struct arena *arena, struct str provenance, uint32_t index);

struct refusal {
    uint64_t number;       /* Any that is the row's own within its batch. To refuse it again replaces the first. */
    struct str provenance; /* May be empty. */
    uint32_t index;        /* Of the row among those of `provenance`. */
    struct str row_json;   /* Stands as the record when the provenance has none. */
    const char *message;
    bool is_encoded; /* The members of `row_json` are not the row's columns, but were made from them. */
    bool is_drift;   /* As for refusals_reject_drifted. */
};

/*
 * For `encode`: rejects a row that the destination cannot take since the schema has drifted. That may be every row,
 * and says nothing against the pipeline, so it does not count towards a share in `max_rejects`.
 */
void refusals_reject_drifted(struct piece *piece, const struct batch *batch, uint32_t row, const char *message);
/* The same for the guard before a sink. */
void refusals_reject_guarded(struct piece *piece, const struct batch *batch, uint32_t row, const char *message);

/*
 * For `publish`. Refusals are durable once it has succeeded, or after kv_sync. A sink that will skip a batch
 * which has arrived must flush before it arrives, and clear before each new try. Adding fails (ERR_DATA) once there are
 * more than `max_rejects` allows, and the batch then stays pending. Refusals since the last kv_sync are then undone.
 */
bool refusals_add(const struct connector_context *context, const struct refusal *refusal, struct error *err);
/* The same, with the JSON of one of `rows`. */
bool refusals_add_row(const struct connector_context *context, const struct batch *rows, uint32_t row,
                      struct refusal refusal, struct error *err);
bool refusals_clear(const struct connector_context *context, struct error *err);
