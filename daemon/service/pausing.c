#include "daemon/service/pausing.h"

#include "core/base/memory.h"
#include "core/os/clock.h"
#include "daemon/service/log.h"
#include "daemon/service/terminal.h"

#define TIMEOUT_US (20 * US_PER_SECOND)

struct pause_request {
    struct pause_request *next;
    struct client *client;
    char *name, *path; /* A resume finds its slot by the path, since the file may now give another name. */
    bool pause;
    int64_t deadline_us; /* On the steady clock. */
};

/* Answers with the result's failure, if it has one, and then the line "NAME: outcome". */
static void answer(struct client *client, struct run_result result, const char *name, const char *outcome) {
    AUTO_BUFFER struct buffer text = {0};
    if (result.failure) buffer_append_text(&text, result.failure);
    append_escaped_line(&text, "%s: %s", name, outcome);
    bool ok = result.status == EXIT_OK;
    client_answer(client, result.status, ok ? buffer_text(&text) : "", ok ? "" : buffer_text(&text));
}

static const char *obstacle(const struct slot *slot, bool pause) {
    if (!slot || slot->removed) return "there is no such pipeline; `weir status` lists them";
    if (!pause) return NULL;
    if (!slot_newest(slot)) return "its file is invalid; correct it, then run `weir reload`";
    if (!pipeline_enabled(slot_newest(slot)->pipeline))
        return "it has 'enabled: false'; change that, then run `weir reload`";
    if (!slot->runner && !slot->paused && !slot->start_wanted) return "it is not running";
    return NULL;
}

void pausing_ask(struct pause_request **requests, struct service *service, struct client *client, bool pause,
                 const char *name) {
    struct slot *slot = service_find(service, name);
    const char *why_not = obstacle(slot, pause);
    if (why_not) {
        answer(client, (struct run_result){EXIT_FAILED}, name, why_not);
        return;
    }
    log_message(REPORT_INFO, slot->name, "%s, as user %u asked", pause ? "pausing" : "resuming", client_user(client));
    if (pause)
        slot_pause(slot);
    else
        slot_resume(slot);
    struct pause_request *request = mem_alloc(sizeof *request);
    *request = (struct pause_request){
        *requests, client, mem_strdup(name), mem_strdup(slot->path), pause, clock_steady_us() + TIMEOUT_US};
    *requests = request;
}

/* Sets `*result` unless the request has failed for a reason that the text alone gives. */
static const char *outcome_of(const struct slot *slot, bool pause, struct run_result *result, struct arena *arena) {
    struct slot_report report = slot_report(slot, arena);
    const char *status = status_names[report.status];
    if (slot->rereading && !pause) return "its file is still being read, and it is resumed after that";
    if (slot->refusal.failure && !pause) {
        *result = slot->refusal;
        return arena_printf(arena, "its file is refused, and it is still %s; correct the file, or undo the edit",
                            status);
    }
    if (report.status == STATUS_DISABLED && !pause) return "it has 'enabled: false'; change that, and resume it again";
    if (report.status == STATUS_FAILED) {
        *result = slot->end;
        return status;
    }
    if (slot->paused != pause) return "a later request has undone this one";
    if (report.status == STATUS_STOPPING && pause) return "it is still busy, and is paused once it has stopped";
    result->status = EXIT_OK;
    return report.problem ? arena_printf(arena, "%s; %s", status, report.problem) : status;
}

static bool try_to_answer(const struct pause_request *request, const struct service *service) {
    const struct slot *slot = service_at(service, request->path);
    if (!slot) slot = service_find(service, request->name);
    struct run_result result = {EXIT_FAILED};
    if (service->stopping || !slot) {
        answer(request->client, result, request->name, slot ? "weir is stopping" : "a reload has removed it");
        return true;
    }
    if (!slot_has_outcome(slot) && clock_steady_us() < request->deadline_us) return false;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *outcome = outcome_of(slot, request->pause, &result, arena);
    answer(request->client, result, slot->name, outcome);
    return true;
}

void pausing_advance(struct pause_request **requests, const struct service *service) {
    for (struct pause_request **link = requests; *link;) {
        struct pause_request *request = *link;
        if (!try_to_answer(request, service)) {
            link = &request->next;
            continue;
        }
        *link = request->next;
        mem_free(request->name);
        mem_free(request->path);
        mem_free(request);
    }
}
