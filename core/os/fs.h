/* File operations that survive power loss. Every durable write outside SQLite goes through here. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

#include <sys/types.h>

/* `path` arguments beside a descriptor only name the file in errors. */

/* Creates the folder and its missing parents, and syncs the parent of each that it made. */
bool fs_make_folders(const char *path, mode_t mode, struct error *err);
/* Opens a new file for writing, or -1. A file of that name is an error. */
int fs_create(const char *path, mode_t mode, struct error *err);
bool fs_write(int fd, const void *bytes, size_t length, const char *path, struct error *err);
/* Syncs and closes; `*fd` is -1 afterwards, also on failure. A file whose sync failed must be written again. */
bool fs_finish(int *fd, const char *path, struct error *err);
bool fs_sync_folder(const char *path, struct error *err);
/* Syncs a folder and those above it, up to `top` or "": a process that died may have made them without. */
bool fs_sync_ancestry(const char *path, const char *top, struct error *err);
/* Replaces `to`. It is durable once the folder of `to` is synced. */
bool fs_rename(const char *from, const char *to, struct error *err);
/* A file that is not there is no error. */
bool fs_remove(const char *path, struct error *err);
/* Replaces a small file whole and durably: a reader sees the old contents or the new. */
bool fs_replace(const char *path, struct str contents, mode_t mode, struct error *err);

/* Reads until `length` bytes or the end of the file, and returns how many; -1 on failure. */
ssize_t fs_read_at(int fd, void *bytes, size_t length, int64_t offset, const char *path, struct error *err);
/* Appends the whole file to `out`. One of more than `limit` bytes is an error. */
bool fs_read_file(const char *path, size_t limit, struct buffer *out, struct error *err);
bool fs_exists(const char *path);
/* What an ordinary user may still write to the disk that holds `path`, or would hold it; INT64_MAX if unknown. */
int64_t fs_free_bytes(const char *path);

/* The folder that holds `path`, "." for a bare name. The caller frees it. */
char *path_folder(const char *path);
/* realpath(3) for a path whose end need not exist yet. */
const char *path_resolve_links(const char *path, struct arena *arena);
/* What follows the last slash. */
const char *path_name(const char *path);

void fd_close(int *fd);
#define AUTO_CLOSE CLEANUP(fd_close)
