/* A temporary folder for one test. Check runs each test in a process of its own, which removes it on exit. */
#pragma once

#include "core/base/memory.h"
#include "core/os/fs.h"
#include "tests/unit/unit.h"

#include <ftw.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static char scratch[] = "/tmp/weir-test-XXXXXX";

static inline int scratch_remove_entry(const char *path, const struct stat *status, int kind, struct FTW *walk) {
    (void)status, (void)kind, (void)walk;
    return remove(path);
}

static inline void scratch_remove(void) { nftw(scratch, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS); }

/* Makes it the working folder. */
static inline void scratch_enter(void) {
    ck_assert_ptr_nonnull(mkdtemp(scratch));
    ck_assert_int_eq(chdir(scratch), 0);
    ck_assert_int_eq(atexit(scratch_remove), 0);
}

/* Makes missing folders too. */
static inline void scratch_write(const char *path, const char *text) {
    struct error err;
    AUTO_FREE char *folder = path_folder(path);
    ck_assert(fs_make_folders(folder, 0700, &err));
    FILE *file = fopen(path, "we");
    ck_assert_ptr_nonnull(file);
    ck_assert_int_ge(fputs(text, file), 0);
    ck_assert_int_eq(fclose(file), 0);
}
