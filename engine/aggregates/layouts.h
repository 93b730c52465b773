/*
 * Migrates stored groups after an edit of `compute`. A layout is one set of accumulators. The checkpoint lists every
 * layout that the step has had, and each value names the one that it was written with. A value is converted to the
 * current layout when it is next used.
 */
#pragma once

#include "engine/aggregates/groups.h"
#include "engine/definition.h"
#include "engine/report.h"
#include "state/kv.h"

/* An entry of `compute`. */
struct computed {
    const char *name;
    struct pos pos;
    const char **calls; /* The `call` of each accumulator in it. */
    size_t call_count;
};

/* What layouts_save has yet to write; each is empty when it is stored already. */
struct unsaved_layout {
    struct str accumulators, entries;
    struct definitions texts; /* The calls and names that those records contain, for finding the secrets in them. */
};

/*
 * Lays out the current cells and reads the earlier layouts, into `arena`. It writes nothing. An entry of `compute` that
 * keeps its name but swaps one aggregate for another is refused with ERR_CONFIG, since its readers would take it for
 * the same column.
 */
bool layouts_load(struct groups *groups, const struct computed *entries, size_t entry_count, struct kv kv,
                  struct arena *arena, struct unsaved_layout *unsaved, struct error *err);
/* After layouts_load: refuses a change of type that would make open groups' results null. */
bool layouts_check_types(const struct groups *groups, struct kv kv, const struct unsaved_layout *unsaved,
                         struct pos pos, struct error *err);
/* Call it before the first commit that holds a value in the current layout. */
bool layouts_save(const struct groups *groups, struct kv kv, struct reporter *reporter, struct unsaved_layout *unsaved,
                  struct error *err);
