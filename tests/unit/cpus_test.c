/* The default number of threads under a cgroup's quota. */
#include "core/os/fs.h"
#include "daemon/cli/cpus.h"
#include "tests/unit/unit.h"

#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

static const struct {
    const char *files[2][2]; /* A path under the mount, and its text. */
    unsigned want;
} groups[] = {
    {{{"a/cpu.max", "max 100000\n"}, {"cpu.max", "max 100000\n"}}, UINT_MAX},
    {{{"a/cpu.max", "150000 100000\n"}, {"cpu.max", "max 100000\n"}}, 2},
    {{{"a/cpu.max", "800000 100000\n"}, {"cpu.max", "300000 100000\n"}}, 3},
    {{{"a/cpu.cfs_quota_us", "5000\n"}, {"a/cpu.cfs_period_us", "100000\n"}}, 1},
    {{{"a/cpu.cfs_quota_us", "-1\n"}, {"a/cpu.cfs_period_us", "100000\n"}}, UINT_MAX},
};

START_TEST(takes_the_tightest_quota) {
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
    unsigned limit = cgroup_cpu_limit(mount, "/a/unmounted");
    ck_assert(!unlink(paths[0]) && !unlink(paths[1]) && !rmdir(folder) && !rmdir(mount));
    ck_assert_uint_eq(limit, groups[_i].want);
}
END_TEST

void add_tests(TCase *tests) { ADD_TABLE_TEST(tests, takes_the_tightest_quota, groups); }
