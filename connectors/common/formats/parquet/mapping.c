#include "connectors/common/formats/parquet/mapping.h"

#include "core/base/arena.h"
#include "core/os/temp_file.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>

bool mapping_open(struct mapping *mapping, size_t length, const char *beside, struct error *err) {
    CLEANUP(temp_file_close) struct temp_file file = {0};
    if (!temp_file_open(&file, beside, err)) return error_prefix(err, "a page does not fit in memory_limit");
    /* Without its blocks, a full disk would show as SIGBUS. */
    int problem = posix_fallocate(file.fd, 0, (off_t)(length + ARENA_SLACK));
    if (problem) return error_system(err, problem, "a page does not fit in memory_limit, nor in %s", file.name);
    char *data = mmap(NULL, length + ARENA_SLACK, PROT_READ | PROT_WRITE, MAP_SHARED, file.fd, 0);
    if (data == MAP_FAILED) return error_system(err, errno, "cannot map %s", file.name);
    (void)madvise(data, length + ARENA_SLACK, MADV_NOHUGEPAGE);
    *mapping = (struct mapping){data, length};
    return true;
}

void mapping_touch(struct mapping *mapping, size_t bytes) {
    if (!mapping->data || (mapping->touched += bytes) < MAPPING_RESIDENT_BYTES) return;
    mapping->touched = 0;
    (void)madvise(mapping->data, mapping->length + ARENA_SLACK, MADV_DONTNEED);
}

void mapping_close(struct mapping *mapping) {
    if (mapping->data) munmap(mapping->data, mapping->length + ARENA_SLACK);
    *mapping = (struct mapping){0};
}
