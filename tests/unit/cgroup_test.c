/* The processors and the memory that a cgroup and its ancestors allow. */
#include "core/os/fs.h"
#include "daemon/service/cgroup.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *files[2][2]; /* A path under the mount, and its text. */
    uint64_t want;
} groups[] = {
    {{{"a/cpu.max", "max 100000\n"}, {"cpu.max", "max 100000\n"}}, CGROUP_UNLIMITED},
    {{{"a/cpu.max", "150000 100000\n"}, {"cpu.max", "max 100000\n"}}, 2},
    {{{"a/cpu.max", "800000 100000\n"}, {"cpu.max", "300000 100000\n"}}, 3},
    {{{"a/cpu.cfs_quota_us", "5000\n"}, {"a/cpu.cfs_period_us", "100000\n"}}, 1},
    {{{"a/cpu.cfs_quota_us", "-1\n"}, {"a/cpu.cfs_period_us", "100000\n"}}, CGROUP_UNLIMITED},
    {{{"a/memory.max", "max\n"}, {"a/memory.high", "max\n"}}, CGROUP_UNLIMITED},
    {{{"a/memory.max", "8589934592\n"}, {"memory.max", "6442450944\n"}}, 6442450944},
    {{{"a/memory.max", "2000\n"}, {"a/memory.high", "1000\n"}}, 1000},
    {{{"a/memory.limit_in_bytes", "4096\n"}, {"memory.limit_in_bytes", "9223372036854771712\n"}}, 4096},
};

START_TEST(takes_the_tightest_limit) {
    char mount[] = "/tmp/weir-cgroup-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(mount));
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    const char *folder = arena_printf(arena, "%s/a", mount), *paths[2];
    ck_assert(fs_make_folders(folder, 0700, &err));
    for (size_t i = 0; i < 2; i++) {
        paths[i] = arena_printf(arena, "%s/%s", mount, groups[_i].files[i][0]);
        ck_assert(fs_replace(paths[i], str_of(groups[_i].files[i][1]), 0600, &err));
    }
    uint64_t limit = cgroup_limit(mount, "/a/unmounted", strstr(paths[0], "/cpu.") ? cgroup_cpus : cgroup_memory);
    ck_assert(!unlink(paths[0]) && !unlink(paths[1]) && !rmdir(folder) && !rmdir(mount));
    ck_assert_uint_eq(limit, groups[_i].want);
}
END_TEST

void add_tests(TCase *tests) { ADD_TABLE_TEST(tests, takes_the_tightest_limit, groups); }
