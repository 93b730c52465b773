/* How many threads this process can keep busy. */
#pragma once

/* The processors that it may run on, or fewer under a cgroup's quota (a container's limit, systemd's CPUQuota=). */
unsigned usable_cpus(void);

/* The tightest quota from `group` ("/system.slice/weir.service") up to `mount`, rounded up; UINT_MAX without one. */
unsigned cgroup_cpu_limit(const char *mount, const char *group);
