/* What the model test cannot see: costs, memory, file size, damage, stops and crashes. */
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "state/database.h"
#include "state/shard.h"
#include "tests/unit/state_fixture.h"

#include <sys/wait.h>

static struct checkpoint *checkpoint;
static struct keyed_state *state;

static void open_state(void) {
    checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    state = keyed_state_open(checkpoint, "step", NULL, &err);
    REQUIRE(state);
}

static void close_state(void) {
    keyed_state_close(state);
    checkpoint_close(checkpoint);
}

/* Upserts keys from `first` up to `end`, checks the values that were there, and returns how many were new, or -1. */
static int64_t put(int64_t first, int64_t end, int64_t expiry_us) {
    int64_t new_keys = 0;
    for (int64_t number = first; number < end; number++) {
        struct str bytes = {(const char *)&number, sizeof number};
        struct state_key key = {bytes, hash_bytes(bytes), expiry_us};
        struct state_shard *shard = keyed_state_shard(state, state_shard_of(key.hash, keyed_state_shard_count(state)));
        struct state_entry *entry;
        bool created;
        if (!state_upsert(shard, &key, 1, sizeof key.hash, &entry, &created, &err)) return -1;
        if (created) memcpy(entry->value, &key.hash, sizeof key.hash);
        REQUIRE(memcmp(entry->value, &key.hash, sizeof key.hash) == 0);
        new_keys += created;
    }
    return new_keys;
}

static void commit(int64_t bound_us) {
    REQUIRE(keyed_state_save(state, bound_us, INT64_MIN, &err));
    commit_batch(checkpoint);
}

static void spill(void) { REQUIRE(keyed_state_spill(state, &err)); }

static int64_t count_scanned(enum scan_kind kind, int64_t bound_us) {
    int64_t total = 0;
    keyed_state_scan(state, FAMILY_KEYS, kind, bound_us);
    for (unsigned shard = 0; shard < keyed_state_shard_count(state); shard++) {
        struct state_entry *entries[100];
        for (size_t count; state_is_scanning(keyed_state_shard(state, shard)); total += (int64_t)count) {
            count = COUNT_OF(entries);
            if (!state_scan_next(keyed_state_shard(state, shard), entries, &count, &err)) return -1;
        }
    }
    return total;
}

static int64_t blocks_searched(void) {
    int64_t blocks = 0;
    for (unsigned shard = 0; shard < keyed_state_shard_count(state); shard++)
        blocks += keyed_state_shard(state, shard)->context.blocks_read;
    return blocks;
}

/* Pages that SQLite read from, or wrote to, the files since the last call. */
static int pages_moved(int counter) {
    int pages, highest;
    REQUIRE(sqlite3_db_status(checkpoint->db, counter, &pages, &highest, true) == SQLITE_OK);
    return pages;
}

START_TEST(a_save_writes_what_changed) {
    open_state();
    put(0, 100000, EXPIRES_NEVER);
    commit(0);
    ck_assert_int_gt(pages_moved(SQLITE_DBSTATUS_CACHE_WRITE), 100);
    ck_assert_int_eq(put(0, 100100, EXPIRES_NEVER), 100);
    commit(1);
    ck_assert_int_lt(pages_moved(SQLITE_DBSTATUS_CACHE_WRITE), 10);
    close_state();
}
END_TEST

START_TEST(a_due_scan_reads_only_blocks_with_due_entries) {
    open_state();
    put(0, 200000, 1000);
    put(-300, 0, 10);
    put(-302, -300, 30);
    commit(0);
    spill();
    ck_assert_int_eq(count_scanned(SCAN_DUE, 10), 300);
    commit(10);
    ck_assert_int_eq(count_scanned(SCAN_DUE, 20), 0);
    REQUIRE(checkpoint_shrink(checkpoint, &err));
    pages_moved(SQLITE_DBSTATUS_CACHE_MISS);
    ck_assert_int_eq(count_scanned(SCAN_DUE, 30), 2);
    ck_assert_int_lt(pages_moved(SQLITE_DBSTATUS_CACHE_MISS), 10);
    close_state();
}
END_TEST

static const struct {
    size_t limit;
    int64_t most_blocks;
} filter_limits[] = {{64 << 20, 50}, {200 << 10, 2500}};

START_TEST(a_spill_leaves_room_and_filters_spare_reads) {
    open_state();
    size_t limit = filter_limits[_i].limit;
    keyed_state_set_limit(state, limit, limit / 8 * 5);
    put(0, 100000, EXPIRES_NEVER);
    size_t full = keyed_state_memory(state);
    ck_assert_uint_gt(full, (size_t)100000 * 16);
    spill();
    ck_assert_int_eq(put(100000, 110000, EXPIRES_NEVER), 10000);
    ck_assert_int_lt(blocks_searched(), filter_limits[_i].most_blocks);
    ck_assert_int_eq(put(0, 2000, EXPIRES_NEVER), 0);
    spill();
    ck_assert_uint_lt(keyed_state_memory(state), MIN(full / 20, limit / 4 * 3));
    close_state();
}
END_TEST

START_TEST(state_that_fits_returns_to_memory) {
    open_state();
    put(0, 20000, EXPIRES_NEVER);
    commit(0);
    close_state();
    open_state();
    ck_assert_int_eq(put(0, 20000, 0), 0);
    ck_assert_int_eq(blocks_searched(), 0);
    spill();
    ck_assert_int_eq(put(0, 20000, 0), 0);
    ck_assert_int_lt(blocks_searched(), 1000);
    close_state();
}
END_TEST

/* One long-lived key in each batch keeps runs from expiring whole. _i says whether to spill. */
START_TEST(stays_flat_under_a_moving_bound) {
    open_state();
    keyed_state_set_limit(state, _i ? 100 << 10 : 64 << 20, 64 << 10);
    int64_t most_stored[2] = {0};
    size_t most_memory[2] = {0};
    for (int64_t batch = 0; batch < 160; batch++) {
        put(batch * 500, batch * 500 + 499, batch + 10);
        put(batch * 500 + 499, batch * 500 + 500, EXPIRES_NEVER);
        if (_i) spill();
        commit(batch);
        most_stored[batch / 80] = MAX(most_stored[batch / 80], keyed_state_size(state).stored_bytes);
        most_memory[batch / 80] = MAX(most_memory[batch / 80], keyed_state_memory(state));
        REQUIRE(keyed_state_shard(state, 0)->run_count < 20);
    }
    ck_assert_int_lt(most_stored[1], most_stored[0] * 3 / 2);
    ck_assert_uint_lt(most_memory[1], most_memory[0] * 3 / 2);
    commit(1000);
    ck_assert_int_eq(count_scanned(SCAN_ALL, 0), 160);
    ck_assert_int_lt(keyed_state_size(state).stored_bytes, most_stored[0] / 10);
    close_state();
}
END_TEST

START_TEST(dropping_one_step_keeps_the_others) {
    open_state();
    put(0, 1000, EXPIRES_NEVER);
    commit(0);
    keyed_state_close(state);
    state = keyed_state_open(checkpoint, "step2", NULL, &err);
    ck_assert_int_eq(put(0, 1, EXPIRES_NEVER), 1);
    REQUIRE(keyed_state_drop(checkpoint, "step", &err));
    commit(0);
    close_state();
    ck_assert_int_eq(run_sql("SELECT count(*) FROM blobs"), 1);
    open_state();
    ck_assert_int_eq(keyed_state_size(state).keys, 0);
    close_state();
}
END_TEST

START_TEST(a_stopped_save_cannot_be_committed) {
    struct cancel stopping = {0};
    open_state();
    checkpoint_watch_stop(checkpoint, &stopping);
    put(0, 100, EXPIRES_NEVER);
    commit(0);
    put(100, 1000, EXPIRES_NEVER);
    cancel_set(&stopping);
    REQUIRE(!keyed_state_save(state, 0, INT64_MIN, &err) && err.kind == ERR_CANCELLED &&
            !checkpoint_flush(checkpoint, &err));
    close_state();
    open_state();
    ck_assert_int_eq(count_scanned(SCAN_ALL, 0), 100);
    close_state();
}
END_TEST

static const char *const crash_points[] = {"state_segment_written:20", "state_spilled:20", "state_merging:3",
                                           "state_runs_deleted"};

START_TEST(a_crash_leaves_the_last_commit) {
    open_state();
    put(0, 100, EXPIRES_NEVER);
    commit(0);
    close_state();
    pid_t child = fork();
    if (child == 0) {
        setenv("WEIR_CRASH_AT", crash_points[_i], 1);
        open_state();
        put(100, 1000, EXPIRES_NEVER);
        REQUIRE(keyed_state_save(state, 0, INT64_MIN, &err));
        for (int64_t first = 1000; first < 6000; first += 1000) {
            put(first, first + 1000, EXPIRES_NEVER);
            spill();
        }
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status != 0);
    open_state();
    ck_assert_int_eq(put(0, 6000, EXPIRES_NEVER), 5900);
    close_state();
}
END_TEST

static const char *const losses[] = {
    "DELETE FROM blobs WHERE id = 3",
    "UPDATE blobs SET bytes = substr(bytes, 1, 50) WHERE id = 3",
    "DELETE FROM kv WHERE key = (SELECT min(key) FROM kv WHERE space = 'weir/keyed/step')",
};

START_TEST(notices_lost_state) {
    open_state();
    put(0, 1000, EXPIRES_NEVER);
    commit(0);
    close_state();
    run_sql(losses[_i]);
    checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    REQUIRE(!keyed_state_open(checkpoint, "step", NULL, &err));
    assert_error(ERR_FATAL, "checkpoint state/p.db is damaged (a part of the state is missing)");
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(a_flipped_bit_is_an_error_or_harmless) {
    open_state();
    put(0, 2000, 50);
    commit(0);
    close_state();
    AUTO_BUFFER struct buffer file = read_whole(PATH);
    int errors = 0;
    for (uint64_t round = 0; round < 200; round++) {
        size_t bit = hash_bytes((struct str){(const char *)&round, sizeof round}) % (file.length * 8);
        file.data[bit / 8] = (char)(file.data[bit / 8] ^ 1 << bit % 8);
        write_whole(PATH, buffer_str(&file));
        checkpoint = checkpoint_open(PATH, "p", CHECKPOINT_WRITE, &err);
        state = checkpoint ? keyed_state_open(checkpoint, "step", NULL, &err) : NULL;
        REQUIRE(state ? put(0, 2000, 0) == 0 && count_scanned(SCAN_DUE, 50) == 2000 : err.kind == ERR_FATAL);
        errors += !state;
        close_state();
        AUTO_BUFFER struct buffer after = read_whole(PATH);
        REQUIRE(str_equal(buffer_str(&after), buffer_str(&file)));
        file.data[bit / 8] = (char)(file.data[bit / 8] ^ 1 << bit % 8);
    }
    ck_assert_int_gt(errors, 40);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
    tcase_add_test(tests, a_save_writes_what_changed);
    tcase_add_test(tests, a_due_scan_reads_only_blocks_with_due_entries);
    ADD_TABLE_TEST(tests, a_spill_leaves_room_and_filters_spare_reads, filter_limits);
    tcase_add_test(tests, state_that_fits_returns_to_memory);
    tcase_add_loop_test(tests, stays_flat_under_a_moving_bound, 0, 2);
    tcase_add_test(tests, dropping_one_step_keeps_the_others);
    tcase_add_test(tests, a_stopped_save_cannot_be_committed);
    ADD_TABLE_TEST(tests, a_crash_leaves_the_last_commit, crash_points);
    ADD_TABLE_TEST(tests, notices_lost_state, losses);
    tcase_add_test(tests, a_flipped_bit_is_an_error_or_harmless);
}
