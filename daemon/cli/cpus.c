#include "daemon/cli/cpus.h"

#include "daemon/service/cgroup.h"

#include <sched.h>
#include <unistd.h>

unsigned usable_cpus(void) {
    cpu_set_t allowed;
    long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    return (unsigned)MIN((uint64_t)MAX(count, 1), cgroup_own_limit("cpu", cgroup_cpus));
}
