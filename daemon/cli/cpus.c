#include "daemon/cli/cpus.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <limits.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#define MAX_CGROUP_FILE_BYTES 65536

static void append_file(const char *folder, const char *name, struct buffer *out) {
    AUTO_FREE char *path = mem_printf("%s/%s", folder, name);
    struct error ignored; /* A missing file means no limit. */
    (void)fs_read_file(path, MAX_CGROUP_FILE_BYTES, out, &ignored);
}

/* cgroup v2 keeps "quota period" in one file and v1 in two. No quota is "max" or -1. */
static unsigned limit_of(const char *folder) {
    AUTO_BUFFER struct buffer text = {0};
    append_file(folder, "cpu.max", &text);
    append_file(folder, "cpu.cfs_quota_us", &text);
    append_file(folder, "cpu.cfs_period_us", &text);
    char *rest;
    long long quota_us = strtoll(buffer_text(&text), &rest, 10), period_us = strtoll(rest, NULL, 10);
    if (quota_us <= 0 || period_us <= 0) return UINT_MAX;
    return (unsigned)MIN((quota_us - 1) / period_us + 1, UINT_MAX);
}

unsigned cgroup_cpu_limit(const char *mount, const char *group) {
    AUTO_FREE char *folder = mem_printf("%s%s", mount, group);
    unsigned limit = UINT_MAX;
    for (;;) {
        unsigned here = limit_of(folder);
        limit = MIN(limit, here);
        char *slash = strrchr(folder + strlen(mount), '/');
        if (!slash) return limit;
        *slash = '\0';
    }
}

static unsigned own_cgroup_limit(void) {
    AUTO_BUFFER struct buffer text = {0};
    append_file("/proc/self", "cgroup", &text);
    unsigned limit = UINT_MAX;
    /* Each line is "id:controllers:group", with no controllers for v2. */
    for (char *rest = (char *)buffer_text(&text); rest;) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        while (group && controllers) {
            const char *controller = strsep(&controllers, ",");
            if (*controller && strcmp(controller, "cpu") != 0) continue;
            unsigned here = cgroup_cpu_limit(*controller ? "/sys/fs/cgroup/cpu" : "/sys/fs/cgroup", group);
            limit = MIN(limit, here);
        }
    }
    return limit;
}

unsigned usable_cpus(void) {
    cpu_set_t allowed;
    long count =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : sysconf(_SC_NPROCESSORS_ONLN);
    unsigned limit = own_cgroup_limit();
    return MIN((unsigned)MAX(count, 1), limit);
}
