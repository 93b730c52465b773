/*
 * Schema inference, evolution and rescue. A decoder that does any of these has a `drift`, and its format then takes
 * notes on the records. ../README.md explains the model.
 */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "connectors/common/formats/inference/notes.h"
#include "engine/rescue/rescued_json.h"

#include <pthread.h>

#define MISFIT_ADVICE "give it another type in schema or schema_hints, or set rescued_data_column to keep such rows"

extern const struct option_def evolution_option_defs[];

struct drift {
    enum schema_evolution mode;
    bool inferred;
    bool ignores_case;          /* As in `struct notes`. */
    bool sampling;              /* There is no schema yet. */
    bool has_pending;           /* Some column has no type yet. */
    const char *rescued_column; /* Or NULL. */
    bool rescues_new;           /* Fields that the schema lacks go there too. */
    const struct outline *known;
    size_t node_count;
    size_t max_columns, column_count;
    struct str stored_schema; /* What `known` was made from. */
    bool *wanted;             /* For each of the schema's columns, whether the pipeline reads it. */

    pthread_mutex_t lock; /* Guards `changes`. */
    struct notes changes; /* Since the last `open`. It has no arena while there are none. */
};

/* Sets decoder->schema, ->output and ->drift, from the declared schema if it is there. False after a diagnostic. */
bool drift_bind(const struct connector_binding *binding, const struct read_options *options, struct decoder *decoder);
void drift_reset(struct drift *drift);
/* The schema's part of decoder_infer. */
bool drift_infer(const struct decoder *decoder, struct buffer *inferred, struct error *err);

static inline bool drift_takes_notes(const struct drift *drift) {
    return drift->sampling || drift->has_pending || drift->mode == EVOLUTION_ADD_NEW_COLUMNS ||
           drift->mode == EVOLUTION_FAIL_ON_NEW_COLUMNS;
}
/* `drift` may be NULL. */
static inline bool drift_may_change_schema(const struct drift *drift) {
    return drift && (drift->inferred || drift_takes_notes(drift));
}

struct notes drift_new_notes(const struct drift *drift, struct arena *arena);
/*
 * Any thread. Keeps the notes for decoder_infer if they change the schema. Returns whether the rows must be held back
 * until the batch runs again.
 */
bool drift_submit_notes(const struct record_set *job, const struct notes *notes);

/*
 * Sets the row's rescued data from `members`, begun by rescued_append_key, and `earlier`, which the record itself had
 * in that column. Either may be empty.
 */
void rescued_store(const struct record_set *job, uint32_t row, struct buffer *members, struct str earlier);
