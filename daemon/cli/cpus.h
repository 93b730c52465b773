/* How many threads this process can keep busy. */
#pragma once

/* The processors that it may run on, or fewer under a cgroup's quota (a container's limit, systemd's CPUQuota=). */
unsigned usable_cpus(void);
