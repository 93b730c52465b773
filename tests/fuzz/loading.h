/* What the targets of pipeline files share. */
#pragma once

#include "connectors/list.h"
#include "engine/description.h"
#include "engine/pipeline.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/scratch.h"

/* A file is either loaded, or refused with a message. */
static inline void load_pipeline(struct str text, struct arena *scratch) {
    write_scratch_file("p.yaml", text);
    struct diagnostics *diagnostics = diagnostics_new();
    struct pipeline *pipeline = pipeline_load("p.yaml", "state", &all_connectors, diagnostics);
    struct buffer shown = {.arena = scratch};
    diagnostics_render(diagnostics, &shown);
    ASSERT(pipeline || (diagnostics_error_count(diagnostics) && shown.length));
    if (pipeline) (void)pipeline_describe(pipeline, scratch);
    pipeline_free(pipeline);
    diagnostics_free(diagnostics);
}
