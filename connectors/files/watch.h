/* inotify over a tree of folders. Its events are hints about where to look; a listing is the truth. */
#pragma once

#include "core/base/error.h"

/* How often a folder is listed where no event can be relied on. */
#define POLLING_INTERVAL_US US_PER_SECOND

enum change_kind {
    CHANGE_CREATED,    /* A name appeared; its file may be a finished one that was linked in. */
    CHANGE_WRITTEN,    /* A writer has the file open. */
    CHANGE_FINISHED,   /* It was closed after writing, or renamed in. */
    CHANGE_ATTRIBUTES, /* Its times or permissions changed, but not its contents. */
    CHANGE_MOVED_AWAY,
    CHANGE_FOLDER, /* A subfolder appeared, or one that could not be watched got new permissions. */
    CHANGE_LOST,   /* Events were lost, or the root is no longer the same folder. */
};

struct change {
    enum change_kind kind;
    const char *name;     /* The path from the root. */
    const char *old_name; /* CHANGE_FINISHED by a rename within the tree; else NULL. */
};

struct watch;

/* NULL, with errno set, when the system has no instance left. */
struct watch *watch_new(void);
void watch_free(struct watch *watch);
/* Readable when there are changes. */
int watch_fd(const struct watch *watch);

/* Watches the folder at `path`, whose name from the root is `name`. False, with errno set, when it cannot. */
bool watch_add(struct watch *watch, const char *path, const char *name);
/* Stops watching every folder. */
void watch_clear(struct watch *watch);

/* Visits the changes that were queued when it was called. The visitor may call watch_add; false is failure. */
typedef bool change_visitor(void *context, const struct change *change, struct error *err);
bool watch_read(struct watch *watch, change_visitor *visit, void *context, struct error *err);

/* Whether the path is on a filesystem that other machines change without any event here. */
bool watch_misses_changes(const char *path);
