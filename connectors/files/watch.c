#include "connectors/files/watch.h"

#include "connectors/common/storage/storage.h"
#include "core/base/buffer.h"
#include "core/base/memory.h"

#include <errno.h>
#include <linux/magic.h>
#include <sys/inotify.h>
#include <sys/ioctl.h>
#include <sys/vfs.h>
#include <unistd.h>

#define EVENTS                                                                                                         \
    (IN_CREATE | IN_MODIFY | IN_CLOSE_WRITE | IN_ATTRIB | IN_MOVED_FROM | IN_MOVED_TO | IN_DELETE_SELF |               \
     IN_MOVE_SELF | IN_ONLYDIR | IN_EXCL_UNLINK)

struct watched {
    int descriptor;
    char *name;
};

struct watch {
    int fd;
    struct watched *folders; /* By descriptor. The kernel counts them up, so a new one goes last. */
    size_t count, capacity;
    uint32_t move_cookie; /* The first half of the latest rename. */
    char *moved_name;
};

struct watch *watch_new(void) {
    int fd = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
    if (fd < 0) return NULL;
    struct watch *watch = mem_zalloc(sizeof *watch);
    watch->fd = fd;
    return watch;
}

void watch_free(struct watch *watch) {
    if (!watch) return;
    close(watch->fd);
    for (size_t i = 0; i < watch->count; i++) mem_free(watch->folders[i].name);
    mem_free(watch->folders);
    mem_free(watch->moved_name);
    mem_free(watch);
}

int watch_fd(const struct watch *watch) { return watch->fd; }

/* Where the descriptor is, or belongs. */
static size_t position_of(const struct watch *watch, int descriptor) {
    size_t low = 0, high = watch->count;
    while (low < high) {
        size_t middle = low + (high - low) / 2;
        if (watch->folders[middle].descriptor < descriptor) {
            low = middle + 1;
        } else {
            high = middle;
        }
    }
    return low;
}

bool watch_add(struct watch *watch, const char *path, const char *name) {
    int descriptor = inotify_add_watch(watch->fd, path, EVENTS);
    if (descriptor < 0) return false;
    size_t at = position_of(watch, descriptor);
    if (at < watch->count && watch->folders[at].descriptor == descriptor) {
        mem_free(watch->folders[at].name);
    } else {
        if (watch->count == watch->capacity) {
            watch->capacity = watch->capacity * 2 + 8;
            watch->folders = mem_resize(watch->folders, watch->capacity * sizeof *watch->folders);
        }
        memmove(watch->folders + at + 1, watch->folders + at, (watch->count++ - at) * sizeof *watch->folders);
    }
    watch->folders[at] = (struct watched){descriptor, mem_strdup(name)};
    return true;
}

/* A watch follows its inode, so those of a folder that moved would go on reporting under the old names. */
static void remove_tree(struct watch *watch, const char *top) {
    size_t kept = 0;
    for (size_t i = 0; i < watch->count; i++) {
        char *name = watch->folders[i].name;
        if (path_within(top, name)) {
            inotify_rm_watch(watch->fd, watch->folders[i].descriptor);
            mem_free(name);
        } else {
            watch->folders[kept++] = watch->folders[i];
        }
    }
    watch->count = kept;
}

void watch_clear(struct watch *watch) { remove_tree(watch, ""); }

static bool is_watched(const struct watch *watch, const char *name) {
    for (size_t i = watch->count; i-- > 0;)
        if (strcmp(watch->folders[i].name, name) == 0) return true;
    return false;
}

/* Keeps the watches in step with the event. False when the event is of no use to the visitor. */
static bool interpret(struct watch *watch, const struct inotify_event *event, struct buffer *name,
                      struct change *change) {
    *change = (struct change){.kind = CHANGE_LOST, .name = ""};
    if (event->mask & IN_Q_OVERFLOW) return true;
    size_t at = position_of(watch, event->wd);
    if (at == watch->count || watch->folders[at].descriptor != event->wd) return false;
    char *parent = watch->folders[at].name;
    bool in_root = *parent == '\0';
    if (event->mask & IN_IGNORED) {
        mem_free(parent);
        memmove(watch->folders + at, watch->folders + at + 1, (--watch->count - at) * sizeof *watch->folders);
        return in_root;
    }
    if (event->len == 0) return in_root && (event->mask & (IN_DELETE_SELF | IN_MOVE_SELF | IN_UNMOUNT));

    name->length = 0;
    buffer_printf(name, "%s%s%s", parent, in_root ? "" : "/", event->name);
    change->name = buffer_text(name);
    if (event->mask & IN_ISDIR) {
        if (event->mask & IN_MOVED_FROM) remove_tree(watch, change->name);
        change->kind = CHANGE_FOLDER;
        if (event->mask & IN_ATTRIB) return !is_watched(watch, change->name);
        return event->mask & (IN_CREATE | IN_MOVED_TO);
    }
    if (event->mask & IN_MOVED_FROM) {
        mem_free(watch->moved_name);
        watch->moved_name = mem_strdup(change->name);
        watch->move_cookie = event->cookie;
    }
    if ((event->mask & IN_MOVED_TO) && event->cookie == watch->move_cookie) change->old_name = watch->moved_name;
    change->kind = event->mask & IN_MOVED_FROM ? CHANGE_MOVED_AWAY
                   : event->mask & IN_CREATE   ? CHANGE_CREATED
                   : event->mask & IN_MODIFY   ? CHANGE_WRITTEN
                   : event->mask & IN_ATTRIB   ? CHANGE_ATTRIBUTES
                                               : CHANGE_FINISHED;
    return true;
}

bool watch_read(struct watch *watch, change_visitor *visit, void *context, struct error *err) {
    /* Only what is queued now: a busy writer must not keep the caller here. */
    int queued = 0;
    if (ioctl(watch->fd, FIONREAD, &queued) != 0) return error_system(err, errno, "cannot read inotify events");
    AUTO_BUFFER struct buffer name = {0};
    _Alignas(struct inotify_event) char events[16384];
    while (queued > 0) {
        ssize_t length = read(watch->fd, events, sizeof events);
        if (length < 0)
            return errno == EAGAIN || errno == EINTR || error_system(err, errno, "cannot read inotify events");
        for (const char *at = events; at < events + length;) {
            const struct inotify_event *event = (const void *)at;
            at += sizeof *event + event->len;
            struct change change;
            if (interpret(watch, event, &name, &change) && !visit(context, &change, err)) return false;
        }
        queued -= (int)length;
    }
    return true;
}

bool watch_misses_changes(const char *path) {
    struct statfs filesystem;
    if (statfs(path, &filesystem) != 0) return false;
    switch ((uint32_t)filesystem.f_type) {
    case NFS_SUPER_MAGIC:
    case CIFS_SUPER_MAGIC:
    case SMB2_SUPER_MAGIC:
    case CEPH_SUPER_MAGIC:
    case FUSE_SUPER_MAGIC:
    case V9FS_MAGIC: return true;
    default: return false;
    }
}
