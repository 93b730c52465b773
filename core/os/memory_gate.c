#include "core/os/memory_gate.h"

#include "core/base/budget.h"
#include "core/os/mutex.h"

static bool is_open(const struct memory_gate *gate, size_t bytes) {
    size_t held = 0;
    const struct gate_pass *pass;
    LIST_FOREACH(pass, &gate->passes, link) held += pass->budget == budget_current() ? pass->bytes : 0;
    return !held || held + bytes <= budget_share(8, SIZE_MAX);
}

bool gate_enter(struct memory_gate *gate, size_t bytes, const struct cancel *cancel, struct gate_pass *pass,
                struct error *err) {
    HOLD_MUTEX(&gate->lock);
    while (!is_open(gate, bytes))
        if (!wait_condition(cancel, &gate->opened, &gate->lock, WAIT_FOREVER)) return error_cancelled(err);
    *pass = (struct gate_pass){gate, budget_current(), bytes};
    LIST_INSERT_HEAD(&gate->passes, pass, link);
    return true;
}

void gate_leave(struct gate_pass *pass) {
    if (!pass->gate) return;
    HOLD_MUTEX(&pass->gate->lock);
    LIST_REMOVE(pass, link);
    pthread_cond_broadcast(&pass->gate->opened);
}
