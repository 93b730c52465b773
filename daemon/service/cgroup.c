#include "daemon/service/cgroup.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <stdlib.h>

#define MAX_CGROUP_FILE_BYTES 65536

static void append_file(const char *folder, const char *name, struct buffer *out) {
    AUTO_FREE char *path = mem_printf("%s/%s", folder, name);
    struct error ignored; /* A missing file means no limit. */
    (void)fs_read_file(path, MAX_CGROUP_FILE_BYTES, out, &ignored);
}

/* v2 keeps "quota period" in one file and v1 in two. No quota is "max" or -1. */
uint64_t cgroup_cpus(const char *folder) {
    AUTO_BUFFER struct buffer text = {0};
    append_file(folder, "cpu.max", &text);
    append_file(folder, "cpu.cfs_quota_us", &text);
    append_file(folder, "cpu.cfs_period_us", &text);
    char *rest;
    long long quota_us = strtoll(buffer_text(&text), &rest, 10), period_us = strtoll(rest, NULL, 10);
    return quota_us > 0 && period_us > 0 ? (uint64_t)((quota_us - 1) / period_us + 1) : CGROUP_UNLIMITED;
}

/* No limit is "max" in v2, and a number beyond any machine in v1. */
uint64_t cgroup_memory(const char *folder) {
    static const char *const names[] = {"memory.max", "memory.high", "memory.limit_in_bytes"};
    uint64_t limit = CGROUP_UNLIMITED;
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        AUTO_BUFFER struct buffer text = {0};
        append_file(folder, names[i], &text);
        long long bytes = strtoll(buffer_text(&text), NULL, 10);
        if (bytes > 0) limit = MIN(limit, (uint64_t)bytes);
    }
    return limit;
}

uint64_t cgroup_limit(const char *mount, const char *group, cgroup_reader *read) {
    AUTO_FREE char *folder = mem_printf("%s%s", mount, group);
    for (uint64_t limit = CGROUP_UNLIMITED;;) {
        limit = MIN(limit, read(folder));
        char *slash = strrchr(folder + strlen(mount), '/');
        if (!slash) return limit;
        *slash = '\0';
    }
}

uint64_t cgroup_own_limit(const char *controller, cgroup_reader *read) {
    AUTO_BUFFER struct buffer text = {0};
    append_file("/proc/self", "cgroup", &text);
    AUTO_FREE char *v1_mount = mem_printf("/sys/fs/cgroup/%s", controller);
    uint64_t limit = CGROUP_UNLIMITED;
    /* Each line is "id:controllers:group", with no controllers for v2. */
    for (char *rest = (char *)buffer_text(&text); rest;) {
        char *group = strsep(&rest, "\n");
        strsep(&group, ":");
        char *controllers = strsep(&group, ":");
        while (group && controllers) {
            const char *name = strsep(&controllers, ",");
            if (*name && strcmp(name, controller) != 0) continue;
            limit = MIN(limit, cgroup_limit(*name ? v1_mount : "/sys/fs/cgroup", group, read));
        }
    }
    return limit;
}
