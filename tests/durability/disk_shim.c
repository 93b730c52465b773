/*
 * Stands between weir and the kernel, through LD_PRELOAD, and so lies under SQLite's VFS and weir's own writes alike.
 * It acts on files under $WEIR_DISK_ROOT:
 *
 *   WEIR_DISK_TRACE=FILE          appends each change, for disk_model.py
 *   WEIR_DISK_FAULT=KIND:N:ERRNO  fails the Nth open, write, sync, rename or any; ERRNO 0 kills the process instead
 *   WEIR_DISK_HOLD=FILE           from then on, calls of that kind fail for as long as FILE exists
 *   WEIR_DISK_LOST=CALL:ERRNO     the reply to an exclusive `rename` or `link` is lost: it works, and reports ERRNO.
 *                                 With `link` there is no exclusive rename, as on NFS
 *   WEIR_DISK_FREE=FILE           the disk has as many bytes free as FILE is long
 *   WEIR_DISK_NFS=1               the disk says that it is NFS, and `read` is a KIND of fault too
 */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <pthread.h>
#include <signal.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/statvfs.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier, cert-dcl37-c,
// cert-dcl51-cpp)

/* How the pipelines of archived checkpoints name the working directory. */
#define HERE "/proc/self/cwd/"

/* A call on a watched file holds the lock throughout, so that the trace has the true order. */
struct call {
    bool watched;
    char path[PATH_MAX];
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

static void end_call(const struct call *call) {
    if (call->watched) pthread_mutex_unlock(&lock);
}

#define CALL(name, fd, path)                                                                                           \
    __attribute__((cleanup(end_call))) struct call name;                                                               \
    begin_call(&(name), fd, path)

/* `name` is NULL for the descriptor's own path. */
static void resolve(int fd, const char *name, char path[PATH_MAX]) {
    ssize_t length = 0;
    if (name && strncmp(name, HERE, strlen(HERE)) == 0) name += strlen(HERE);
    if (!name || *name != '/') {
        char link[64] = "/proc/self/cwd";
        if (fd != AT_FDCWD) (void)snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        length = syscall(SYS_readlinkat, AT_FDCWD, link, path, PATH_MAX - 1);
        if (length < 0) length = 0;
    }
    (void)snprintf(path + length, (size_t)(PATH_MAX - length), "%s%s", name && length ? "/" : "", name ? name : "");
}

static void begin_call(struct call *call, int fd, const char *name) {
    const char *root = getenv("WEIR_DISK_ROOT");
    resolve(fd, name, call->path);
    size_t length = root ? strlen(root) : 0;
    call->watched = root && strncmp(call->path, root, length) == 0 && strchr("/", call->path[length]);
    if (call->watched) pthread_mutex_lock(&lock);
}

/* A line of "what inode number length length", then the path, then the bytes. The lock is held. */
static void trace(const struct call *call, const char *what, int fd, long number, const void *bytes, size_t length) {
    const char *file = getenv("WEIR_DISK_TRACE");
    if (!file || !call->watched) return;
    int saved_errno = errno;
    struct stat status = {0};
    if (fd >= 0) (void)fstat(fd, &status);
    char line[128];
    int line_length =
        snprintf(line, sizeof line, "%s %lu %ld %zu %zu\n", what, status.st_ino, number, strlen(call->path), length);
    struct iovec parts[] = {
        {line, (size_t)line_length}, {(void *)call->path, strlen(call->path)}, {(void *)bytes, length}};
    long out = syscall(SYS_openat, AT_FDCWD, file, O_WRONLY | O_APPEND | O_CREAT | O_CLOEXEC, 0600);
    if (out < 0 || syscall(SYS_writev, out, parts, 3) < 0) abort();
    syscall(SYS_close, out);
    errno = saved_errno;
}

static bool fails(const struct call *call, const char *kind, int fd) {
    static long calls;
    const char *fault = getenv("WEIR_DISK_FAULT"), *hold = getenv("WEIR_DISK_HOLD");
    if (!call->watched) return false;
    trace(call, "call", -1, 0, kind, strlen(kind));
    if (!fault || (strncmp(fault, kind, strlen(kind)) != 0 && strncmp(fault, "any", 3) != 0)) return false;
    char *rest;
    long first = strtol(strchr(fault, ':') + 1, &rest, 10), failure = strtol(rest + 1, NULL, 10);
    if (++calls < first || (calls > first && (!hold || access(hold, F_OK) != 0))) return false;
    trace(call, "fault", fd, failure, kind, strlen(kind));
    if (!failure) (void)raise(SIGKILL);
    errno = (int)failure;
    return true;
}

static int open_file(int folder, const char *name, int flags, mode_t mode) {
    if (strncmp(name, "/proc/", 6) == 0 && strncmp(name, HERE, strlen(HERE)) != 0)
        return (int)syscall(SYS_openat, folder, name, flags, mode);
    CALL(call, folder, name);
    if (fails(&call, "open", -1)) return -1;
    bool is_new = call.watched && flags & O_CREAT && access(call.path, F_OK) != 0;
    int fd = (int)syscall(SYS_openat, folder, name, flags, mode);
    if (fd >= 0) trace(&call, is_new ? "create" : "open", fd, mode, NULL, 0);
    if (fd >= 0 && flags & O_TRUNC) trace(&call, "truncate", fd, 0, NULL, 0);
    return fd;
}

int openat(int folder, const char *name, int flags, ...) {
    va_list more;
    va_start(more, flags);
    mode_t mode = flags & (O_CREAT | __O_TMPFILE) ? va_arg(more, mode_t) : 0;
    va_end(more);
    return open_file(folder, name, flags, mode);
}

int open(const char *name, int flags, ...) {
    va_list more;
    va_start(more, flags);
    mode_t mode = flags & (O_CREAT | __O_TMPFILE) ? va_arg(more, mode_t) : 0;
    va_end(more);
    return open_file(AT_FDCWD, name, flags, mode);
}

DIR *opendir(const char *name) {
    int fd = open_file(AT_FDCWD, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC, 0);
    return fd < 0 ? NULL : fdopendir(fd);
}

ssize_t pwrite(int fd, const void *bytes, size_t length, off_t offset) {
    CALL(call, fd, NULL);
    ssize_t written = fails(&call, "write", fd) ? -1 : syscall(SYS_pwrite64, fd, bytes, length, offset);
    if (written > 0) trace(&call, "write", fd, offset, bytes, (size_t)written);
    return written;
}

ssize_t write(int fd, const void *bytes, size_t length) {
    CALL(call, fd, NULL);
    ssize_t written = fails(&call, "write", fd) ? -1 : syscall(SYS_write, fd, bytes, length);
    if (written > 0 && call.watched)
        trace(&call, "write", fd, lseek(fd, 0, SEEK_CUR) - written, bytes, (size_t)written);
    return written;
}

int ftruncate(int fd, off_t length) {
    CALL(call, fd, NULL);
    if (fails(&call, "write", fd) || syscall(SYS_ftruncate, fd, length) != 0) return -1;
    trace(&call, "truncate", fd, length, NULL, 0);
    return 0;
}

/* The model is the disk, so the real one need not be waited for. */
int fsync(int fd) {
    CALL(call, fd, NULL);
    if (!call.watched) return (int)syscall(SYS_fsync, fd);
    if (fails(&call, "sync", fd)) return -1;
    trace(&call, "sync", fd, 0, NULL, 0);
    return 0;
}

static int traced_naming(const struct call *call, const char *what, long result, int to_folder, const char *to) {
    char path[PATH_MAX];
    if (result != 0) return -1;
    resolve(to_folder, to, path);
    trace(call, what, -1, 0, path, strlen(path));
    return 0;
}

/* 0 when replies to calls of that kind arrive. */
static int lost_reply_errno(const struct call *call, const char *kind) {
    const char *lost = getenv("WEIR_DISK_LOST");
    if (!call->watched || !lost || strncmp(lost, kind, strlen(kind)) != 0) return 0;
    return (int)strtol(strchr(lost, ':') + 1, NULL, 10);
}

static int reply(int result, int failure) {
    if (result != 0 || !failure) return result;
    errno = failure;
    return -1;
}

int renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned flags) {
    CALL(call, from_folder, from);
    if (fails(&call, "rename", -1)) return -1;
    if (flags && lost_reply_errno(&call, "link")) return reply(0, EINVAL);
    long result = syscall(SYS_renameat2, from_folder, from, to_folder, to, flags);
    return reply(traced_naming(&call, "rename", result, to_folder, to), flags ? lost_reply_errno(&call, "rename") : 0);
}

int rename(const char *from, const char *to) { return renameat2(AT_FDCWD, from, AT_FDCWD, to, 0); }

int link(const char *from, const char *to) {
    CALL(call, AT_FDCWD, from);
    if (fails(&call, "rename", -1)) return -1;
    long result = syscall(SYS_linkat, AT_FDCWD, from, AT_FDCWD, to, 0);
    return reply(traced_naming(&call, "link", result, AT_FDCWD, to), lost_reply_errno(&call, "link"));
}

int unlinkat(int folder, const char *name, int flags) {
    CALL(call, folder, name);
    if (fails(&call, "rename", -1) || syscall(SYS_unlinkat, folder, name, flags) != 0) return -1;
    trace(&call, "remove", -1, 0, NULL, 0);
    return 0;
}

int unlink(const char *name) { return unlinkat(AT_FDCWD, name, 0); }
int rmdir(const char *name) { return unlinkat(AT_FDCWD, name, AT_REMOVEDIR); }

int mkdir(const char *name, mode_t mode) {
    CALL(call, AT_FDCWD, name);
    if (fails(&call, "write", -1) || syscall(SYS_mkdirat, AT_FDCWD, name, mode) != 0) return -1;
    trace(&call, "mkdir", -1, mode, NULL, 0);
    return 0;
}

ssize_t pread(int fd, void *bytes, size_t length, off_t offset) {
    if (getenv("WEIR_DISK_NFS")) {
        CALL(call, fd, NULL);
        if (fails(&call, "read", fd)) return -1;
    }
    return syscall(SYS_pread64, fd, bytes, length, offset);
}

int statfs(const char *name, struct statfs *filesystem) {
    CALL(call, AT_FDCWD, name);
    if (syscall(SYS_statfs, name, filesystem) != 0) return -1;
    if (call.watched && getenv("WEIR_DISK_NFS")) filesystem->f_type = NFS_SUPER_MAGIC;
    return 0;
}

int statvfs(const char *name, struct statvfs *space) {
    CALL(call, AT_FDCWD, name);
    struct statfs real;
    struct stat stated;
    if (syscall(SYS_statfs, name, &real) != 0) return -1;
    *space = (struct statvfs){
        .f_frsize = (unsigned long)real.f_frsize, .f_blocks = real.f_blocks, .f_bavail = real.f_bavail};
    const char *file = getenv("WEIR_DISK_FREE");
    if (call.watched && file && stat(file, &stated) == 0)
        space->f_bavail = (unsigned long)stated.st_size / space->f_frsize;
    return 0;
}

/* The other names of the same calls, on a 64-bit system. */
int __open_2(const char *name, int flags) __attribute__((alias("open_without_mode")));
int __open64_2(const char *name, int flags) __attribute__((alias("open_without_mode")));
__attribute__((used)) static int open_without_mode(const char *name, int flags) {
    return open_file(AT_FDCWD, name, flags, 0);
}
int open64(const char *name, int flags, ...) __attribute__((alias("open")));
int openat64(int folder, const char *name, int flags, ...) __attribute__((alias("openat")));
ssize_t pwrite64(int fd, const void *bytes, size_t length, off64_t offset) __attribute__((alias("pwrite")));
ssize_t pread64(int fd, void *bytes, size_t length, off64_t offset) __attribute__((alias("pread")));
int ftruncate64(int fd, off64_t length) __attribute__((alias("ftruncate")));
int fdatasync(int fd) __attribute__((alias("fsync")));

// NOLINTEND(readability-inconsistent-declaration-parameter-name, bugprone-reserved-identifier, cert-dcl37-c,
// cert-dcl51-cpp)
