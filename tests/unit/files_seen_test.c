/* What a source still knows of a file that has been gone for longer than forget_after. */
#include "connectors/files/input.h"
#include "connectors/files/renames.h"
#include "connectors/files/seen_set.h"
#include "core/base/hash.h"
#include "state/checkpoint.h"
#include "tests/unit/scratch_files.h"

#include <fcntl.h>

#define READ_AT_S 1000000

static const struct {
    const char *text;
    int64_t modified_s;
    bool keeps_no_trace, is_known;
} returns[] = {
    {"1\n", READ_AT_S, false, true},
    {"2\n", READ_AT_S, false, false},
    {"1\n", READ_AT_S + 1, false, false},
    {"1\n", READ_AT_S, true, false},
};

START_TEST(knows_only_the_very_same_file_when_it_is_restored) {
    struct error err;
    scratch_enter();
    struct kv kv = {checkpoint_open_scratch(&err), "source/events"};
    struct folder folder = {
        .root = scratch, .keeps_no_trace = returns[_i].keeps_no_trace, .storage = storage_open_local(false, NULL)};
    struct seen_file seen = {{2, READ_AT_S * US_PER_SECOND * 1000 + 5, 1}, hash_bytes(STR("1\n")), .gone_us = 1};
    ck_assert(seen_put(kv, "a", seen, &err));

    struct seen_set seen_set = {0};
    bool wrote, done, found;
    seen_set_start(&seen_set, 0);
    ck_assert(seen_set_prune(&seen_set, kv, &folder, 7 * US_PER_DAY, &wrote, &done, &err));
    seen_set_free(&seen_set);
    ck_assert(seen_get(kv, "a", &seen, &found, &err) && !found);

    scratch_write("./a", returns[_i].text);
    const struct timespec times[] = {{returns[_i].modified_s}, {returns[_i].modified_s}};
    ck_assert_int_eq(utimensat(AT_FDCWD, "a", times, 0), 0);
    struct stamp stamp;
    AUTO_CLOSE int fd = input_open("a", &stamp);
    bool is_known;
    ck_assert(renames_follow(kv, &folder, "a", fd, stamp, &is_known, &err));
    folder_close(&folder);
    ck_assert_int_eq(is_known, returns[_i].is_known);
    ck_assert(seen_get(kv, "a", &seen, &found, &err) && found == is_known);
    checkpoint_close(kv.checkpoint);
}
END_TEST

void add_tests(TCase *tests) { ADD_TABLE_TEST(tests, knows_only_the_very_same_file_when_it_is_restored, returns); }
