#include "daemon/service/reload.h"

#include "connectors/list.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "daemon/service/advice.h"
#include "daemon/service/log.h"
#include "daemon/service/terminal.h"

#include <event2/event.h>

/* The start waits only for quick failures, so that no server's absence holds up the boot. */
#define START_PATIENCE_US (2 * US_PER_SECOND)
#define RELOAD_PATIENCE_US (20 * US_PER_SECOND)

/* A new version that opens has replaced the old one for good, but may then fail on its first rows. */
static bool would_take_rows(struct catalog_entry *entry) {
    struct catalog_entry inferred = catalog_load_inferring(entry, &all_connectors);
    if (!inferred.diagnostics) return pipeline_check_sinks(entry->pipeline, entry->diagnostics);
    bool fits = inferred.pipeline && pipeline_check_sinks(inferred.pipeline, inferred.diagnostics);
    catalog_entry_clear(fits ? &inferred : entry);
    if (!fits) *entry = inferred;
    return fits;
}

static bool passes_checks(const struct known_file *known, struct catalog_entry *entry) {
    struct error err;
    /* Starting is what finds an edit that the checkpoint refuses, and a paused pipeline is not started. */
    if (known->is_paused && !pipeline_check_edits(entry->pipeline, &err)) return advice_diagnose(entry, &err, NULL);
    return diagnostics_digest(entry->diagnostics) == known->digest || would_take_rows(entry);
}

static void check_edit(const struct reload *reload, struct catalog_entry *entry) {
    for (size_t i = 0; entry->pipeline && i < reload->known_count; i++) {
        if (strcmp(entry->path, reload->known[i].path) != 0 || passes_checks(&reload->known[i], entry)) continue;
        pipeline_free(entry->pipeline);
        entry->pipeline = NULL;
    }
}

static void *load(void *context) {
    struct reload *reload = context;
    reload->catalog = catalog_load(&reload->arguments, CATALOG_TO_SERVE);
    for (size_t i = 0; i < reload->catalog.count; i++) check_edit(reload, &reload->catalog.entries[i]);
    reload->loaded = true;
    event_active(reload->news, 0, 0);
    return NULL;
}

static void choose_files(struct reload *reload, struct fleet *fleet) {
    struct arguments *arguments = &reload->arguments;
    arguments->operands = NULL;
    arguments->operand_count = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        if (!slot->rereading) continue;
        slot->rereading = REREADING_UNDER_WAY;
        ARENA_PUSH(reload->arena, arguments->operands, arguments->operand_count,
                   arena_strdup(reload->arena, slot->path));
    }
}

struct reload *reload_begin(const struct arguments *arguments, struct fleet *fleet, enum reload_kind kind) {
    struct reload *reload = mem_alloc(sizeof *reload);
    struct arena *arena = arena_new();
    *reload = (struct reload){
        .arguments = *arguments, .news = fleet->setup.news, .kind = kind, .arena = arena, .warnings = {.arena = arena}};
    if (kind == RELOAD_SOME) choose_files(reload, fleet);
    for (size_t i = 0; i < fleet->count; i++) {
        const struct slot *slot = fleet->slots[i];
        if (slot_newest(slot))
            ARENA_PUSH(arena, reload->known, reload->known_count,
                       (struct known_file){arena_strdup(arena, slot->path),
                                           diagnostics_digest(slot_newest(slot)->diagnostics), slot->paused});
    }
    reload->has_thread = pthread_create(&reload->thread, NULL, load, reload) == 0;
    if (!reload->has_thread) load(reload);
    return reload;
}

void reload_free(struct reload *reload) {
    if (!reload) return;
    if (reload->has_thread) pthread_join(reload->thread, NULL);
    catalog_free(&reload->catalog);
    arena_free(reload->arena);
    mem_free(reload);
}

static bool is_inside(const char *path, const char *folder) {
    size_t length = strlen(folder);
    return length && strncmp(path, folder, length) == 0 && (path[length] == '/' || folder[length - 1] == '/');
}

/* A folder that cannot be read says nothing of its files. */
static bool is_in_unread_folder(const struct catalog *catalog, const char *path) {
    for (size_t i = 0; i < catalog->count; i++) {
        const struct catalog_entry *entry = &catalog->entries[i];
        if (!entry->pipeline && entry->absence != ABSENCE_EMPTY_FOLDER && is_inside(path, entry->path)) return true;
    }
    return false;
}

/* Whether it stands for files that were there at the start and have been removed, which is no error. */
static bool is_vacancy(const struct reload *reload, const struct fleet *fleet, const struct catalog_entry *entry) {
    if (reload->kind == RELOAD_FIRST || entry->absence == ABSENCE_NONE) return false;
    for (size_t i = 0; entry->absence == ABSENCE_NO_SUCH_PATH && i < fleet->count; i++)
        if (is_inside(fleet->slots[i]->path, entry->path)) return false;
    return true;
}

static bool has_file(const struct reload *reload, const struct fleet *fleet, const struct slot *slot) {
    for (size_t i = 0; i < reload->catalog.count; i++) {
        const struct catalog_entry *entry = &reload->catalog.entries[i];
        if (strcmp(entry->path, slot->path) == 0) return !is_vacancy(reload, fleet, entry);
    }
    return is_in_unread_folder(&reload->catalog, slot->path);
}

/* A file that was renamed and kept its `name` is the same pipeline. */
static struct slot *slot_for(const struct reload *reload, struct fleet *fleet, const struct catalog_entry *entry) {
    struct slot *slot = fleet_at(fleet, entry->path);
    if (slot) return slot;
    slot = entry->pipeline ? fleet_find(fleet, pipeline_name(entry->pipeline)) : NULL;
    if (!slot || has_file(reload, fleet, slot)) return fleet_add(fleet, entry->path);
    mem_free(slot->path);
    slot->path = mem_strdup(entry->path);
    return slot;
}

static bool fits_in(const struct fleet *fleet, const struct slot *own, const struct catalog_entry *entry) {
    for (size_t i = 0; i < fleet->count; i++) {
        const struct slot *other = fleet->slots[i];
        if (other != own && !other->removed && slot_newest(other) && !catalog_fits_beside(entry, slot_newest(other)))
            return false;
    }
    return true;
}

static const char *after_refusal(const struct slot *slot) {
    if (slot->paused) return "the pipeline stays paused";
    return slot->runner ? "the previous version goes on" : "it is not started";
}

static void refuse(const struct reload *reload, struct slot *slot, const struct catalog_entry *entry) {
    struct buffer why = {.arena = reload->arena};
    diagnostics_render(entry->diagnostics, &why);
    slot_refuse(slot, EXIT_CONFIG, buffer_text(&why));
    slot->change = CHANGE_REFUSED;
    log_diagnostics(NULL, entry->diagnostics);
    if (slot->runner || slot->paused)
        log_message(REPORT_ERROR, slot->name, "the edit of %s is refused; %s", entry->path, after_refusal(slot));
    else
        log_message(REPORT_ERROR, NULL, "%s is not started", entry->path);
}

static bool is_unchanged(const struct slot *slot, const struct catalog_entry *entry) {
    const struct catalog_entry *newest = slot_newest(slot);
    return newest && !slot->removed && strcmp(newest->path, entry->path) == 0 &&
           diagnostics_digest(newest->diagnostics) == diagnostics_digest(entry->diagnostics);
}

static void apply_entry(struct reload *reload, struct fleet *fleet, struct slot *slot, struct catalog_entry *entry) {
    if (!entry->pipeline || !fits_in(fleet, slot, entry)) {
        refuse(reload, slot, entry);
    } else if (!is_unchanged(slot, entry)) {
        log_diagnostics(NULL, entry->diagnostics);
        diagnostics_render(entry->diagnostics, &reload->warnings);
        slot->change = slot_newest(slot) ? CHANGE_EDITED : CHANGE_ADDED;
        slot->start_is_watched = reload->kind != RELOAD_FIRST;
        slot_replace(slot, catalog_take(entry));
    } else {
        slot_refuse(slot, EXIT_OK, NULL);
        if (!slot->end.failure || slot->paused) return;
        slot->change = CHANGE_RESTARTED;
        slot->start_is_watched = true;
        slot_restart(slot, catalog_take(entry));
    }
}

/* What is wrong with its file is told when its turn comes, since its input's new columns may mend that. */
static void enqueue(struct fleet *fleet, struct slot *slot, struct catalog_entry *entry, struct upstreams upstreams) {
    slot->upstreams = upstreams;
    for (size_t i = 0; i < upstreams.count; i++)
        log_message(REPORT_INFO, NULL, "%s runs after %s", entry->path, upstreams.items[i].path);
    if (entry->pipeline && fits_in(fleet, slot, entry)) slot_replace(slot, catalog_take(entry));
}

static void apply_reread(struct reload *reload, struct fleet *fleet, struct slot *slot, struct catalog_entry *entry) {
    bool is_resumed = slot->resume_wanted;
    slot->resume_wanted = false;
    slot->rereading = REREADING_NONE;
    if (slot->runner && !slot->leaving_since_us && runner_stage(slot->runner) < RUNNER_RETRYING) {
        apply_entry(reload, fleet, slot, entry);
    } else if (!entry->pipeline || !fits_in(fleet, slot, entry)) {
        refuse(reload, slot, entry);
        if (!is_resumed && slot->start_wanted && !slot->paused) slot_fail(slot, EXIT_CONFIG, slot->refusal.failure);
    } else {
        if (!is_resumed || !is_unchanged(slot, entry)) log_diagnostics(NULL, entry->diagnostics);
        slot->paused &= !is_resumed;
        slot->start_is_watched = is_resumed;
        slot_restart(slot, catalog_take(entry));
    }
}

static void apply_some(struct reload *reload, struct fleet *fleet) {
    for (size_t i = 0; i < reload->catalog.count; i++) {
        struct slot *slot = fleet_at(fleet, reload->catalog.entries[i].path);
        if (slot && slot->rereading == REREADING_UNDER_WAY)
            apply_reread(reload, fleet, slot, &reload->catalog.entries[i]);
    }
    /* A slot may stand for a folder that could not be read, and that now has files. */
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        if (slot->rereading != REREADING_UNDER_WAY) continue;
        slot->rereading = REREADING_NONE;
        slot->resume_wanted = false;
    }
}

static void apply_all(struct reload *reload, struct fleet *fleet) {
    struct catalog *catalog = &reload->catalog;
    const struct upstreams *order =
        reload->kind == RELOAD_FIRST ? run_order(catalog, fleet->setup.options.available_now, fleet->arena) : NULL;
    struct slot **slots = ARENA_ARRAY(reload->arena, struct slot *, catalog->count);
    for (size_t i = 0; i < catalog->count; i++)
        if (!is_vacancy(reload, fleet, &catalog->entries[i])) slots[i] = slot_for(reload, fleet, &catalog->entries[i]);
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        if (slot->removed || has_file(reload, fleet, slot)) continue;
        slot->change = CHANGE_REMOVED;
        slot_remove(slot);
    }
    /* Known files go first, since an edit may give up a name that a new file takes. */
    for (int known = 1; known >= 0; known--) {
        for (size_t i = 0; i < catalog->count; i++) {
            if (!slots[i] || (known && !slot_newest(slots[i]))) continue;
            if (order && order[i].count)
                enqueue(fleet, slots[i], &catalog->entries[i], order[i]);
            else
                apply_entry(reload, fleet, slots[i], &catalog->entries[i]);
            slots[i] = NULL;
        }
    }
}

void reload_apply(struct reload *reload, struct fleet *fleet) {
    (reload->kind == RELOAD_SOME ? apply_some : apply_all)(reload, fleet);
    reload->applied = true;
    reload->applied_us = clock_steady_us();
}

bool reload_is_over(const struct reload *reload, const struct fleet *fleet) {
    if (!reload->applied) return false;
    int64_t patience_us = reload->kind == RELOAD_FIRST ? START_PATIENCE_US : RELOAD_PATIENCE_US;
    if (reload->kind == RELOAD_SOME || clock_steady_us() - reload->applied_us >= patience_us) return true;
    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->slots[i]->change && !fleet->slots[i]->rereading && !slot_is_settled(fleet->slots[i])) return false;
    return true;
}

static const char *const change_names[] = {"unchanged", "added", "changed", "restarted", "removed", "refused"};

static void append_outcome(struct buffer *out, const struct slot_report *report) {
    const struct slot *slot = report->slot;
    append_escaped(out, str_of(slot->name));
    buffer_printf(out, ": %s", change_names[slot->change]);
    if (slot->change == CHANGE_REFUSED) {
        buffer_printf(out, "; %s", after_refusal(slot));
    } else if (report->condition == CONDITION_STOPPING) {
        buffer_append_text(out, "; it is still busy, and this takes effect once it has stopped");
    } else if (report->condition != CONDITION_RUNNING && !slot->removed) {
        buffer_printf(out, "; %s", condition_names[report->condition]);
        if (report->problem && report->condition != CONDITION_FAILED) {
            buffer_append_text(out, ": ");
            append_escaped(out, str_of(report->problem));
        }
    }
    buffer_append_char(out, '\n');
}

struct reload_account reload_end(const struct reload *reload, struct fleet *fleet, struct arena *arena) {
    struct reload_account account = {EXIT_OK, {.arena = arena}, {.arena = arena}, {.arena = arena}};
    if (reload->warnings.length) buffer_append(&account.problems, reload->warnings.data, reload->warnings.length);
    size_t counts[COUNT_OF(change_names)] = {0};
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        counts[slot->change]++;
        if (!slot->change) continue;
        struct slot_report report = slot_report(slot, arena);
        struct runner_end end = slot->change == CHANGE_REFUSED ? slot->refusal : slot->end;
        bool failed = end.failure && !slot->removed;
        if (failed) buffer_append_text(&account.problems, end.failure);
        append_outcome(failed ? &account.problems : &account.changes, &report);
        if (failed && account.status != EXIT_FAILED) account.status = end.status;
        slot->change = CHANGE_NONE;
    }
    for (size_t i = 1; i < COUNT_OF(counts); i++)
        if (counts[i]) buffer_printf(&account.summary, "%zu %s, ", counts[i], change_names[i]);
    buffer_printf(&account.summary, "%zu %s", counts[CHANGE_NONE], change_names[CHANGE_NONE]);
    return account;
}
