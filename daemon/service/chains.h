/*
 * Tells each pipeline of a daemon whether those whose output it reads are behind, so that its watermark can wait for
 * them. A member outlives its pipeline's versions and runs: a writer that is paused in a backlog is still behind.
 */
#pragma once

#include "engine/pipeline.h"

struct chain_member;

/* A new member counts as behind until its pipeline reports otherwise. All calls are the main thread's. */
struct chain_member *chain_member_new(void);
/* For the run_options of its pipeline. */
struct chain *chain_of(struct chain_member *member);
/* Other members point to it, so first call chains_link without it, unless no pipeline runs any more. */
void chain_member_free(struct chain_member *member);

/* Finds the links anew, except those in a cycle. A NULL pipeline has none. Nothing is kept of the pipelines. */
void chains_link(struct chain_member *const *members, const struct pipeline *const *pipelines, size_t count);
