#include "daemon/service/control_socket.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#define FOLDER_NAME ".control"
#define EXTENSION ".sock"

/* An address holds 107 bytes, so a longer path goes through a descriptor of its folder. */
static bool attach(int fd, const char *path, bool listening) {
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    AUTO_CLOSE int folder = -1;
    if (strlen(path) < sizeof address.sun_path) {
        memcpy(address.sun_path, path, strlen(path));
    } else {
        AUTO_FREE char *folder_path = path_folder(path);
        folder = open(folder_path, O_PATH | O_DIRECTORY | O_CLOEXEC);
        if (folder < 0) return false;
        (void)snprintf(address.sun_path, sizeof address.sun_path, "/proc/self/fd/%d/%.60s", folder, path_name(path));
    }
    const struct sockaddr *generic = (const struct sockaddr *)&address;
    return (listening ? bind(fd, generic, sizeof address) : connect(fd, generic, sizeof address)) == 0;
}

int control_socket_connect(const char *path, int timeout_seconds) {
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | (timeout_seconds ? 0 : SOCK_NONBLOCK), 0);
    if (fd < 0) return -1;
    struct timeval timeout = {.tv_sec = timeout_seconds};
    (void)setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    (void)setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    if (!attach(fd, path, false)) fd_close(&fd);
    return fd;
}

static bool is_dead(const char *path) {
    AUTO_CLOSE int fd = control_socket_connect(path, 0);
    return fd < 0 && (errno == ECONNREFUSED || errno == ENOENT);
}

bool control_sockets(const char *state_dir, bool delete_stale, struct arena *arena, struct control_socket **sockets,
                     size_t *count, struct error *err) {
    *sockets = NULL;
    *count = 0;
    const char *folder_path = arena_printf(arena, "%s/" FOLDER_NAME, state_dir);
    DIR *folder = opendir(folder_path);
    if (!folder && errno == EACCES)
        return error_set(err, ERR_FATAL, "only the daemon's user and root may look into %s; try again with sudo",
                         folder_path);
    if (!folder) return errno == ENOENT || error_system(err, errno, "cannot read %s", folder_path);
    for (const struct dirent *file; (file = readdir(folder));) {
        const char *extension = strrchr(file->d_name, '.');
        if (!extension || strcmp(extension, EXTENSION) != 0) continue;
        struct control_socket found = {arena_printf(arena, "%s/%s", folder_path, file->d_name),
                                       (pid_t)strtol(file->d_name, NULL, 10)};
        if (!is_dead(found.path))
            ARENA_PUSH(arena, *sockets, *count, found);
        else if (delete_stale)
            (void)unlink(found.path);
    }
    closedir(folder);
    return true;
}

int control_socket_create(const char *state_dir, struct arena *arena, const char **path, struct error *err) {
    const char *folder = arena_printf(arena, "%s/" FOLDER_NAME, state_dir);
    struct control_socket *others;
    size_t count;
    if (!fs_make_folders(folder, 0700, err) || !control_sockets(state_dir, true, arena, &others, &count, err))
        return -1;

    /* Two containers may have the same pid. The socket gets its extension once it listens, or it would look stale. */
    const char *draft = arena_printf(arena, "%s/%d-%08x", folder, (int)getpid(), (unsigned)random_u64());
    *path = arena_printf(arena, "%s" EXTENSION, draft);
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
    /* Linux gives the file the mode of the socket. */
    if (fd >= 0 && fchmod(fd, 0600) == 0 && attach(fd, draft, true) && listen(fd, SOMAXCONN) == 0 &&
        rename(draft, *path) == 0)
        return fd;
    error_system(err, errno, "cannot make a control socket in %s", folder);
    (void)unlink(draft);
    fd_close(&fd);
    return -1;
}
