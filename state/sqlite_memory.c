#include "state/sqlite_memory.h"

#include "core/base/memory.h"

#include <sqlite3.h>

static void *allocate(int size) { return mem_alloc((size_t)size); }
static void *resize(void *block, int size) { return mem_resize(block, (size_t)size); }
static int size_of(void *block) { return (int)mem_size(block); }
static int round_up(int size) { return (size + 7) & ~7; }

static int start(void *unused) {
    (void)unused;
    return SQLITE_OK;
}

void sqlite_count_memory(void) {
    (void)sqlite3_config(SQLITE_CONFIG_MALLOC,
                         &(sqlite3_mem_methods){allocate, mem_free, resize, size_of, round_up, start});
    /* SQLite's own count would take one lock for the whole process at every allocation. */
    (void)sqlite3_config(SQLITE_CONFIG_MEMSTATUS, 0);
}
