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
    int64_t asked_us;
};

/* `before` is whole lines, or NULL. */
static void answer(struct client *client, enum exit_status status, const char *before, const char *name,
                   const char *outcome) {
    AUTO_BUFFER struct buffer text = {0};
    if (before) buffer_append_text(&text, before);
    AUTO_FREE char *line = mem_printf("%s: %s", name, outcome);
    append_escaped(&text, str_of(line));
    buffer_append_char(&text, '\n');
    client_answer(client, status, status == EXIT_OK ? buffer_text(&text) : "",
                  status == EXIT_OK ? "" : buffer_text(&text));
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

void pausing_ask(struct pausing *pausing, struct service *service, struct client *client, bool pause,
                 const char *name) {
    struct slot *slot = service_find(service, name);
    const char *why_not = obstacle(slot, pause);
    if (why_not) {
        answer(client, EXIT_FAILED, NULL, name, why_not);
        return;
    }
    log_message(REPORT_INFO, slot->name, "%s, as user %u asked", pause ? "pausing" : "resuming", client_user(client));
    if (pause)
        slot_pause(slot);
    else
        slot_resume(slot);
    struct pause_request *request = mem_alloc(sizeof *request);
    *request = (struct pause_request){pausing->requests,      client, mem_strdup(name),
                                      mem_strdup(slot->path), pause,  clock_steady_us()};
    pausing->requests = request;
}

static void answer_outcome(const struct pause_request *request, const struct slot *slot) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct slot_report report = slot_report(slot, arena);
    const char *outcome = status_names[report.status];
    if (slot->rereading && !request->pause)
        answer(request->client, EXIT_FAILED, NULL, slot->name,
               "its file is still being read, and it is resumed after that");
    else if (slot->refusal.failure && !request->pause)
        answer(request->client, slot->refusal.status, slot->refusal.failure, slot->name,
               arena_printf(arena, "its file is refused, and it is still %s; correct the file, or undo the edit",
                            outcome));
    else if (report.status == STATUS_DISABLED && !request->pause)
        answer(request->client, EXIT_FAILED, NULL, slot->name,
               "it has 'enabled: false'; change that, and resume it again");
    else if (report.status == STATUS_FAILED)
        answer(request->client, slot->end.status, slot->end.failure, slot->name, outcome);
    else if (slot->paused != request->pause)
        answer(request->client, EXIT_FAILED, NULL, slot->name, "a later request has undone this one");
    else if (report.status == STATUS_STOPPING && request->pause)
        answer(request->client, EXIT_FAILED, NULL, slot->name, "it is still busy, and is paused once it has stopped");
    else
        answer(request->client, EXIT_OK, NULL, slot->name,
               report.problem ? arena_printf(arena, "%s; %s", outcome, report.problem) : outcome);
}

static bool try_to_answer(const struct pause_request *request, const struct service *service) {
    const struct slot *slot = service_at(service, request->path);
    if (!slot) slot = service_find(service, request->name);
    if (service->stopping || !slot)
        answer(request->client, EXIT_FAILED, NULL, request->name,
               slot ? "weir is stopping" : "a reload has removed it");
    else if (slot_has_outcome(slot) || clock_steady_us() - request->asked_us >= TIMEOUT_US)
        answer_outcome(request, slot);
    else
        return false;
    return true;
}

void pausing_advance(struct pausing *pausing, const struct service *service) {
    for (struct pause_request **link = &pausing->requests; *link;) {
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
