#include "core/os/temp_file.h"

#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

int temp_file_descriptor(const char *beside) {
    char *path = mem_printf("%s.temp-XXXXXX", beside);
    int fd = mkostemp(path, O_CLOEXEC), failure = fd < 0 || unlink(path) != 0 ? errno : 0;
    mem_free(path);
    if (failure) fd_close(&fd);
    errno = failure;
    return fd;
}

bool temp_file_open(struct temp_file *file, const char *beside, struct error *err) {
    if (file->name) return true;
    int fd = temp_file_descriptor(beside);
    if (fd < 0) return error_system(err, errno, "cannot create a temporary file beside %s", beside);
    *file = (struct temp_file){mem_printf("a temporary file beside %s", beside), fd};
    return true;
}

void temp_file_close(struct temp_file *file) {
    if (file->name) fd_close(&file->fd);
    mem_free(file->name);
    *file = (struct temp_file){0};
}

static void skip(struct iovec *part, size_t *count) {
    size_t skipped = MIN(*count, part->iov_len);
    if (skipped) *part = (struct iovec){(char *)part->iov_base + skipped, part->iov_len - skipped};
    *count -= skipped;
}

bool temp_file_write(struct temp_file *file, int64_t offset, struct str first, struct str second, struct error *err) {
    struct iovec parts[] = {{(void *)first.data, first.length}, {(void *)second.data, second.length}};
    while (parts[0].iov_len || parts[1].iov_len) {
        ssize_t written = pwritev(file->fd, parts, COUNT_OF(parts), offset);
        if (written < 0 && errno != EINTR) return error_system(err, errno, "cannot write %s", file->name);
        size_t count = (size_t)MAX(written, 0);
        offset += (int64_t)count;
        for (size_t i = 0; i < COUNT_OF(parts); i++) skip(&parts[i], &count);
    }
    if (offset > file->size) file->size = offset;
    return true;
}

bool temp_file_read(const struct temp_file *file, int64_t offset, void *out, size_t length, struct error *err) {
    ssize_t got = fs_read_at(file->fd, out, length, offset, file->name, err);
    return got == (ssize_t)length || (got >= 0 && error_system(err, EIO, "cannot read %s", file->name));
}
