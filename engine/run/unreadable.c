/* A source or a table that can read nothing until somebody acts: a daemon says so and waits, and a finite run fails. */
#include "core/base/hash.h"
#include "engine/run/run.h"

bool unreadable_fail(const struct scan *scan, struct error *err) {
    error_set(err, ERR_FATAL, "%s", scan->run->offer.unreadable);
    return blame(&scan->op, err);
}

void unreadable_warn(struct run *run, struct scan *const *scans, size_t count) {
    uint64_t reasons = 0;
    for (size_t i = 0; i < count; i++)
        if (scans[i]->run->offer.unreadable)
            reasons = 31 * reasons + hash_bytes(str_of(scans[i]->run->offer.unreadable));
    if (run->options.available_now || reasons == run->unreadable_reasons) return;
    run->unreadable_reasons = reasons;
    for (size_t i = 0; i < count; i++) {
        struct error problem;
        if (scans[i]->run->offer.unreadable && !unreadable_fail(scans[i], &problem))
            report(run->options.reporter, REPORT_WARNING, "%s; waiting", problem.message);
    }
}
