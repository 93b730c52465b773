#include "daemon/service/slot.h"

#include "config/size_text.h"
#include "core/base/memory.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "daemon/service/log.h"
#include "daemon/service/memory_limits.h"
#include "daemon/service/terminal.h"

#include <event2/event.h>

/* How long a runner that is asked to end may go on with its batch: for a reload, for a pause, and to publish it. */
#define BATCH_GRACE_US (10 * US_PER_SECOND)
#define PAUSE_GRACE_US (300 * US_PER_MS)
#define PUBLISH_GRACE_US US_PER_SECOND
/* A sink that takes this long without a warning counts as down. */
#define BLOCKED_AFTER_US (5 * US_PER_SECOND)

const char *const status_names[] = {"running", "starting", "waiting",  "blocked", "retrying", "stopping",
                                    "paused",  "finished", "disabled", "failed",  "invalid"};

static void set_end(struct run_result *end, struct run_result value) {
    mem_free(end->failure);
    *end = value;
}

static void drop_version(struct pipeline_file **version) {
    pipeline_file_free(*version);
    *version = NULL;
}

static void set_current(struct slot *slot, struct pipeline_file *version) {
    if (slot->opened_checkpoint && strcmp(slot->opened_checkpoint, pipeline_checkpoint_path(version->pipeline)) == 0)
        pipeline_expect_checkpoint(version->pipeline);
    pipeline_file_free(slot->current);
    slot->current = version;
    slot->is_linked = false;
    mem_free(slot->name);
    slot->name = mem_strdup(pipeline_name(version->pipeline));
}

static bool is_enabled(const struct slot *slot) { return slot->current && pipeline_enabled(slot->current->pipeline); }

struct slot *service_add(struct service *service, const char *path) {
    struct slot *slot = mem_alloc(sizeof *slot);
    *slot = (struct slot){.path = mem_strdup(path),
                          .name = mem_strdup(path_name(path)),
                          .stats = stats_new(),
                          .member = chain_member_new()};
    char *extension = strrchr(slot->name, '.');
    if (extension && extension != slot->name) *extension = '\0';
    service->slots = mem_resize(service->slots, (service->count + 1) * sizeof *service->slots);
    return service->slots[service->count++] = slot;
}

static void slot_free(struct slot *slot) {
    pipeline_file_free(slot->current);
    pipeline_file_free(slot->next);
    pipeline_file_free(slot->previous);
    stats_free(slot->stats);
    chain_member_free(slot->member);
    mem_free(slot->end.failure);
    mem_free(slot->refusal.failure);
    mem_free(slot->opened_checkpoint);
    mem_free(slot->path);
    mem_free(slot->name);
    mem_free(slot);
}

void service_free(struct service *service) {
    for (size_t i = 0; i < service->count; i++) slot_free(service->slots[i]);
    mem_free(service->slots);
    arena_free(service->arena);
}

struct slot *service_find(const struct service *service, const char *name) {
    struct slot *found = NULL;
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        if (strcmp(slot->name, name) != 0) continue;
        if (is_enabled(slot) && !slot->removed) return slot;
        if (!found) found = slot;
    }
    return found;
}

struct slot *service_at(const struct service *service, const char *path) {
    for (size_t i = 0; i < service->count; i++)
        if (strcmp(service->slots[i]->path, path) == 0) return service->slots[i];
    return NULL;
}

static bool will_run(const struct slot *slot) {
    return slot->start_wanted || slot->paused || slot->rereading || slot->upstreams.count;
}

bool service_is_alive(const struct service *service) {
    for (size_t i = 0; i < service->count; i++)
        if (service->slots[i]->runner || (!service->stopping && will_run(service->slots[i]))) return true;
    return false;
}

void service_stop(struct service *service) {
    service->stopping = true;
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        if (!slot->runner) continue;
        slot->stopping_since_us = clock_steady_us();
        runner_stop(slot->runner);
    }
}

struct pipeline_file *slot_newest(const struct slot *slot) {
    return slot->next ? slot->next : slot->current;
}

static void ask_to_stop(struct slot *slot) {
    if (!slot->runner || slot->stopping_since_us) return;
    slot->stopping_since_us = clock_steady_us();
    runner_wind_down(slot->runner);
}

void slot_refuse(struct slot *slot, enum exit_status status, const char *why) {
    set_end(&slot->refusal, (struct run_result){status, why ? mem_strdup(why) : NULL});
}

void slot_replace(struct slot *slot, struct pipeline_file *version) {
    AUTO_ARENA struct arena *arena = arena_new();
    if (!slot->next && !slot->previous) slot->previous_was_running = slot_report(slot, arena).status == STATUS_RUNNING;
    pipeline_file_free(slot->next);
    slot->next = version;
    slot->removed = false;
    slot->start_wanted = true;
    slot_refuse(slot, EXIT_OK, NULL);
    ask_to_stop(slot);
}

void slot_restart(struct slot *slot, struct pipeline_file *version) {
    slot_replace(slot, version);
    drop_version(&slot->previous);
    slot->has_no_rollback = true;
}

void slot_fail(struct slot *slot, enum exit_status status, const char *why) {
    slot->start_wanted = false;
    set_end(&slot->end, (struct run_result){status, mem_strdup(why)});
}

void slot_remove(struct slot *slot) {
    slot->removed = true;
    slot->start_wanted = slot->resume_wanted = slot->paused = false;
    slot->rereading = REREADING_NONE;
    slot->upstreams.count = 0;
    ask_to_stop(slot);
}

void slot_pause(struct slot *slot) {
    slot->paused = true;
    slot->resume_wanted = false;
    ask_to_stop(slot);
}

void slot_resume(struct slot *slot) {
    slot->resume_wanted = true;
    slot->rereading = REREADING_WANTED;
    slot->upstreams.count = 0;
}

bool slot_has_outcome(const struct slot *slot) {
    if (slot->rereading) return false;
    if (!slot->runner) return !slot->next && (!slot->start_wanted || slot->paused || slot->upstreams.count);
    enum runner_stage stage = runner_stage(slot->runner);
    return !slot->stopping_since_us && (stage == RUNNER_OPEN || stage == RUNNER_RETRYING);
}

static void roll_back(struct slot *slot, struct run_result end) {
    set_current(slot, slot->previous);
    slot->previous = NULL;
    set_end(&slot->refusal, end);
    slot->start_wanted = true;
    if (slot->change) slot->change = CHANGE_REFUSED;
    log_message(REPORT_ERROR, slot->name, "the edit of %s is refused; the previous version goes on", slot->path);
}

static void reap(struct service *service, struct slot *slot) {
    bool opened = runner_has_opened(slot->runner), was_asked = slot->stopping_since_us != 0;
    struct run_result end = runner_finish(slot->runner);
    slot->runner = NULL;
    slot->stopping_since_us = 0;
    if (opened) {
        drop_version(&slot->previous);
        mem_free(slot->opened_checkpoint);
        slot->opened_checkpoint = mem_strdup(pipeline_checkpoint_path(slot->current->pipeline));
    }
    if (end.failure && slot->previous && !slot->next && !slot->removed) {
        roll_back(slot, end);
        return;
    }
    set_end(&slot->end, end);
    service->saw_end |= !was_asked && (opened || !slot->start_is_watched);
    /* Only a version that was stopped without a failure is worth rolling back to. */
    if (slot->next && !slot->previous && was_asked && !end.failure && !slot->has_no_rollback) {
        slot->previous = slot->current;
        slot->current = NULL;
    }
}

static void adopt_next(struct slot *slot) {
    set_current(slot, slot->next);
    slot->next = NULL;
    slot->has_no_rollback = false;
    set_end(&slot->end, (struct run_result){0});
    if (is_enabled(slot)) return;
    drop_version(&slot->previous);
    slot->paused = false;
    log_message(REPORT_INFO, slot->name, "not started: it has 'enabled: false'");
}

static void enforce_grace_period(const struct service *service, struct slot *slot) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct stats_snapshot snapshot = stats_read(slot->stats, arena);
    int64_t waited_us = clock_steady_us() - slot->stopping_since_us;
    bool is_over = snapshot.phase == PHASE_PUBLISHING ? MIN(waited_us, snapshot.phase_us) >= PUBLISH_GRACE_US
                                                      : slot->paused && waited_us >= PAUSE_GRACE_US;
    if (is_over || waited_us >= BATCH_GRACE_US)
        runner_stop(slot->runner);
    else
        event_add(service->setup.wakeup, &(struct timeval){.tv_usec = CANCEL_CHECK_MS * US_PER_MS});
}

/* Whether a pipeline that is stopping, as after its file was removed, still has this slot's checkpoint open. */
static bool checkpoint_is_held(const struct service *service, const struct slot *slot) {
    const char *path = pipeline_checkpoint_path(slot->current->pipeline);
    for (size_t i = 0; i < service->count; i++) {
        const struct slot *other = service->slots[i];
        if (other->stopping_since_us && strcmp(pipeline_checkpoint_path(other->current->pipeline), path) == 0)
            return true;
    }
    return false;
}

static void fail_downstream(struct slot *slot, const struct slot *upstream) {
    AUTO_FREE char *why = mem_printf("not run, because it reads what '%s' writes, and that pipeline %s", upstream->name,
                                     slot_newest(upstream) ? "failed" : "is invalid");
    log_message(REPORT_ERROR, slot->name, "%s", why);
    AUTO_BUFFER struct buffer line = {0};
    append_escaped_line(&line, "%s", why);
    slot_fail(slot, upstream->end.failure ? upstream->end.status : EXIT_CONFIG, buffer_text(&line));
}

/* True when the slot's upstreams have just ended. Its file is then read again, since its input may have new columns. */
static bool end_wait(const struct service *service, struct slot *slot) {
    const struct slot *failed = NULL;
    for (size_t i = 0; i < slot->upstreams.count; i++) {
        const struct slot *upstream = service_at(service, slot->upstreams.items[i].path);
        if (!upstream) continue;
        if (upstream->runner || will_run(upstream)) return false;
        if (!failed && slot->upstreams.items[i].is_needed && (upstream->end.failure || !slot_newest(upstream)))
            failed = upstream;
    }
    if (!slot->upstreams.count) return false;
    slot->upstreams.count = 0;
    if (failed)
        fail_downstream(slot, failed);
    else
        slot->rereading = REREADING_WANTED;
    return true;
}

static void start_if_wanted(const struct service *service, struct slot *slot) {
    if (slot->runner || !slot->start_wanted || slot->rereading || slot->upstreams.count) return;
    slot->start_wanted = is_enabled(slot) && !service->stopping;
    if (!slot->start_wanted || slot->paused || checkpoint_is_held(service, slot)) return;
    struct runner_setup setup = service->setup;
    setup.file = slot->current;
    setup.stats = slot->stats;
    /* Under available_now a reader starts after its writers have ended, so it has no need to watch their lag. */
    setup.options.chain = setup.options.available_now ? NULL : chain_of(slot->member);
    setup.rollback = !slot->previous              ? ROLLBACK_NEVER
                     : slot->previous_was_running ? ROLLBACK_ALWAYS
                                                  : ROLLBACK_UNLESS_TRANSIENT;
    set_end(&slot->end, (struct run_result){0});
    slot->start_wanted = false;
    slot->runner = runner_start(setup);
}

static bool is_gone(const struct slot *slot) { return slot->removed && !slot->runner && !slot->change; }

static void link_chains(struct service *service) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct chain_member **members = ARENA_ARRAY(arena, struct chain_member *, service->count);
    const struct pipeline **pipelines = ARENA_ARRAY(arena, const struct pipeline *, service->count);
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        members[i] = slot->member;
        pipelines[i] = is_enabled(slot) && !is_gone(slot) ? slot->current->pipeline : NULL;
        slot->is_linked = true;
    }
    chains_link(members, pipelines, service->count);
}

/* A paused or finished pipeline keeps its share, so that limits change only with the files. */
static void fit_memory_limits(struct service *service) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct pipeline **pipelines = NULL;
    size_t count = 0;
    for (size_t i = 0; i < service->count; i++) {
        const struct slot *slot = service->slots[i];
        if (is_enabled(slot) && !is_gone(slot)) ARENA_PUSH(arena, pipelines, count, slot->current->pipeline);
    }
    struct usable_memory usable = usable_memory();
    uint64_t needed = memory_limits_fit(pipelines, count, usable.bytes);
    if (count && needed > usable.bytes && needed != service->needed_bytes)
        log_message(REPORT_WARNING, NULL,
                    "weir has %s of memory (%s%s), but may need %s to keep %s busy; lower memory_limit, run fewer "
                    "pipelines, or give it more",
                    size_text((int64_t)usable.bytes).text, usable.is_half ? "half of " : "", usable.bound,
                    size_text((int64_t)needed).text, count_text((int64_t)count, "pipelines").text);
    service->needed_bytes = needed;
}

void service_advance(struct service *service) {
    bool is_linked = true;
    for (size_t i = 0; i < service->count; i++) {
        struct slot *slot = service->slots[i];
        if (slot->runner && runner_stage(slot->runner) == RUNNER_ENDED) reap(service, slot);
        if (slot->runner && runner_has_opened(slot->runner)) drop_version(&slot->previous);
        if (slot->stopping_since_us) enforce_grace_period(service, slot);
        if (!slot->runner && slot->next) adopt_next(slot);
        is_linked &= slot->is_linked && !is_gone(slot);
    }
    if (!is_linked) {
        link_chains(service);
        fit_memory_limits(service);
    }
    size_t kept = 0;
    for (size_t i = 0; i < service->count; i++) {
        if (is_gone(service->slots[i]))
            slot_free(service->slots[i]);
        else
            service->slots[kept++] = service->slots[i];
    }
    service->count = kept;
    for (bool changed = !service->stopping; changed;) {
        changed = false;
        for (size_t i = 0; i < service->count; i++) changed |= end_wait(service, service->slots[i]);
    }
    for (size_t i = 0; i < service->count; i++) start_if_wanted(service, service->slots[i]);
}

static enum pipeline_status status_of(const struct slot *slot, const struct stats_snapshot *snapshot) {
    if (!slot->runner) {
        if (!slot_newest(slot)) return STATUS_INVALID;
        if (slot->paused) return STATUS_PAUSED;
        if (slot->upstreams.count) return STATUS_WAITING;
        if (slot->start_wanted) return STATUS_STARTING;
        if (slot->end.failure) return STATUS_FAILED;
        return is_enabled(slot) ? STATUS_FINISHED : STATUS_DISABLED;
    }
    enum runner_stage stage = runner_stage(slot->runner);
    if (slot->stopping_since_us || stage == RUNNER_ENDED) return STATUS_STOPPING;
    if (stage != RUNNER_OPEN) return stage == RUNNER_OPENING ? STATUS_STARTING : STATUS_RETRYING;
    if (snapshot->phase == PHASE_PUBLISHING && (snapshot->warning || snapshot->phase_us >= BLOCKED_AFTER_US))
        return STATUS_BLOCKED;
    return snapshot->phase == PHASE_UNREACHABLE ? STATUS_WAITING : STATUS_RUNNING;
}

static const char *first_line(const char *text, struct arena *arena) {
    return arena_strndup(arena, text, strcspn(text, "\n"));
}

struct slot_report slot_report(const struct slot *slot, struct arena *arena) {
    struct slot_report report = {.slot = slot, .stats = stats_read(slot->stats, arena)};
    report.status = status_of(slot, &report.stats);
    if (slot->runner) report.batch = runner_current_batch(slot->runner);
    if (is_enabled(slot)) report.memory = memory_use_of(pipeline_budget(slot->current->pipeline));
    if (report.status == STATUS_FAILED)
        report.problem = first_line(slot->end.failure, arena);
    else if (report.status == STATUS_WAITING && slot->upstreams.count)
        report.problem = "it runs after the pipelines whose output it reads";
    else if (report.status == STATUS_BLOCKED && !report.stats.warning)
        report.problem = "a sink has not yet taken the last batch";
    else if (report.status >= STATUS_WAITING && report.status <= STATUS_RETRYING)
        report.problem = report.stats.warning;
    else if (slot->refusal.failure)
        report.problem = arena_printf(arena, "%s%s", slot->current ? "its edit was refused: " : "",
                                      first_line(slot->refusal.failure, arena));
    return report;
}
