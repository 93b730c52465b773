#include "connectors/files/notify.h"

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
static bool resume_listings(struct announcer *announcer, struct error *err) {
    struct discovery *discovery = announcer->discovery;
    AUTO_BUFFER struct buffer value = {0};
    uint64_t fields[FIELD_COUNT];
    bool found;
    if (!kv_get(discovery->context->kv, LISTED_KEY, &value, &found, err)) return false;
    if (!found) return true;
    struct str rest = buffer_str(&value);
    if (!fields_take(LISTED_KEY, &rest, fields, FIELD_COUNT, err)) return false;
    if (fields[FIELD_SCOPE] != announcer->scope) return true;
    discovery->has_listed = true;
    int64_t listed_us = (int64_t)fields[FIELD_TIME], now_us = clock_wall_us();
    if (listed_us >= 0 && listed_us <= now_us && !storage_events_were_hidden(announcer->events))
        discovery->next_listing_us =
            clock_steady_us() + discovery->options->backfill_interval_us - (now_us - listed_us);
    return true;
}

bool announcer_open(struct announcer *announcer, struct discovery *discovery, const struct storage_place *place,
                    struct error *err) {
    const struct connector_context *context = discovery->context;
    const struct source_options *options = discovery->options;
    *announcer =
        (struct announcer){storage_events_open(place, options->queue, context->available_now, context->stopping, err),
                           discovery, scope_of(options)};
    return announcer->events && resume_listings(announcer, err);
}

void announcer_close(struct announcer *announcer) {
    storage_events_close(announcer->events);
    *announcer = (struct announcer){0};
}

bool announcer_is_behind(const struct announcer *announcer) {
    return announcer->events && storage_events_has_more(announcer->events);
}

bool announcer_lose_track(struct announcer *announcer, struct error *err) {
    if (!announcer->events) return true;
    announcer->listed_us = clock_wall_us();
    announcer->discovery->wrote_kv = true;
    return kv_delete(announcer->discovery->context->kv, LISTED_KEY, err);
}

struct look {
    const struct folder *folder;
    const char *name;
    struct stamp stamp;
    bool found, refused;
};

static bool look_at(void *looks, size_t index, struct error *err) {
    struct look *look = (struct look *)looks + index;
    look->refused = !folder_stat(look->folder, look->name, &look->stamp, &look->found, err);
    return !look->refused || err->kind == ERR_FATAL;
}

bool announcer_refresh(struct announcer *announcer, struct error *err) {
    if (!announcer->events) return true;
    struct discovery *discovery = announcer->discovery;
    AUTO_ARENA struct arena *arena = arena_new();
    struct storage_event_batch news;
    if (!storage_events_take(announcer->events, arena, &news, err)) return false;
    if (news.stray) warn_once(&discovery->warnings, "%s", news.stray);
    struct look *looks = NULL;
    size_t count = 0;
    for (size_t i = 0; i < news.count; i++) {
        if (folder_includes(discovery->folder, news.names[i]))
            ARENA_PUSH(arena, looks, count, (struct look){discovery->folder, news.names[i]});
        else
            discovery_announce_hidden(discovery, news.names[i]);
    }
    /* Only a listing tells the next start of a commit log. */
    if (discovery->logs.has_news && !announcer_lose_track(announcer, err)) return false;
    discovery->logs.has_news = false;
    if (!storage_for(discovery->folder->storage, count, look_at, looks, err)) return false;
    for (size_t i = 0; i < count; i++) {
        if (looks[i].found && !discovery_add(discovery, looks[i].name, looks[i].stamp, err)) return false;
        /* A listing shows an object that may not be looked at, or else tells why nothing may. */
        if (looks[i].refused && !announcer_lose_track(announcer, err)) return false;
        discovery->lost |= looks[i].refused;
    }
    return true;
}

static bool is_in_backlog(void *backlog, const char *name) { return backlog_find(backlog, name) != NULL; }

static bool record_listing(struct announcer *announcer, struct error *err) {
    const struct discovery *discovery = announcer->discovery;
    if (discovery->stage != LISTING_NONE || discovery->backlog.count || discovery->logs.count ||
        discovery->began_us <= announcer->listed_us)
        return true;
    announcer->listed_us = discovery->began_us;
    AUTO_BUFFER struct buffer value = {0};
    fields_append(&value, (const uint64_t[FIELD_COUNT]){(uint64_t)discovery->began_us, announcer->scope}, FIELD_COUNT);
    struct kv kv = discovery->context->kv;
    return kv_put(kv, LISTED_KEY, buffer_str(&value), err) && kv_sync(kv, err);
}

bool announcer_settle(struct announcer *announcer, struct error *err) {
    if (!announcer->events) return true;
    if (!record_listing(announcer, err)) return false;
    struct error problem;
    if (storage_events_delete(announcer->events, is_in_backlog, &announcer->discovery->backlog, &problem) ||
        problem.kind == ERR_CANCELLED)
        return true;
    warn_once(&announcer->discovery->warnings, "%s. They will come again, and change nothing", problem.message);
    return true;
}
