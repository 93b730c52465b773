#include "connectors/files/after_read.h"

#include "connectors/files/archive.h"
#include "connectors/files/fields.h"
#include "connectors/files/seen.h"
#include "core/base/crash_point.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/base/name_index.h"
#include "core/os/clock.h"
#include "core/os/fs.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

#define PREFIX "r/"
#define ARCHIVE_INSIDE "the files in the archive would be read again; put it outside %s, or start its name with '_'"
#define RETRY_US US_PER_MINUTE

enum { FIELD_COUNT = 3 };

enum job_state {
    JOB_FAILED,  /* It is tried again later. */
    JOB_DROPPED, /* The file is no longer the one that was read, and stays. */
    JOB_HIDDEN,  /* The file has left its name. */
};

struct removal {
    const char *key, *name;
    struct stamp stamp;
    enum job_state state;
};

/* Whether the source would find the files in `path`. */
static bool is_inside(const struct folder *folder, const char *root, const char *path) {
    const char *rest = path_within(root, path);
    return rest && (!*rest || folder_reaches(folder, str_of(rest)));
}

bool after_read_bind(struct after_read *after, const struct folder *folder, const struct connector_binding *binding) {
    static const struct option_def archive_def = {.name = "archive", .type = OPT_PATH};
    *after = (struct after_read){.source_name = binding->name, .folder = folder};
    const struct node *node = node_get(binding->node, "after_read"), *archive = node_get(node, "archive");
    const char *word = node && node->kind == NODE_SCALAR ? node->scalar.text : "";
    if (!node || node->kind == NODE_NULL || strcmp(word, "keep") == 0) return true;
    after->action = archive ? AFTER_READ_ARCHIVE : AFTER_READ_DELETE;
    if (strcmp(word, "delete") == 0) return true;
    if (!archive || archive->kind != NODE_SCALAR || node->count != 1)
        return diagnose(binding->diagnostics, node->pos, "after_read takes keep, delete or {archive: FOLDER}");
    if (!option_read_value(archive, &archive_def, (void *)&after->archive, binding->arena, binding->diagnostics))
        return false;
    return !is_inside(folder, folder->root, after->archive) ||
           diagnose(binding->diagnostics, archive->pos, ARCHIVE_INSIDE, folder->root);
}

bool after_read_open(struct after_read *after, const struct connector_context *context, struct error *err) {
    after->context = context;
    after->arena = arena_new();
    after->retry_us = 0;
    /* A link can hide from `bind` where the archive is. */
    char root[PATH_MAX], archive[PATH_MAX];
    if (!after->archive || !realpath(after->folder->root, root) || !realpath(after->archive, archive)) return true;
    return !is_inside(after->folder, root, archive) || error_set(err, ERR_FATAL, ARCHIVE_INSIDE, root);
}

void after_read_close(struct after_read *after) {
    arena_free(after->arena);
    after->arena = NULL;
    after->jobs = NULL;
    after->count = 0;
}

bool after_read_note(struct after_read *after, const char *name, struct stamp stamp, struct error *err) {
    if (after->action == AFTER_READ_KEEP) return true;
    AUTO_BUFFER struct buffer value = {0};
    const uint64_t fields[FIELD_COUNT] = {(uint64_t)stamp.size, (uint64_t)stamp.modified_ns, stamp.inode};
    fields_append(&value, fields, FIELD_COUNT);
    buffer_append_text(&value, name);
    const char *key = arena_printf(after->arena, PREFIX ".weir-read-%016" PRIx64, hash_bytes(buffer_str(&value)));
    ARENA_PUSH(after->arena, after->jobs, after->count, (struct removal){key, arena_strdup(after->arena, name), stamp});
    return kv_put(after->context->kv, str_of(key), buffer_str(&value), err);
}

static bool load_job(void *context, struct str key, struct str value, struct error *err) {
    struct after_read *after = context;
    uint64_t fields[FIELD_COUNT];
    if (!fields_take(key, &value, fields, FIELD_COUNT, err)) return false;
    ARENA_PUSH(after->arena, after->jobs, after->count,
               (struct removal){arena_strndup(after->arena, key.data, key.length),
                                arena_strndup(after->arena, value.data, value.length),
                                {(int64_t)fields[0], (int64_t)fields[1], fields[2]}});
    return true;
}

/* One call of after_read_run. */
struct sweep {
    struct after_read *after;
    struct name_index folders; /* Those that have changed since they were synced. */
    size_t failures;
};

static void fail(struct sweep *sweep, struct removal *job, const char *path, const struct error *problem) {
    struct after_read *after = sweep->after;
    job->state = JOB_FAILED;
    after->retry_us = MIN(after->retry_us, clock_steady_us() + RETRY_US);
    if (sweep->failures++ == 0)
        report(after->context->reporter, REPORT_WARNING,
               "source '%s': %s was read, but after_read has to try again later: %s", after->source_name, path,
               problem->message);
}

static char *hidden_path(const char *path, const struct removal *job) {
    return mem_printf("%.*s%s", (int)(path_name(path) - path), path, job->key + strlen(PREFIX));
}

static void note_folder(struct sweep *sweep, const char *path) {
    AUTO_FREE char *folder = path_folder(path);
    name_index_add(&sweep->folders, str_of(folder));
}

static bool sync_folders(struct sweep *sweep, struct error *err) {
    for (size_t i = 0; i < sweep->folders.count; i++) {
        const char *folder = sweep->folders.names[i].data;
        if (!fs_sync_ancestry(folder, "", err) && fs_exists(folder)) return false;
    }
    sweep->folders = (struct name_index){.arena = sweep->folders.arena};
    return true;
}

static bool has_stamp(const char *path, struct stamp stamp) {
    struct stat status;
    return stat(path, &status) == 0 && stamp_equal(stamp_of(&status), stamp);
}

/* Step 1. `recorded` says that step 2 is still to come. After step 2, a file of this name is a new one. */
static void hide(struct sweep *sweep, struct removal *job, bool recorded) {
    const struct after_read *after = sweep->after;
    AUTO_FREE char *path = folder_path(after->folder, job->name);
    AUTO_FREE char *hidden = hidden_path(path, job);
    struct error problem;
    struct stat status;
    job->state = JOB_HIDDEN;
    if (!fs_exists(hidden)) {
        if (!recorded) return;
        if (lstat(path, &status) != 0 && errno == ENOENT && fs_exists(after->folder->root)) return;
        if (after->action == AFTER_READ_KEEP || (fs_exists(path) && !has_stamp(path, job->stamp))) {
            job->state = JOB_DROPPED;
            return;
        }
        if (!fs_rename(path, hidden, &problem)) {
            fail(sweep, job, path, &problem);
            return;
        }
        CRASH_POINT("after_read_hidden");
    }
    note_folder(sweep, path);
    if (after->action != AFTER_READ_KEEP && has_stamp(hidden, job->stamp)) return;
    /* It changed at the last moment, or the option did. */
    job->state = JOB_DROPPED;
    if (!archive_move(hidden, path, &problem)) fail(sweep, job, path, &problem);
}

/* Step 3. */
static void dispose(struct sweep *sweep, struct removal *job) {
    const struct after_read *after = sweep->after;
    AUTO_FREE char *path = folder_path(after->folder, job->name);
    AUTO_FREE char *hidden = hidden_path(path, job);
    AUTO_FREE char *target = after->archive ? mem_printf("%s/%s", after->archive, job->name) : NULL;
    struct error problem;
    if (!(target ? archive_move(hidden, target, &problem) : fs_remove(hidden, &problem))) {
        error_prefix(&problem, "it waits as %s", hidden);
        fail(sweep, job, path, &problem);
        return;
    }
    CRASH_POINT("after_read_disposed");
    if (target) note_folder(sweep, target);
    note_folder(sweep, path);
}

static bool run_jobs(struct after_read *after, struct error *err) {
    struct kv kv = after->context->kv;
    struct sweep sweep = {.after = after, .folders = {.arena = after->arena}};
    struct removal *end = after->jobs + after->count;
    for (struct removal *job = after->jobs; job < end; job++) {
        struct seen_file seen;
        bool found;
        if (!seen_get(kv, job->name, &seen, &found, err)) return false;
        bool recorded = found && stamp_equal(seen.stamp, job->stamp);
        hide(&sweep, job, recorded);
        if (recorded && job->state == JOB_HIDDEN && !seen_forget(kv, job->name, err)) return false;
        if (!found && job->state == JOB_DROPPED && !seen_put(kv, job->name, (struct seen_file){job->stamp}, err))
            return false;
    }
    if (!sync_folders(&sweep, err) || !kv_sync(kv, err)) return false;
    CRASH_POINT("after_read_forgotten");
    for (struct removal *job = after->jobs; job < end; job++)
        if (job->state == JOB_HIDDEN) dispose(&sweep, job);
    if (!sync_folders(&sweep, err)) return false;
    for (const struct removal *job = after->jobs; job < end; job++)
        if (job->state != JOB_FAILED && !kv_delete(kv, str_of(job->key), err)) return false;
    if (sweep.failures > 1)
        report(after->context->reporter, REPORT_WARNING, "source '%s': after_read failed for %zu more files",
               after->source_name, sweep.failures - 1);
    return true;
}

bool after_read_run(struct after_read *after, struct error *err) {
    if (clock_steady_us() >= after->retry_us) {
        after->retry_us = INT64_MAX;
        after->jobs = NULL;
        after->count = 0;
        if (!kv_scan(after->context->kv, STR(PREFIX), load_job, after, err)) return false;
    }
    if (!after->count) return true;
    bool done = run_jobs(after, err);
    arena_reset(after->arena);
    after->jobs = NULL;
    after->count = 0;
    return done;
}
