/*
 * A pipeline's memory_limit, and what it holds against that. Each thread has a current budget, to which memory.h
 * charges every allocation until it is freed. Pool jobs, background calls and new threads run under that of their
 * caller.
 *
 * A budget only counts. Whatever can do with less asks it how much to take, and whatever has to hold one large thing
 * asks it whether that fits. docs/memory.md says how the limit is shared out.
 */
#pragma once

#include "core/base/base.h"

struct budget;

struct budget *budget_new(size_t limit);
/* Blocks that are still charged to it may be freed later. */
void budget_free(struct budget *budget);
/* Any thread may call these four at any time. */
void budget_set_limit(struct budget *budget, size_t limit);
size_t budget_limit(const struct budget *budget);
size_t budget_used(const struct budget *budget);
size_t budget_peak(const struct budget *budget);
/* `bytes` is negative to give back. It is for memory.h, and for what a library holds on the pipeline's behalf. */
void budget_charge(struct budget *budget, ptrdiff_t bytes);

/* Never NULL: outside any pipeline it is one that all such threads share, with a limit of 1 GiB. */
struct budget *budget_current(void);
/* Makes `budget` the thread's current one until the end of the block. */
#define USE_BUDGET(chosen)                                                                                             \
    CLEANUP(budget_leave) __attribute__((unused)) struct budget *outer_budget = budget_enter(chosen)
struct budget *budget_enter(struct budget *budget);
void budget_leave(struct budget **outer);

/* The rest is about the current budget. */

/*
 * Buffers are sized as if the limit were at least this. A smaller limit makes state and tables spill sooner, and
 * changes nothing else.
 */
#define LEAST_WORKING_BYTES ((size_t)32 << 20)

/* The size for a buffer: one `parts`-th of the limit, and no more than `most`. */
size_t budget_share(size_t parts, size_t most);
/*
 * The most that one record, row or value may need: half the limit. It does not depend on what else is held, so the
 * same input has the same fate in every run.
 */
static inline size_t budget_largest_item(void) { return budget_share(2, SIZE_MAX); }
/* Whether more is held than the limit allows, so that what can be written out or dropped should be. */
bool budget_is_short(void);
