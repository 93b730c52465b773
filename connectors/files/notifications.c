#include "connectors/files/notifications.h"

#include "connectors/files/fields.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/clock.h"

#define LISTED_KEY STR("listed")

enum { FIELD_TIME, FIELD_SCOPE, FIELD_COUNT };

static uint64_t scope_of(const struct source_options *options) {
    AUTO_FREE char *text = mem_printf("%s %d %d %s", options->queue, options->folder.recursive, (int)options->on_change,
                                      options->folder.glob ? options->folder.glob : "");
    return hash_bytes(str_of(text));
}

/* Puts the first listing off, if the last is recent and no event since can be out of sight. */
static bool resume_listings(struct notifications *notifications, struct error *err) {
    struct discovery *discovery = notifications->discovery;
    AUTO_BUFFER struct buffer value = {0};
    uint64_t fields[FIELD_COUNT];
    bool found;
    if (!kv_get(discovery->context->kv, LISTED_KEY, &value, &found, err)) return false;
    if (!found) return true;
    struct str rest = buffer_str(&value);
    if (!fields_take(LISTED_KEY, &rest, fields, FIELD_COUNT, err)) return false;
    if (fields[FIELD_SCOPE] != notifications->scope) return true;
    discovery->has_listed = true;
    int64_t listed_us = (int64_t)fields[FIELD_TIME], now_us = clock_wall_us();
    if (listed_us >= 0 && listed_us <= now_us && !storage_events_were_hidden(notifications->events))
        discovery->next_listing_us =
            clock_steady_us() + discovery->options->backfill_interval_us - (now_us - listed_us);
    return true;
}

bool notifications_open(struct notifications *notifications, struct discovery *discovery,
                        const struct storage_place *place, struct error *err) {
    const struct connector_context *context = discovery->context;
    const struct source_options *options = discovery->options;
    *notifications = (struct notifications){
        storage_events_open(place, options->queue, context->available_now, context->stopping, err), discovery,
        scope_of(options)};
    return notifications->events && resume_listings(notifications, err);
}

void notifications_close(struct notifications *notifications) {
    storage_events_close(notifications->events);
    *notifications = (struct notifications){0};
}

bool notifications_is_behind(const struct notifications *notifications) {
    return notifications->events && storage_events_has_more(notifications->events);
}

bool notifications_require_listing(struct notifications *notifications, struct error *err) {
    if (!notifications->events) return true;
    notifications->listed_us = clock_wall_us();
    notifications->discovery->wrote_kv = true;
    return kv_delete(notifications->discovery->context->kv, LISTED_KEY, err);
}

struct lookup {
    const struct folder *folder;
    const char *name;
    struct stamp stamp;
    bool found, refused;
};

static bool look_up(void *lookups, size_t index, struct error *err) {
    struct lookup *lookup = (struct lookup *)lookups + index;
    lookup->refused = !folder_stat(lookup->folder, lookup->name, &lookup->stamp, &lookup->found, err);
    return !lookup->refused || err->kind == ERR_FATAL;
}

bool notifications_refresh(struct notifications *notifications, struct error *err) {
    if (!notifications->events) return true;
    struct discovery *discovery = notifications->discovery;
    AUTO_ARENA struct arena *arena = arena_new();
    struct storage_event_batch received;
    if (!storage_events_take(notifications->events, arena, &received, err)) return false;
    if (received.warning) warn_once(&discovery->warnings, "%s", received.warning);
    struct lookup *lookups = NULL;
    size_t count = 0;
    for (size_t i = 0; i < received.count; i++) {
        if (folder_includes(discovery->folder, received.names[i]))
            ARENA_PUSH(arena, lookups, count, (struct lookup){discovery->folder, received.names[i]});
        else
            discovery_note_hidden(discovery, received.names[i]);
    }
    /* A new commit log is not stored, so the next start must list the folder to find it. */
    if (discovery->logs.has_new_log && !notifications_require_listing(notifications, err)) return false;
    discovery->logs.has_new_log = false;
    if (!storage_for(discovery->folder->storage, count, look_up, lookups, err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (lookups[i].found && !discovery_add(discovery, lookups[i].name, lookups[i].stamp, err)) return false;
        /* When the store refuses a lookup, a listing either finds the object or reports why access is denied. */
        if (lookups[i].refused && !notifications_require_listing(notifications, err)) return false;
        discovery->lost |= lookups[i].refused;
    }
    return true;
}

static bool is_in_backlog(void *backlog, const char *name) { return backlog_find(backlog, name) != NULL; }

static bool record_listing(struct notifications *notifications, struct error *err) {
    const struct discovery *discovery = notifications->discovery;
    if (discovery->stage != LISTING_NONE || discovery->backlog.count || discovery->logs.count ||
        discovery->began_us <= notifications->listed_us)
        return true;
    notifications->listed_us = discovery->began_us;
    AUTO_BUFFER struct buffer value = {0};
    fields_append(&value, (const uint64_t[FIELD_COUNT]){(uint64_t)discovery->began_us, notifications->scope},
                  FIELD_COUNT);
    struct kv kv = discovery->context->kv;
    return kv_put(kv, LISTED_KEY, buffer_str(&value), err);
}

bool notifications_acknowledge(struct notifications *notifications, struct error *err) {
    if (!notifications->events) return true;
    if (!record_listing(notifications, err)) return false;
    struct error problem;
    if (storage_events_delete(notifications->events, is_in_backlog, &notifications->discovery->backlog, &problem) ||
        problem.kind == ERR_CANCELLED)
        return true;
    warn_once(&notifications->discovery->warnings, "%s. They will come again, and change nothing", problem.message);
    return true;
}
