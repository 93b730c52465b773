#include "core/base/memory.h"
#include "core/os/pool.h"
#include "state/kv.h"
#include "state/wal.h"
#include "tests/unit/state_fixture.h"

#include <sys/wait.h>

static struct kv space(struct checkpoint *checkpoint) { return (struct kv){checkpoint, "source/clicks"}; }

static int64_t position(struct checkpoint *checkpoint) {
    int64_t value = -1;
    REQUIRE(kv_get_i64(space(checkpoint), "position", &value, &err));
    return value;
}

static void commit_position(struct checkpoint *checkpoint, int64_t value) {
    REQUIRE(kv_put_i64(space(checkpoint), "position", value, &err));
    commit_batch(checkpoint);
}

static void make_checkpoint(void) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    commit_position(checkpoint, 7);
    checkpoint_close(checkpoint);
}

START_TEST(keeps_what_was_committed_and_nothing_else) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    AUTO_FREE char *id = mem_strdup(checkpoint_id(checkpoint));
    ck_assert_uint_eq(strspn(id, "0123456789abcdef"), 32);
    ck_assert_int_eq(checkpoint_last_batch(checkpoint).id, -1);
    struct batch_record batch = {0, UINT64_MAX, 1, 2, 3, 4, 5, 6, INT64_MIN};
    REQUIRE(kv_put_i64(space(checkpoint), "position", 1, &err) && checkpoint_commit(checkpoint, &batch, &err));
    REQUIRE(kv_put_i64(space(checkpoint), "position", 2, &err) && checkpoint_flush(checkpoint, &err));
    REQUIRE(kv_put_i64(space(checkpoint), "position", 3, &err) && checkpoint_shrink(checkpoint, &err));
    ck_assert_int_eq(position(checkpoint), 3);
    checkpoint_close(checkpoint);

    checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    struct batch_record last = checkpoint_last_batch(checkpoint);
    ck_assert(memcmp(&last, &batch, sizeof batch) == 0);
    ck_assert_str_eq(checkpoint_id(checkpoint), id);
    ck_assert_int_eq(position(checkpoint), 2);
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(logs_the_last_hundred_batches) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    for (int i = 0; i < 103; i++) commit_batch(checkpoint);
    struct batch_record records[200];
    size_t count = COUNT_OF(records);
    REQUIRE(checkpoint_recent_batches(checkpoint, records, &count, &err));
    ck_assert_uint_eq(count, 100);
    ck_assert_int_eq(records[0].id, 102);
    ck_assert_int_eq(records[99].id, 3);
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(is_private_and_durable) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    commit_batch(checkpoint);
    int64_t synchronous;
    REQUIRE(database_query_i64(checkpoint, "PRAGMA synchronous", &synchronous, &err));
    ck_assert_int_eq(synchronous, 2);
    checkpoint_close(checkpoint);
    const char *paths[] = {"state", PATH, PATH "-wal", PATH "-shm", PATH ".lock"};
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        struct stat status;
        REQUIRE(stat(paths[i], &status) == 0);
        ck_assert_uint_eq(status.st_mode & 077, 0);
    }
}
END_TEST

START_TEST(admits_one_writer) {
    struct checkpoint *first = open_checkpoint(CHECKPOINT_WRITE);
    AUTO_FREE char *words = mem_printf("is in use by process %ld; stop that process", (long)getpid());
    REQUIRE(symlink(PATH, "link.db") == 0);
    REQUIRE(!checkpoint_open(PATH, "p", CHECKPOINT_WRITE, &err));
    assert_error(ERR_FATAL, words);
    REQUIRE(!checkpoint_open("link.db", "p", CHECKPOINT_WRITE, &err));
    assert_error(ERR_FATAL, words);
    checkpoint_close(first);
    checkpoint_close(open_checkpoint(CHECKPOINT_WRITE));
}
END_TEST

START_TEST(gives_a_reader_one_snapshot) {
    REQUIRE(!checkpoint_open(PATH, NULL, CHECKPOINT_READ, &err) && !fs_exists("state"));
    assert_error(ERR_FATAL, "cannot open checkpoint state/p.db: ");
    struct checkpoint *writer = open_checkpoint(CHECKPOINT_WRITE);
    commit_position(writer, 1);
    struct checkpoint *reader = checkpoint_open(PATH, NULL, CHECKPOINT_READ, &err);
    REQUIRE(reader);
    commit_position(writer, 2);
    REQUIRE(checkpoint_shrink(writer, &err) && checkpoint_shrink(reader, &err));
    ck_assert_str_eq(checkpoint_pipeline(reader), "p");
    ck_assert_int_eq(position(reader), 1);
    REQUIRE(!kv_clear(space(reader), &err));
    assert_error(ERR_FATAL, "is open for reading only");
    checkpoint_close(reader);
    checkpoint_close(writer);
}
END_TEST

static void write_text(void) { write_whole(PATH, STR("these are somebody's notes\n")); }
static void cut_to_nothing(void) { REQUIRE(truncate(PATH, 0) == 0); }
static void cut_in_header(void) { REQUIRE(truncate(PATH, 40) == 0); }
static void cut_in_half(void) { REQUIRE(truncate(PATH, file_size(PATH) / 2) == 0); }
static void cut_last_byte(void) { REQUIRE(truncate(PATH, file_size(PATH) - 1) == 0); }

static const struct {
    void (*spoil)(void);
    const char *sql, *words;
} refusals[] = {
    {write_text, NULL, "state/p.db is not a weir checkpoint (it is not an SQLite file); move it away"},
    {cut_to_nothing, NULL, "checkpoint state/p.db is damaged (the file is empty); restore it from a backup"},
    {cut_in_header, NULL, "is damaged (the file is cut short)"},
    {cut_in_half, NULL, "is damaged ("},
    {cut_last_byte, NULL, "is damaged (the file is cut short)"},
    {NULL, "PRAGMA application_id = 0", "is not a weir checkpoint (it is another program's database)"},
    {NULL, "PRAGMA user_version = 99", "was written by a newer weir (format 99; this one reads up to 2); upgrade weir"},
    {NULL, "PRAGMA user_version = 0", "is damaged (it has no format version)"},
    {NULL, "DROP TABLE blobs", "is damaged (a table is missing)"},
    {NULL, "ALTER TABLE kv DROP COLUMN checksum", "is damaged (no such column: checksum)"},
    {NULL, "DELETE FROM kv", "is damaged (its identity is missing)"},
    {NULL, "UPDATE kv SET value = x'71' WHERE value = x'70'", "is damaged (a record fails its checksum)"},
    {NULL, "UPDATE batches SET rows_in = 1", "is damaged (a batch record fails its checksum)"},
};

static void assert_refused(const char *pipeline, enum error_kind kind, const char *words) {
    AUTO_BUFFER struct buffer before = read_whole(PATH);
    REQUIRE(!checkpoint_open(PATH, pipeline, CHECKPOINT_WRITE, &err));
    assert_error(kind, words);
    AUTO_BUFFER struct buffer after = read_whole(PATH);
    ck_assert(str_equal(buffer_str(&before), buffer_str(&after)));
}

START_TEST(refuses_a_bad_file_and_leaves_it_alone) {
    make_checkpoint();
    if (refusals[_i].spoil) refusals[_i].spoil();
    if (refusals[_i].sql) run_sql(refusals[_i].sql);
    assert_refused("p", ERR_FATAL, refusals[_i].words);
    REQUIRE(rename(PATH, "aside") == 0);
    struct checkpoint *fresh = open_checkpoint(CHECKPOINT_WRITE);
    ck_assert_int_eq(position(fresh), -1);
    checkpoint_close(fresh);
}
END_TEST

START_TEST(refuses_a_folder) {
    REQUIRE(fs_make_folders(PATH, 0700, &err) && !checkpoint_open(PATH, "p", CHECKPOINT_WRITE, &err));
    assert_error(ERR_FATAL, "is a folder, not a file");
}
END_TEST

static void crash_while_committing(const char *point) {
    pid_t child = fork();
    if (child == 0) {
        setenv("WEIR_CRASH_AT", point, 1);
        make_checkpoint();
        _exit(0);
    }
    int status;
    REQUIRE(waitpid(child, &status, 0) == child && status != 0);
}

static const struct {
    const char *point;
    int64_t position;
} crashes[] = {{"checkpoint_drafted", -1}, {"checkpoint_before_commit", -1}, {"checkpoint_after_commit", 7}};

START_TEST(recovers_from_a_crash) {
    crash_while_committing(crashes[_i].point);
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    ck_assert_int_eq(position(checkpoint), crashes[_i].position);
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(refuses_another_pipeline_without_replaying_its_log) {
    crash_while_committing("checkpoint_after_commit");
    int64_t log_size = file_size(PATH "-wal");
    assert_refused("q", ERR_CONFIG, "belongs to pipeline 'p', not 'q'; give this pipeline a checkpoint of its own");
    ck_assert_int_gt(log_size, 0);
    ck_assert_int_eq(file_size(PATH "-wal"), log_size);
}
END_TEST

START_TEST(ignores_the_log_of_a_deleted_checkpoint) {
    crash_while_committing("checkpoint_after_commit");
    REQUIRE(unlink(PATH) == 0);
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    ck_assert_int_eq(position(checkpoint), -1);
    checkpoint_close(checkpoint);
}
END_TEST

static bool put_megabytes(struct checkpoint *checkpoint, size_t megabytes) {
    AUTO_FREE char *zeros = mem_zalloc(megabytes << 20);
    return kv_put(space(checkpoint), STR("big"), (struct str){zeros, megabytes << 20}, &err);
}

START_TEST(commits_nothing_after_the_disk_was_full) {
    make_checkpoint();
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    REQUIRE(database_run(checkpoint, "PRAGMA max_page_count = 10", &err));
    REQUIRE(kv_put_i64(space(checkpoint), "position", 8, &err) && !put_megabytes(checkpoint, 1));
    REQUIRE(!kv_put_i64(space(checkpoint), "position", 9, &err) && !checkpoint_flush(checkpoint, &err));
    assert_error(ERR_TRANSIENT, "the disk is full");
    checkpoint_close(checkpoint);
    checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    ck_assert_int_eq(position(checkpoint), 7);
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(checkpoints_a_long_wal_meanwhile_or_with_the_next_batch) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    REQUIRE(put_megabytes(checkpoint, 8));
    commit_batch(checkpoint);
    ck_assert_int_lt(file_size(PATH), 1 << 20);
    bool writes_first = _i;
    if (writes_first) REQUIRE(kv_put_i64(space(checkpoint), "position", 1, &err));
    checkpoint_wal_in_background(checkpoint);
    checkpoint_join_background(checkpoint);
    ck_assert_int_eq(file_size(PATH) > 8 << 20, !writes_first);
    ck_assert_int_eq(run_sql("SELECT count(*) FROM kv WHERE key = CAST('position' AS BLOB)"), 0);
    commit_position(checkpoint, 2);
    ck_assert_int_gt(file_size(PATH), 8 << 20);
    checkpoint_close(checkpoint);
}
END_TEST

static void commit_slowly(void *checkpoint) {
    usleep(20000);
    commit_batch(checkpoint);
}

static void give_up(void *checkpoint) {
    struct error cause;
    error_set(&cause, ERR_TRANSIENT, "the output is not on the disk");
    checkpoint_abandon(checkpoint, &cause);
}

START_TEST(a_background_job_alone_decides_what_commits) {
    make_checkpoint();
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    bool commits = _i;
    REQUIRE(kv_put_i64(space(checkpoint), "position", 8, &err));
    ck_assert(checkpoint_start_background(checkpoint, commits ? commit_slowly : give_up, checkpoint));
    struct error own;
    ck_assert(commits ? kv_put_i64(space(checkpoint), "position", 9, &own) : !checkpoint_flush(checkpoint, &own));
    checkpoint_close(checkpoint);
    checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    ck_assert_int_eq(position(checkpoint), commits ? 8 : 7);
    checkpoint_close(checkpoint);
}
END_TEST

static pthread_barrier_t readers_started, both_computing;

static void meet(void *context, size_t index) {
    (void)context, (void)index;
    pthread_barrier_wait(&both_computing);
}

static void compute_on_a_worker(void *pool) {
    pthread_barrier_wait(&readers_started);
    pool_for(pool, 2, meet, NULL);
}

static void read_position(void *checkpoint, size_t index) {
    (void)index;
    int64_t value = 0;
    pthread_barrier_wait(&readers_started);
    ck_assert(kv_get_i64(space(checkpoint), "position", &value, &(struct error){0}) && value == 7);
}

/* The pool's only worker waits for the lock, which is released only after other work has had a worker. */
START_TEST(waiting_for_a_background_commit_frees_the_core) {
    make_checkpoint();
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    struct pool *pool = pool_new(2);
    pthread_barrier_init(&readers_started, NULL, 3);
    pthread_barrier_init(&both_computing, NULL, 2);
    ck_assert(checkpoint_start_background(checkpoint, compute_on_a_worker, pool));
    pool_for(pool, 2, read_position, checkpoint);
    checkpoint_join_background(checkpoint);
    ck_assert(checkpoint_background_is_done(checkpoint));
    pool_free(pool);
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(shrinks_when_busy_and_fully_at_rest) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    REQUIRE(put_megabytes(checkpoint, 8));
    commit_batch(checkpoint);
    commit_batch(checkpoint);
    ck_assert_int_gt(file_size(PATH), 8 << 20);
    REQUIRE(kv_clear(space(checkpoint), &err));
    for (int i = 0; i < 300; i++) commit_position(checkpoint, i);
    ck_assert_int_lt(file_size(PATH), 2 << 20);
    REQUIRE(checkpoint_shrink(checkpoint, &err));
    ck_assert_int_lt(file_size(PATH) + file_size(PATH "-wal"), 256 << 10);
    checkpoint_close(checkpoint);
}
END_TEST

static bool list_row(void *context, struct str key, struct str value, struct error *error) {
    (void)error;
    buffer_printf(context, "%.*s=%.*s ", STR_ARGS(key), STR_ARGS(value));
    return true;
}

static void assert_rows(struct kv kv, struct str prefix, const char *want) {
    AUTO_BUFFER struct buffer rows = {0};
    REQUIRE(kv_scan(kv, prefix, list_row, &rows, &err));
    ck_assert_str_eq(buffer_text(&rows), want);
}

START_TEST(kv_keeps_spaces_apart_and_keys_in_order) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    struct kv a = {checkpoint, "a"}, ab = {checkpoint, "ab"};
    const char *keys[] = {"b\xff", "c", "", "b", "ba", "a"};
    for (size_t i = 0; i < COUNT_OF(keys); i++) REQUIRE(kv_put(a, str_of(keys[i]), STR("1"), &err));
    REQUIRE(kv_put(ab, STR("z"), (struct str){0}, &err) && kv_put(a, STR("b"), STR("2"), &err));
    REQUIRE(kv_delete(a, STR("a"), &err));
    assert_rows(a, (struct str){0}, "=1 b=2 ba=1 b\xff=1 c=1 ");
    assert_rows(a, STR("b"), "b=2 ba=1 b\xff=1 ");
    bool found;
    REQUIRE(kv_get(a, STR("z"), NULL, &found, &err) && !found && kv_clear(a, &err));
    assert_rows(a, STR(""), "");
    assert_rows(ab, STR(""), "z= ");
    checkpoint_close(checkpoint);
}
END_TEST

START_TEST(kv_notices_a_flipped_bit_in_a_key_or_value) {
    struct checkpoint *checkpoint = open_checkpoint(CHECKPOINT_WRITE);
    for (const char *letter = "abcdefghijklmnopqrstuvwxyz"; *letter; letter++)
        REQUIRE(kv_put(space(checkpoint), (struct str){letter, 1}, *letter == 'm' ? STR("VALUE") : STR(""), &err));
    commit_batch(checkpoint);
    checkpoint_close(checkpoint);
    AUTO_BUFFER struct buffer file = read_whole(PATH);
    struct str row = STR("source/clicksmVALUE");
    char *bytes = memmem(file.data, file.length, row.data, row.length);
    REQUIRE(bytes);
    for (size_t i = 0; i < row.length; i++) {
        bytes[i] = (char)(bytes[i] ^ (1 << (i % 8)));
        write_whole(PATH, buffer_str(&file));
        bytes[i] = row.data[i];
        checkpoint = checkpoint_open(PATH, "p", CHECKPOINT_WRITE, &err);
        bool found;
        REQUIRE(!checkpoint || !kv_get(space(checkpoint), STR("m"), NULL, &found, &err));
        assert_error(ERR_FATAL, "is damaged");
        checkpoint_close(checkpoint);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, enter_scratch_folder, remove_scratch_folder);
    tcase_add_test(tests, keeps_what_was_committed_and_nothing_else);
    tcase_add_test(tests, logs_the_last_hundred_batches);
    tcase_add_test(tests, is_private_and_durable);
    tcase_add_test(tests, admits_one_writer);
    tcase_add_test(tests, gives_a_reader_one_snapshot);
    ADD_TABLE_TEST(tests, refuses_a_bad_file_and_leaves_it_alone, refusals);
    tcase_add_test(tests, refuses_a_folder);
    tcase_add_test(tests, waiting_for_a_background_commit_frees_the_core);
    ADD_TABLE_TEST(tests, recovers_from_a_crash, crashes);
    tcase_add_test(tests, refuses_another_pipeline_without_replaying_its_log);
    tcase_add_test(tests, ignores_the_log_of_a_deleted_checkpoint);
    tcase_add_test(tests, commits_nothing_after_the_disk_was_full);
    tcase_add_loop_test(tests, checkpoints_a_long_wal_meanwhile_or_with_the_next_batch, 0, 2);
    tcase_add_loop_test(tests, a_background_job_alone_decides_what_commits, 0, 2);
    tcase_add_test(tests, shrinks_when_busy_and_fully_at_rest);
    tcase_add_test(tests, kv_keeps_spaces_apart_and_keys_in_order);
    tcase_add_test(tests, kv_notices_a_flipped_bit_in_a_key_or_value);
}
