/* The limits that control groups, v1 or v2, put on this process. */
#pragma once

#include "core/base/base.h"

#define CGROUP_UNLIMITED UINT64_MAX

/* The limit that the files in one group's folder give, or CGROUP_UNLIMITED. */
typedef uint64_t cgroup_reader(const char *folder);
/* In processors, rounded up. */
uint64_t cgroup_cpus(const char *folder);
/* In bytes. It is the lower of where the kernel throttles and where it kills. */
uint64_t cgroup_memory(const char *folder);

/* The tightest limit of `group`, a path under `mount`, and of its ancestors. */
uint64_t cgroup_limit(const char *mount, const char *group, cgroup_reader *read);
/* The same for this process. `controller` is v1's name for it: "cpu" or "memory". */
uint64_t cgroup_own_limit(const char *controller, cgroup_reader *read);
