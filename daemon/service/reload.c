#include "daemon/service/reload.h"

#include "connectors/list.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/thread.h"
#include "daemon/service/advice.h"
#include "daemon/service/log.h"
#include "daemon/service/terminal.h"

#include <event2/event.h>

/* The start waits only for quick failures, so that an unreachable server does not hold up the boot. */
#define START_TIMEOUT_US (2 * US_PER_SECOND)
#define RELOAD_TIMEOUT_US (20 * US_PER_SECOND)

/* Checks that the sinks can take the rows of an edit. Once the edit has opened, it is too late to roll back. */
static bool would_take_rows(struct pipeline_file *file) {
    struct pipeline_file inferred = pipeline_file_load_inferring(file, &all_connectors);
    if (inferred.diagnostics && !inferred.pipeline) {
        pipeline_file_clear(file);
        *file = inferred;
        return false;
    }
    bool fits = pipeline_check_sinks(inferred.pipeline ? inferred.pipeline : file->pipeline, file->diagnostics);
    if (inferred.pipeline) pipeline_file_clear(&inferred);
    return fits;
}

static bool passes_checks(const struct reload *reload, const struct known_file *known, struct pipeline_file *file) {
    struct error err;
    /* An edit that the checkpoint refuses is usually found by starting, but a paused pipeline is not started. */
    if (known->is_paused && !pipeline_check_edits(file->pipeline, &err)) return advice_diagnose(file, &err, NULL);
    /* A table may have changed during a pause. */
    bool resumes = known->is_paused && reload->kind == RELOAD_SOME;
    return (!resumes && diagnostics_digest(file->diagnostics) == known->digest) || would_take_rows(file);
}

static void check_edit(const struct reload *reload, struct pipeline_file *file) {
    for (size_t i = 0; file->pipeline && i < reload->known_count; i++) {
        if (strcmp(file->path, reload->known[i].path) != 0 || passes_checks(reload, &reload->known[i], file)) continue;
        pipeline_free(file->pipeline);
        file->pipeline = NULL;
    }
}

static void *load(void *context) {
    struct reload *reload = context;
    reload->files = pipeline_files_load(reload->paths, LOAD_TO_RUN);
    for (size_t i = 0; i < reload->files.count; i++) check_edit(reload, &reload->files.items[i]);
    reload->loaded = true;
    event_active(reload->wakeup, 0, 0);
    return NULL;
}

static void choose_files(struct reload *reload, struct service *service) {
    reload->paths = (struct pipeline_paths){.state_dir = reload->paths.state_dir};
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        if (!slot->rereading) continue;
        slot->rereading = REREADING_UNDER_WAY;
        ARENA_PUSH(reload->arena, reload->paths.items, reload->paths.count, arena_strdup(reload->arena, slot->path));
    }
}

struct reload *reload_begin(struct pipeline_paths paths, struct service *service, enum reload_kind kind) {
    struct reload *reload = mem_alloc(sizeof *reload);
    struct arena *arena = arena_new();
    *reload = (struct reload){
        .paths = paths, .wakeup = service->setup.wakeup, .kind = kind, .arena = arena, .warnings = {.arena = arena}};
    if (kind == RELOAD_SOME) choose_files(reload, service);
    for (size_t i = 0; i < service->count; i++) {
        const struct slot *slot = service->slots[i];
        if (slot_newest(slot))
            ARENA_PUSH(arena, reload->known, reload->known_count,
                       (struct known_file){arena_strdup(arena, slot->path),
                                           diagnostics_digest(slot_newest(slot)->diagnostics), slot->paused});
    }
    struct error ignored; /* The main thread then loads the files itself. */
    reload->has_thread = thread_start(&reload->thread, "reload", load, reload, &ignored);
    if (!reload->has_thread) load(reload);
    return reload;
}

void reload_free(struct reload *reload) {
    if (!reload) return;
    if (reload->has_thread) pthread_join(reload->thread, NULL);
    pipeline_files_free(&reload->files);
    arena_free(reload->arena);
    mem_free(reload);
}

static bool is_inside(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return length && strncmp(path, folder, length) == 0 && (path[length] == '/' || folder[length - 1] == '/');
}

/* Whether this path had files at the start and has none now, which is no error. */
static bool was_removed(const struct reload *reload, const struct service *service, const struct pipeline_file *file) {
    if (reload->kind == RELOAD_FIRST || file->absence == ABSENCE_NONE) return false;
    for (size_t i = 0; file->absence == ABSENCE_NO_SUCH_PATH && i < service->count; i++)
        if (is_inside(service->slots[i]->path, file->path)) return false;
    return true;
}

/* The files of a folder that cannot be read do not count as removed. */
static bool has_file(const struct reload *reload, const struct service *service, const struct slot *slot) {
    bool is_in_unread_folder = false;
    for (size_t i = 0; i < reload->files.count; i++) {
        const struct pipeline_file *file = &reload->files.items[i];
        if (strcmp(file->path, slot->path) == 0) return !was_removed(reload, service, file);
        is_in_unread_folder |=
            !file->pipeline && file->absence != ABSENCE_EMPTY_FOLDER && is_inside(slot->path, file->path);
    }
    return is_in_unread_folder;
}

/* A file that was renamed and kept its `name` is the same pipeline. */
static struct slot *slot_for(const struct reload *reload, struct service *service, const struct pipeline_file *file) {
    struct slot *slot = service_at(service, file->path);
    if (slot) return slot;
    slot = file->pipeline ? service_find(service, pipeline_name(file->pipeline)) : NULL;
    if (!slot || has_file(reload, service, slot)) return service_add(service, file->path);
    mem_free(slot->path);
    slot->path = mem_strdup(file->path);
    return slot;
}

static bool fits_in(const struct service *service, const struct slot *own, const struct pipeline_file *file) {
    for (size_t i = 0; i < service->count; i++) {
        const struct slot *other = service->slots[i];
        if (other != own && !other->removed && slot_newest(other) &&
            !pipeline_file_fits_beside(file, slot_newest(other)))
            return false;
    }
    return true;
}

static const char *after_refusal(const struct slot *slot) {
    if (slot->paused) return "the pipeline stays paused";
    return slot->runner ? "the previous version goes on" : "it is not started";
}

static void refuse(const struct reload *reload, struct slot *slot, const struct pipeline_file *file) {
    struct buffer why = {.arena = reload->arena};
    diagnostics_render(file->diagnostics, &why);
    slot_refuse(slot, EXIT_CONFIG, buffer_text(&why));
    slot->change = CHANGE_REFUSED;
    log_diagnostics(NULL, file->diagnostics);
    if (slot->runner || slot->paused)
        log_message(REPORT_ERROR, slot->name, "the edit of %s is refused; %s", file->path, after_refusal(slot));
    else
        log_message(REPORT_ERROR, NULL, "%s is not started", file->path);
}

static bool is_unchanged(const struct slot *slot, const struct pipeline_file *file) {
    const struct pipeline_file *newest = slot_newest(slot);
    return newest && !slot->removed && strcmp(newest->path, file->path) == 0 &&
           diagnostics_digest(newest->diagnostics) == diagnostics_digest(file->diagnostics);
}

static void apply_file(struct reload *reload, struct service *service, struct slot *slot, struct pipeline_file *file) {
    if (!file->pipeline || !fits_in(service, slot, file)) {
        refuse(reload, slot, file);
    } else if (!is_unchanged(slot, file)) {
        log_diagnostics(NULL, file->diagnostics);
        diagnostics_render(file->diagnostics, &reload->warnings);
        slot->change = slot_newest(slot) ? CHANGE_EDITED : CHANGE_ADDED;
        slot->start_is_watched = reload->kind != RELOAD_FIRST;
        slot_replace(slot, pipeline_file_take(file));
    } else {
        slot_refuse(slot, EXIT_OK, NULL);
        if (!slot->end.failure || slot->paused) return;
        slot->change = CHANGE_RESTARTED;
        slot->start_is_watched = true;
        slot_restart(slot, pipeline_file_take(file));
    }
}

/* Makes the slot wait for its upstreams. Its errors are reported after that, since new columns may resolve them. */
static void enqueue(struct service *service, struct slot *slot, struct pipeline_file *file,
                    struct upstreams upstreams) {
    slot->upstreams = upstreams;
    for (size_t i = 0; i < upstreams.count; i++)
        log_message(REPORT_INFO, NULL, "%s runs after %s", file->path, upstreams.items[i].path);
    if (file->pipeline && fits_in(service, slot, file)) slot_replace(slot, pipeline_file_take(file));
}

static void apply_reread(struct reload *reload, struct service *service, struct slot *slot,
                         struct pipeline_file *file) {
    bool is_resumed = slot->resume_wanted;
    slot->resume_wanted = false;
    slot->rereading = REREADING_NONE;
    if (slot->runner && !slot->stopping_since_us && runner_stage(slot->runner) < RUNNER_RETRYING) {
        apply_file(reload, service, slot, file);
    } else if (!file->pipeline || !fits_in(service, slot, file)) {
        refuse(reload, slot, file);
        if (!is_resumed && slot->start_wanted && !slot->paused) slot_fail(slot, EXIT_CONFIG, slot->refusal.failure);
    } else {
        if (!is_resumed || !is_unchanged(slot, file)) log_diagnostics(NULL, file->diagnostics);
        slot->paused &= !is_resumed;
        slot->start_is_watched = is_resumed;
        slot_restart(slot, pipeline_file_take(file));
    }
}

static void apply_some(struct reload *reload, struct service *service) {
    for (size_t i = 0; i < reload->files.count; i++) {
        struct slot *slot = service_at(service, reload->files.items[i].path);
        if (slot && slot->rereading == REREADING_UNDER_WAY)
            apply_reread(reload, service, slot, &reload->files.items[i]);
    }
    /* A slot may stand for a folder that could not be read, and that now has files. */
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        if (slot->rereading != REREADING_UNDER_WAY) continue;
        slot->rereading = REREADING_NONE;
        slot->resume_wanted = false;
    }
}

static void apply_all(struct reload *reload, struct service *service) {
    struct pipeline_files *files = &reload->files;
    const struct upstreams *order =
        reload->kind == RELOAD_FIRST ? run_order(files, service->setup.options.available_now, service->arena) : NULL;
    struct slot **slots = ARENA_ARRAY(reload->arena, struct slot *, files->count);
    for (size_t i = 0; i < files->count; i++)
        if (!was_removed(reload, service, &files->items[i])) slots[i] = slot_for(reload, service, &files->items[i]);
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        if (slot->removed || has_file(reload, service, slot)) continue;
        slot->change = CHANGE_REMOVED;
        slot_remove(slot);
    }
    /* Known files go first, since an edit may give up a name that a new file takes. */
    for (int known = 1; known >= 0; known--) {
        for (size_t i = 0; i < files->count; i++) {
            if (!slots[i] || (known && !slot_newest(slots[i]))) continue;
            if (order && order[i].count)
                enqueue(service, slots[i], &files->items[i], order[i]);
            else
                apply_file(reload, service, slots[i], &files->items[i]);
            slots[i] = NULL;
        }
    }
}

void reload_apply(struct reload *reload, struct service *service) {
    (reload->kind == RELOAD_SOME ? apply_some : apply_all)(reload, service);
    reload->applied_us = clock_steady_us();
}

bool reload_is_over(const struct reload *reload, const struct service *service) {
    if (!reload->applied_us) return false;
    int64_t timeout_us = reload->kind == RELOAD_FIRST ? START_TIMEOUT_US : RELOAD_TIMEOUT_US;
    if (reload->kind == RELOAD_SOME || clock_steady_us() - reload->applied_us >= timeout_us) return true;
    for (size_t i = 0; i < service->count; i++)
        if (service->slots[i]->change && !service->slots[i]->rereading && !slot_has_outcome(service->slots[i]))
            return false;
    return true;
}

static const char *const change_names[] = {"unchanged", "added", "changed", "restarted", "removed", "refused"};

static void append_outcome(struct buffer *out, const struct slot_report *report) {
    const struct slot *slot = report->slot;
    const char *change = change_names[slot->change], *status = status_names[report->status];
    if (slot->change == CHANGE_REFUSED)
        append_escaped_line(out, "%s: %s; %s", slot->name, change, after_refusal(slot));
    else if (report->status == STATUS_STOPPING)
        append_escaped_line(out, "%s: %s; it is still busy, and this takes effect once it has stopped", slot->name,
                            change);
    else if (report->status == STATUS_RUNNING || slot->removed)
        append_escaped_line(out, "%s: %s", slot->name, change);
    else if (report->problem && report->status != STATUS_FAILED)
        append_escaped_line(out, "%s: %s; %s: %s", slot->name, change, status, report->problem);
    else
        append_escaped_line(out, "%s: %s; %s", slot->name, change, status);
}

struct reload_result reload_end(const struct reload *reload, struct service *service, struct arena *arena) {
    struct reload_result result = {EXIT_OK, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    buffer_append(&result.problems, reload->warnings.data, reload->warnings.length);
    size_t counts[COUNT_OF(change_names)] = {0};
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        counts[slot->change]++;
        if (!slot->change) continue;
        struct slot_report report = slot_report(slot, arena);
        struct run_result end = slot->change == CHANGE_REFUSED ? slot->refusal : slot->end;
        bool failed = end.failure && !slot->removed;
        if (failed) buffer_append_text(&result.problems, end.failure);
        append_outcome(failed ? &result.problems : &result.changes, &report);
        if (failed && result.status != EXIT_FAILED) result.status = end.status;
        slot->change = CHANGE_NONE;
    }
    for (size_t i = 1; i < COUNT_OF(counts); i++)
        if (counts[i]) buffer_printf(&result.summary, "%zu %s, ", counts[i], change_names[i]);
    buffer_printf(&result.summary, "%zu %s", counts[CHANGE_NONE], change_names[CHANGE_NONE]);
    return result;
}
