#include "core/base/crash_point.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#ifdef WEIR_TEST_BUILD
void crash_point_reached(const char *name) {
    static atomic_long visits;
    const char *wanted = getenv("WEIR_CRASH_AT");
    if (!wanted) return;
    size_t length = strcspn(wanted, ":");
    if (strlen(name) != length || strncmp(wanted, name, length) != 0) return;
    long visit = wanted[length] ? strtol(wanted + length + 1, NULL, 10) : 1;
    if (atomic_fetch_add(&visits, 1) + 1 == visit) (void)raise(getenv("WEIR_CRASH_PAUSES") ? SIGSTOP : SIGKILL);
}
#endif
