#include "daemon/service/slot.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "daemon/service/log.h"
#include "daemon/service/terminal.h"

/* How long a runner that is asked to end has for its batch, and how long for a sink to take one that is committed. */
#define BATCH_GRACE_US (10 * US_PER_SECOND)
#define PUBLISH_GRACE_US US_PER_SECOND
/* A sink that takes this long without a word counts as down. */
#define BLOCKED_AFTER_US (5 * US_PER_SECOND)

const char *const condition_names[] = {"running", "starting", "waiting",  "blocked", "retrying", "stopping",
                                       "paused",  "finished", "disabled", "failed",  "invalid"};

static void set_end(struct runner_end *end, struct runner_end value) {
    mem_free(end->failure);
    *end = value;
}

static void drop_version(struct catalog_entry **version) {
    catalog_entry_free(*version);
    *version = NULL;
}

static void set_current(struct slot *slot, struct catalog_entry *version) {
    if (slot->opened_checkpoint && strcmp(slot->opened_checkpoint, pipeline_checkpoint_path(version->pipeline)) == 0)
        pipeline_expect_checkpoint(version->pipeline);
    slot->current = version;
    slot->is_linked = false;
    mem_free(slot->name);
    slot->name = mem_strdup(pipeline_name(version->pipeline));
}

static bool is_enabled(const struct slot *slot) { return slot->current && pipeline_enabled(slot->current->pipeline); }

struct slot *fleet_add(struct fleet *fleet, const char *path) {
    struct slot *slot = mem_alloc(sizeof *slot);
    *slot = (struct slot){.path = mem_strdup(path),
                          .name = mem_strdup(path_name(path)),
                          .vitals = vitals_new(),
                          .member = chain_member_new()};
    char *extension = strrchr(slot->name, '.');
    if (extension && extension != slot->name) *extension = '\0';
    fleet->slots = mem_resize(fleet->slots, (fleet->count + 1) * sizeof *fleet->slots);
    return fleet->slots[fleet->count++] = slot;
}

static void slot_free(struct slot *slot) {
    catalog_entry_free(slot->current);
    catalog_entry_free(slot->next);
    catalog_entry_free(slot->previous);
    vitals_free(slot->vitals);
    chain_member_free(slot->member);
    mem_free(slot->end.failure);
    mem_free(slot->refusal.failure);
    mem_free(slot->opened_checkpoint);
    mem_free(slot->path);
    mem_free(slot->name);
    mem_free(slot);
}

void fleet_free(struct fleet *fleet) {
    for (size_t i = 0; i < fleet->count; i++) slot_free(fleet->slots[i]);
    mem_free(fleet->slots);
    arena_free(fleet->arena);
}

struct slot *fleet_find(const struct fleet *fleet, const char *name) {
    struct slot *found = NULL;
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        if (strcmp(slot->name, name) != 0) continue;
        if (is_enabled(slot) && !slot->removed) return slot;
        if (!found) found = slot;
    }
    return found;
}

struct slot *fleet_at(const struct fleet *fleet, const char *path) {
    for (size_t i = 0; i < fleet->count; i++)
        if (strcmp(fleet->slots[i]->path, path) == 0) return fleet->slots[i];
    return NULL;
}

static bool will_run(const struct slot *slot) {
    return slot->start_wanted || slot->paused || slot->rereading || slot->upstreams.count;
}

bool fleet_is_alive(const struct fleet *fleet) {
    for (size_t i = 0; i < fleet->count; i++)
        if (fleet->slots[i]->runner || (!fleet->stopping && will_run(fleet->slots[i]))) return true;
    return false;
}

void fleet_stop(struct fleet *fleet) {
    fleet->stopping = true;
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        if (!slot->runner) continue;
        slot->leaving_since_us = clock_steady_us();
        runner_stop(slot->runner);
    }
}

struct catalog_entry *slot_newest(const struct slot *slot) {
    return slot->next ? slot->next : slot->current;
}

static void ask_to_leave(struct slot *slot) {
    if (!slot->runner || slot->leaving_since_us) return;
    slot->leaving_since_us = clock_steady_us();
    runner_wind_down(slot->runner);
}

void slot_refuse(struct slot *slot, enum exit_status status, const char *why) {
    set_end(&slot->refusal, (struct runner_end){status, why ? mem_strdup(why) : NULL});
}

void slot_replace(struct slot *slot, struct catalog_entry *version) {
    AUTO_ARENA struct arena *arena = arena_new();
    if (!slot->next && !slot->previous)
        slot->previous_was_well = slot_report(slot, arena).condition == CONDITION_RUNNING;
    catalog_entry_free(slot->next);
    slot->next = version;
    slot->removed = false;
    slot->start_wanted = true;
    slot_refuse(slot, EXIT_OK, NULL);
    ask_to_leave(slot);
}

void slot_restart(struct slot *slot, struct catalog_entry *version) {
    slot_replace(slot, version);
    drop_version(&slot->previous);
    slot->has_no_fallback = true;
}

void slot_fail(struct slot *slot, enum exit_status status, const char *why) {
    slot->start_wanted = false;
    set_end(&slot->end, (struct runner_end){status, mem_strdup(why)});
}

void slot_remove(struct slot *slot) {
    slot->removed = true;
    slot->start_wanted = slot->resume_wanted = slot->paused = false;
    slot->rereading = REREADING_NONE;
    slot->upstreams.count = 0;
    ask_to_leave(slot);
}

void slot_pause(struct slot *slot) {
    slot->paused = true;
    slot->resume_wanted = false;
    ask_to_leave(slot);
}

void slot_resume(struct slot *slot) {
    slot->resume_wanted = true;
    slot->rereading = REREADING_WANTED;
    slot->upstreams.count = 0;
}

bool slot_is_settled(const struct slot *slot) {
    if (slot->rereading) return false;
    if (!slot->runner) return !slot->next && (!slot->start_wanted || slot->paused || slot->upstreams.count);
    enum runner_stage stage = runner_stage(slot->runner);
    return !slot->leaving_since_us && (stage == RUNNER_OPEN || stage == RUNNER_RETRYING);
}

static void go_back(struct slot *slot, struct runner_end end) {
    drop_version(&slot->current);
    set_current(slot, slot->previous);
    slot->previous = NULL;
    set_end(&slot->refusal, end);
    slot->start_wanted = true;
    if (slot->change) slot->change = CHANGE_REFUSED;
    log_message(REPORT_ERROR, slot->name, "the edit of %s is refused; the previous version goes on", slot->path);
}

static void reap(struct fleet *fleet, struct slot *slot) {
    bool opened = runner_has_opened(slot->runner), was_asked = slot->leaving_since_us != 0;
    struct runner_end end = runner_finish(slot->runner);
    slot->runner = NULL;
    slot->leaving_since_us = 0;
    if (opened) {
        drop_version(&slot->previous);
        mem_free(slot->opened_checkpoint);
        slot->opened_checkpoint = mem_strdup(pipeline_checkpoint_path(slot->current->pipeline));
    }
    if (end.failure && slot->previous && !slot->next && !slot->removed) {
        go_back(slot, end);
        return;
    }
    set_end(&slot->end, end);
    fleet->saw_end |= !was_asked && (opened || !slot->start_is_watched);
    /* Only a version that was stopped while it worked is worth going back to. */
    if (slot->next && !slot->previous && was_asked && !end.failure && !slot->has_no_fallback) {
        slot->previous = slot->current;
        slot->current = NULL;
    }
}

static void adopt_next(struct slot *slot) {
    catalog_entry_free(slot->current);
    set_current(slot, slot->next);
    slot->next = NULL;
    slot->has_no_fallback = false;
    set_end(&slot->end, (struct runner_end){0});
    if (is_enabled(slot)) return;
    drop_version(&slot->previous);
    slot->paused = false;
    log_message(REPORT_INFO, slot->name, "not started: it has 'enabled: false'");
}

static void hurry(struct slot *slot) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct figures figures = vitals_read(slot->vitals, arena);
    int64_t waited_us = clock_steady_us() - slot->leaving_since_us;
    bool is_stuck = figures.phase == PHASE_PUBLISHING && MIN(waited_us, figures.phase_us) >= PUBLISH_GRACE_US;
    if (is_stuck || waited_us >= BATCH_GRACE_US) runner_stop(slot->runner);
}

/* By a pipeline on its way out, whose file was removed or has named another. */
static bool checkpoint_is_held(const struct fleet *fleet, const struct slot *slot) {
    const char *path = pipeline_checkpoint_path(slot->current->pipeline);
    for (size_t i = 0; i < fleet->count; i++) {
        const struct slot *other = fleet->slots[i];
        if (other->leaving_since_us && strcmp(pipeline_checkpoint_path(other->current->pipeline), path) == 0)
            return true;
    }
    return false;
}

static void fail_below(struct slot *slot, const struct slot *upstream) {
    AUTO_FREE char *why = mem_printf("not run, because it reads what '%s' writes, and that pipeline %s", upstream->name,
                                     slot_newest(upstream) ? "failed" : "is invalid");
    log_message(REPORT_ERROR, slot->name, "%s", why);
    AUTO_BUFFER struct buffer line = {0};
    append_escaped(&line, str_of(why));
    buffer_append_char(&line, '\n');
    slot_fail(slot, upstream->end.failure ? upstream->end.status : EXIT_CONFIG, buffer_text(&line));
}

/* True when its wait has just ended. Its file is then read again, since the columns of its input may be new. */
static bool end_wait(const struct fleet *fleet, struct slot *slot) {
    const struct slot *failed = NULL;
    for (size_t i = 0; i < slot->upstreams.count; i++) {
        const struct slot *upstream = fleet_at(fleet, slot->upstreams.items[i].path);
        if (!upstream) continue;
        if (upstream->runner || will_run(upstream)) return false;
        if (!failed && slot->upstreams.items[i].is_needed && (upstream->end.failure || !slot_newest(upstream)))
            failed = upstream;
    }
    if (!slot->upstreams.count) return false;
    slot->upstreams.count = 0;
    if (failed)
        fail_below(slot, failed);
    else
        slot->rereading = REREADING_WANTED;
    return true;
}

static void start_if_wanted(const struct fleet *fleet, struct slot *slot) {
    if (slot->runner || !slot->start_wanted || slot->rereading || slot->upstreams.count) return;
    slot->start_wanted = is_enabled(slot) && !fleet->stopping;
    if (!slot->start_wanted || slot->paused || checkpoint_is_held(fleet, slot)) return;
    struct runner_setup setup = fleet->setup;
    setup.entry = slot->current;
    setup.vitals = slot->vitals;
    /* A finite run of a folder orders its pipelines instead. */
    setup.options.chain = setup.options.available_now ? NULL : chain_of(slot->member);
    setup.probation = !slot->previous           ? PROBATION_NONE
                      : slot->previous_was_well ? PROBATION_ALL_FAILURES
                                                : PROBATION_LASTING_FAILURES;
    set_end(&slot->end, (struct runner_end){0});
    slot->start_wanted = false;
    slot->runner = runner_start(setup);
}

static bool is_gone(const struct slot *slot) { return slot->removed && !slot->runner && !slot->change; }

static void link_chains(struct fleet *fleet) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct chain_member **members = ARENA_ARRAY(arena, struct chain_member *, fleet->count);
    const struct pipeline **pipelines = ARENA_ARRAY(arena, const struct pipeline *, fleet->count);
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        members[i] = slot->member;
        pipelines[i] = is_enabled(slot) && !is_gone(slot) ? slot->current->pipeline : NULL;
        slot->is_linked = true;
    }
    chains_link(members, pipelines, fleet->count);
}

void fleet_advance(struct fleet *fleet) {
    bool is_linked = true;
    for (size_t i = 0; i < fleet->count; i++) {
        struct slot *slot = fleet->slots[i];
        if (slot->runner && runner_stage(slot->runner) == RUNNER_ENDED) reap(fleet, slot);
        if (slot->runner && runner_has_opened(slot->runner)) drop_version(&slot->previous);
        if (slot->leaving_since_us) hurry(slot);
        if (!slot->runner && slot->next) adopt_next(slot);
        is_linked &= slot->is_linked && !is_gone(slot);
    }
    if (!is_linked) link_chains(fleet);
    size_t kept = 0;
    for (size_t i = 0; i < fleet->count; i++) {
        if (is_gone(fleet->slots[i]))
            slot_free(fleet->slots[i]);
        else
            fleet->slots[kept++] = fleet->slots[i];
    }
    fleet->count = kept;
    for (bool changed = !fleet->stopping; changed;) {
        changed = false;
        for (size_t i = 0; i < fleet->count; i++) changed |= end_wait(fleet, fleet->slots[i]);
    }
    for (size_t i = 0; i < fleet->count; i++) start_if_wanted(fleet, fleet->slots[i]);
}

static enum condition condition_of(const struct slot *slot, const struct figures *figures) {
    if (!slot->runner) {
        if (!slot_newest(slot)) return CONDITION_INVALID;
        if (slot->paused) return CONDITION_PAUSED;
        if (slot->upstreams.count) return CONDITION_WAITING;
        if (slot->start_wanted) return CONDITION_STARTING;
        if (slot->end.failure) return CONDITION_FAILED;
        return is_enabled(slot) ? CONDITION_FINISHED : CONDITION_DISABLED;
    }
    enum runner_stage stage = runner_stage(slot->runner);
    if (slot->leaving_since_us || stage == RUNNER_ENDED) return CONDITION_STOPPING;
    if (stage != RUNNER_OPEN) return stage == RUNNER_OPENING ? CONDITION_STARTING : CONDITION_RETRYING;
    if (figures->phase == PHASE_PUBLISHING && (figures->trouble || figures->phase_us >= BLOCKED_AFTER_US))
        return CONDITION_BLOCKED;
    return figures->phase == PHASE_UNREACHABLE ? CONDITION_WAITING : CONDITION_RUNNING;
}

static const char *first_line(const char *text, struct arena *arena) {
    return arena_strndup(arena, text, strcspn(text, "\n"));
}

struct slot_report slot_report(const struct slot *slot, struct arena *arena) {
    struct slot_report report = {.slot = slot, .figures = vitals_read(slot->vitals, arena)};
    report.condition = condition_of(slot, &report.figures);
    if (report.condition == CONDITION_FAILED)
        report.problem = first_line(slot->end.failure, arena);
    else if (report.condition == CONDITION_WAITING && slot->upstreams.count)
        report.problem = "it runs after the pipelines whose output it reads";
    else if (report.condition == CONDITION_BLOCKED && !report.figures.trouble)
        report.problem = "a sink has not yet taken the last batch";
    else if (report.condition >= CONDITION_WAITING && report.condition <= CONDITION_RETRYING)
        report.problem = report.figures.trouble;
    else if (slot->refusal.failure)
        report.problem = arena_printf(arena, "%s%s", slot->current ? "its edit was refused: " : "",
                                      first_line(slot->refusal.failure, arena));
    return report;
}
