/*
 * What a case feeds its pipeline. No source reads its own system: it gets `rows` or `records`, or reads `files` in the
 * scratch folder, or has nothing. A table that the case does not mention is read as it is.
 */
#pragma once

#include "daemon/cli/cases/case.h"
#include "daemon/cli/stand_ins/replay_source.h"
#include "daemon/cli/trial.h"

struct case_inputs {
    struct trial trial;
    struct case_file *file;
    const struct node *pipeline; /* When it is written in the case. */
    const struct node *runs;     /* A list of mappings. */
    const struct node *schemas;

    struct feed **feeds;
    size_t feed_count;
    int64_t files_written;
};

/* Set the four above after trial_open; this sets the trial's stand-ins. */
void case_inputs_attach(struct case_inputs *inputs);
/* Hands over what one of `runs` gives. An ERR_CONFIG points into the case. */
bool case_inputs_give(struct case_inputs *inputs, const struct node *run, struct error *err);
/* The name of a source that has no schema and was never given anything to infer one from, or NULL. */
const char *case_inputs_without_schema(const struct case_inputs *inputs);
