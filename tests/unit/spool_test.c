#include "connectors/common/staging/spool.h"
#include "tests/unit/scratch_files.h"

#include <fcntl.h>
#include <glob.h>

static const struct connector_context context = {.id = "out", .checkpoint_path = "p.db"};
static const struct sink_recovery nothing_pending = {.published.batch_id = -1, .pending.batch_id = -1};
static const struct commit_marker marker = {.batch_id = 7, .token = 42};

static bool gather(void *out, struct str record, struct error *err) {
    (void)err;
    buffer_printf(out, "%.*s|", STR_ARGS(record));
    return true;
}

/* Stages `count` records, the first of them empty, as a process that then ends would. */
static void stage(int count, struct buffer *receipt, struct buffer *want) {
    struct spool spool;
    struct error err;
    ck_assert(spool_open(&spool, &context, &nothing_pending, &err));
    spool_begin(&spool, marker);
    for (int i = 0; i < count; i++) {
        AUTO_FREE char *record = mem_printf("%.*d", i, i);
        ck_assert(spool_append(&spool, str_of(record), &err) && gather(want, str_of(record), &err));
    }
    ck_assert(spool_stage(&spool, receipt, &err));
    spool_close(&spool);
}

/* NULL when there is none. */
static char *spool_file(void) {
    glob_t found;
    char *path = glob("p.db.spool/*", 0, NULL, &found) == 0 ? mem_strdup(found.gl_pathv[0]) : NULL;
    globfree(&found);
    return path;
}

static const struct {
    int records;
    bool in_file;
} sizes[] = {{0, false}, {1, false}, {300, false}, {400, true}, {1500, true}};

START_TEST(another_process_reads_what_was_staged) {
    scratch_enter();
    AUTO_BUFFER struct buffer receipt = {0}, want = {0}, got = {0};
    stage(sizes[_i].records, &receipt, &want);
    ck_assert_int_eq(receipt.length == 0, sizes[_i].records == 0);
    ck_assert_int_eq(fs_exists("p.db.spool"), sizes[_i].in_file);

    struct spool spool;
    struct error err;
    ck_assert(spool_open(&spool, &context, &(struct sink_recovery){.pending = marker}, &err));
    ck_assert(spool_read(&spool, marker, buffer_str(&receipt), gather, &got, &err));
    ck_assert(str_equal(buffer_str(&got), buffer_str(&want)));

    ck_assert(spool_release(&spool, marker, &err));
    ck_assert(!sizes[_i].in_file || rmdir("p.db.spool") == 0);
    spool_close(&spool);
}
END_TEST

START_TEST(a_sink_removes_only_its_own_leftovers) {
    scratch_enter();
    AUTO_BUFFER struct buffer receipt = {0}, want = {0};
    stage(400, &receipt, &want);
    AUTO_FREE char *path = spool_file();
    struct spool spool;
    struct error err;
    ck_assert(
        spool_open(&spool, &(struct connector_context){"other", .checkpoint_path = "p.db"}, &nothing_pending, &err));
    spool_close(&spool);
    ck_assert(fs_exists(path));
    ck_assert(spool_open(&spool, &context, &nothing_pending, &err));
    spool_close(&spool);
    ck_assert(!fs_exists(path));
}
END_TEST

static const struct {
    off_t overwrite_at, cut_to;
    bool deletes;
    const char *want;
} damages[] = {
    {.overwrite_at = 7, .want = "is damaged"}, {.overwrite_at = 50000, .want = "is damaged"},
    {.cut_to = 50000, .want = "is damaged"},   {.cut_to = 0, .want = "is damaged"},
    {.deletes = true, .want = "is gone"},
};

START_TEST(damage_is_noticed) {
    scratch_enter();
    AUTO_BUFFER struct buffer receipt = {0}, want = {0}, got = {0};
    stage(400, &receipt, &want);
    AUTO_FREE char *path = spool_file();
    AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);
    if (damages[_i].overwrite_at) {
        ck_assert_int_eq(pwrite(fd, "\x7f", 1, damages[_i].overwrite_at), 1);
    } else {
        ck_assert_int_eq(damages[_i].deletes ? unlink(path) : ftruncate(fd, damages[_i].cut_to), 0);
    }
    struct spool spool;
    struct error err;
    ck_assert(spool_open(&spool, &context, &(struct sink_recovery){.pending = marker}, &err));
    ck_assert(!spool_read(&spool, marker, buffer_str(&receipt), gather, &got, &err));
    ck_assert_ptr_nonnull(strstr(err.message, damages[_i].want));
    ck_assert_str_eq(err.remedy.sink, "out");
    spool_close(&spool);
}
END_TEST

void add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, another_process_reads_what_was_staged, sizes);
    tcase_add_test(tests, a_sink_removes_only_its_own_leftovers);
    ADD_TABLE_TEST(tests, damage_is_noticed, damages);
}
