/* What the tests of state/ share: a scratch checkpoint, and ways to look at and spoil its file. */
#pragma once

#include "core/os/fs.h"
#include "state/checkpoint.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <sqlite3.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#define PATH "state/p.db"

static struct error err;
static char scratch_folder[64];

/* Check records every assertion that passes, which is too slow for loops. */
#define REQUIRE(condition)                                                                                             \
    do {                                                                                                               \
        if (!(condition)) ck_abort_msg("%s failed; last error: %s", #condition, err.message);                          \
    } while (0)

static inline void enter_scratch_folder(void) {
    strcpy(scratch_folder, "/tmp/weir-state-XXXXXX");
    REQUIRE(mkdtemp(scratch_folder) && chdir(scratch_folder) == 0);
}

static inline int remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline void remove_scratch_folder(void) {
    REQUIRE(chdir("/") == 0 && nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS) == 0);
}

static inline struct checkpoint *open_checkpoint(enum checkpoint_access access) {
    struct checkpoint *checkpoint = checkpoint_open(PATH, "p", access, &err);
    REQUIRE(checkpoint);
    return checkpoint;
}

static inline void commit_batch(struct checkpoint *checkpoint) {
    struct batch_record batch = {.id = checkpoint_last_batch(checkpoint).id + 1, .token = 0x1122334455667788};
    REQUIRE(checkpoint_commit(checkpoint, &batch, &err));
}

static inline int64_t file_size(const char *path) {
    struct stat status;
    REQUIRE(stat(path, &status) == 0);
    return status.st_size;
}

static inline struct buffer read_whole(const char *path) {
    struct buffer bytes = {0};
    REQUIRE(fs_read_file(path, SIZE_MAX / 2, &bytes, &err));
    return bytes;
}

static inline void write_whole(const char *path, struct str bytes) {
    FILE *file = fopen(path, "wb");
    REQUIRE(file && fwrite(bytes.data, 1, bytes.length, file) == bytes.length && fclose(file) == 0);
}

/* Runs SQL as another program would, and returns the first value that it gives. */
static inline int64_t run_sql(const char *sql) {
    sqlite3 *db;
    sqlite3_stmt *statement;
    REQUIRE(sqlite3_open(PATH, &db) == SQLITE_OK && sqlite3_prepare_v2(db, sql, -1, &statement, NULL) == SQLITE_OK);
    int result = sqlite3_step(statement);
    REQUIRE(result == SQLITE_ROW || result == SQLITE_DONE);
    int64_t value = sqlite3_column_int64(statement, 0);
    REQUIRE(sqlite3_finalize(statement) == SQLITE_OK && sqlite3_close(db) == SQLITE_OK);
    return value;
}

static inline void assert_error(enum error_kind kind, const char *words) {
    ck_assert_msg(strstr(err.message, words), "'%s' lacks '%s'", err.message, words);
    ck_assert_int_eq(err.kind, kind);
}
