#include "core/base/budget.h"

#include "core/base/memory.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>

struct budget {
    atomic_size_t limit, used, peak;
    struct budget *next_spare;
};

static struct budget shared = {.limit = (size_t)1 << 30};
static _Thread_local struct budget *current = &shared;

/* A budget is reused and never freed, because a block or an abandoned background call may outlive its pipeline. */
static pthread_mutex_t spares_lock = PTHREAD_MUTEX_INITIALIZER;
static struct budget *spares;

struct budget *budget_new(size_t limit) {
    pthread_mutex_lock(&spares_lock);
    struct budget **link = &spares;
    while (*link && budget_used(*link)) link = &(*link)->next_spare;
    struct budget *budget = *link;
    if (budget) *link = budget->next_spare;
    pthread_mutex_unlock(&spares_lock);
    if (!budget) budget = mem_or_abort(calloc(1, sizeof(*budget)));
    budget->peak = 0;
    budget_set_limit(budget, limit);
    return budget;
}

void budget_free(struct budget *budget) {
    if (!budget) return;
    pthread_mutex_lock(&spares_lock);
    budget->next_spare = spares;
    spares = budget;
    pthread_mutex_unlock(&spares_lock);
}

void budget_set_limit(struct budget *budget, size_t limit) { budget->limit = limit; }
size_t budget_limit(const struct budget *budget) { return budget->limit; }
size_t budget_used(const struct budget *budget) { return budget->used; }
size_t budget_peak(const struct budget *budget) { return budget->peak; }

void budget_charge(struct budget *budget, ptrdiff_t bytes) {
    size_t used = atomic_fetch_add_explicit(&budget->used, (size_t)bytes, memory_order_relaxed) + (size_t)bytes;
    size_t peak = atomic_load_explicit(&budget->peak, memory_order_relaxed);
    while (bytes > 0 && used > peak && !atomic_compare_exchange_weak(&budget->peak, &peak, used)) continue;
}

struct budget *budget_current(void) {
    return current;
}

struct budget *budget_enter(struct budget *budget) {
    struct budget *outer = current;
    current = budget;
    return outer;
}

void budget_leave(struct budget **outer) { current = *outer; }

size_t budget_share(size_t parts, size_t most) {
    return MIN(MAX(budget_limit(current), LEAST_WORKING_BYTES) / parts, most);
}

bool budget_is_short(void) { return budget_used(current) > budget_share(1, SIZE_MAX); }
