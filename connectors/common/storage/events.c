#include "connectors/common/storage/events.h"

#include "connectors/common/storage/store.h"
#include "core/base/hash.h"
#include "core/base/memory.h"
#include "core/os/fs.h"

#include <errno.h>
#include <sys/eventfd.h>

#define RECEIVERS 4
/* Receivers pause while this many messages are held. Queues bound their hidden messages: SQS at 120,000. */
#define MAX_HELD 10000
#define MAX_DELETIONS_AT_ONCE 32

struct held_message {
    uint64_t id_hash;
    char *receipt;
    struct buffer names; /* Each ends with a NUL. */
};

struct receiver {
    struct background_call call;
    struct storage_events *events;
};

struct storage_events {
    const struct queue_type *type;
    struct queue *queue;
    const char *root;
    bool finite, were_hidden, has_more;
    const struct cancel *stopping;
    struct cancel closing;
    int wake_fd;
    struct receiver receivers[RECEIVERS];

    pthread_mutex_t lock;
    pthread_cond_t has_room;
    struct held_message *held;
    size_t count, taken; /* storage_events_take has returned the first `taken` of the held messages. */
    size_t receiving;    /* Receivers that have not ended. */
    int64_t allowance;   /* How many more may be received. */
    bool saw_foreign, failed;
    struct error problem;
};

bool storage_has_events(const struct storage_place *place) { return place->store->queue; }

const char *storage_events_check_queue(const struct storage_place *place, const char *address, struct arena *arena) {
    return place->store->queue->check_address(address, arena);
}

/* Receiving */

/* A message comes again when its visibility timeout has passed, and then only its latest receipt deletes it. */
static void hold(struct storage_events *events, const struct queue_message *message, struct buffer names) {
    struct held_message fresh = {hash_bytes(str_of(message->id)), mem_strdup(message->receipt), names};
    for (struct held_message *held = events->held; held < events->held + events->count; held++) {
        if (held->id_hash != fresh.id_hash) continue;
        mem_free(held->receipt);
        held->receipt = fresh.receipt;
        buffer_free(&names);
        return;
    }
    events->held[events->count++] = fresh;
}

static bool receive_once(struct storage_events *events, size_t *count, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct queue_message messages[QUEUE_BATCH];
    if (!events->type->receive(events->queue, events->finite, &events->closing, arena, messages, count, err))
        return false;
    pthread_mutex_lock(&events->lock);
    for (size_t i = 0; i < *count; i++) {
        struct buffer names = {0};
        if (events->type->event_names(messages[i].body, events->root, &names))
            hold(events, &messages[i], names);
        else
            events->saw_foreign = true;
    }
    events->allowance -= (int64_t)*count;
    pthread_mutex_unlock(&events->lock);
    if (*count) (void)eventfd_write(events->wake_fd, 1);
    return true;
}

static bool await_room(struct storage_events *events) {
    pthread_mutex_lock(&events->lock);
    while (events->count >= MAX_HELD &&
           wait_condition(&events->closing, &events->has_room, &events->lock, WAIT_FOREVER))
        continue;
    bool goes_on = !cancel_is_set(&events->closing) && events->allowance > 0;
    pthread_mutex_unlock(&events->lock);
    return goes_on;
}

static void receive(struct background_call *call) {
    struct storage_events *events = ((struct receiver *)call)->events;
    struct error problem;
    bool good = true;
    for (size_t count = 1; good && (count || !events->finite) && await_room(events);)
        good = receive_once(events, &count, &problem);
    pthread_mutex_lock(&events->lock);
    if (!good && !events->failed) events->problem = problem;
    events->failed |= !good;
    events->receiving--;
    pthread_mutex_unlock(&events->lock);
    (void)eventfd_write(events->wake_fd, 1);
}

/* The owner's calls */

struct storage_events *storage_events_open(const struct storage_place *place, const char *address, bool finite,
                                           const struct cancel *stopping, struct error *err) {
    struct storage_events *events = mem_alloc(sizeof *events);
    const struct queue_type *type = place->store->queue;
    struct arena *arena = arena_new();
    struct queue *queue = arena_zalloc(arena, type->size);
    queue->arena = arena;
    *events = (struct storage_events){.type = type,
                                      .queue = queue,
                                      .root = place->root,
                                      .finite = finite,
                                      .stopping = stopping,
                                      .lock = PTHREAD_MUTEX_INITIALIZER,
                                      .has_room = PTHREAD_COND_INITIALIZER,
                                      .held = mem_alloc((MAX_HELD + RECEIVERS * QUEUE_BATCH) * sizeof *events->held),
                                      .receiving = RECEIVERS};
    events->wake_fd = eventfd(0, EFD_NONBLOCK | EFD_CLOEXEC);
    int64_t visible, hidden;
    bool opened = events->wake_fd >= 0 || error_system(err, errno, "cannot wait for the queue");
    if (!opened || !type->open(queue, address, place->options, err) ||
        !type->count(queue, stopping, &visible, &hidden, err)) {
        storage_events_close(events);
        return NULL;
    }
    events->were_hidden = hidden > 0;
    /* The count is approximate. Without a bound, a steady stream of events would let no run end. */
    events->allowance = finite ? saturating_add(visible, visible / 10 + 100) : INT64_MAX;
    for (struct receiver *receiver = events->receivers; receiver < events->receivers + RECEIVERS; receiver++) {
        *receiver = (struct receiver){{receive}, events};
        background_start(&receiver->call, false);
    }
    return events;
}

void storage_events_close(struct storage_events *events) {
    if (!events) return;
    cancel_set(&events->closing);
    for (size_t i = 0; i < RECEIVERS; i++) background_withdraw(&events->receivers[i].call);
    for (size_t i = 0; i < events->count; i++) {
        mem_free(events->held[i].receipt);
        buffer_free(&events->held[i].names);
    }
    mem_free(events->held);
    events->type->close(events->queue);
    arena_free(events->queue->arena);
    fd_close(&events->wake_fd);
    mem_free(events);
}

bool storage_events_were_hidden(const struct storage_events *events) { return events->were_hidden; }
int storage_events_fd(const struct storage_events *events) { return events->wake_fd; }
bool storage_events_has_more(const struct storage_events *events) { return events->has_more; }

bool storage_events_take(struct storage_events *events, struct arena *arena, struct storage_event_batch *received,
                         struct error *err) {
    for (eventfd_t wakes;;) {
        (void)eventfd_read(events->wake_fd, &wakes);
        pthread_mutex_lock(&events->lock);
        if (!events->finite || events->failed || !events->receiving || events->count >= MAX_HELD) break;
        pthread_mutex_unlock(&events->lock);
        if (cancel_is_set(events->stopping)) return error_cancelled(err);
        wait_poll(events->stopping, &(struct pollfd){events->wake_fd, POLLIN}, 1, WAIT_FOREVER);
    }
    *received = (struct storage_event_batch){0};
    for (; events->taken < events->count; events->taken++) {
        struct str names = buffer_str(&events->held[events->taken].names);
        for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
            ARENA_PUSH(arena, received->names, received->count, arena_strdup(arena, names.data + at));
    }
    if (events->saw_foreign)
        received->warning = arena_printf(arena, "%s %s", events->queue->name, events->type->foreign_warning);
    events->saw_foreign = false;
    events->has_more = events->finite && events->receiving;
    bool failed = events->failed;
    if (failed) *err = events->problem;
    pthread_mutex_unlock(&events->lock);
    return !failed;
}

struct deletion {
    struct storage_events *events;
    const char **receipts;
    size_t count;
};

static bool delete_batch(void *context, size_t index, struct error *err) {
    const struct deletion *deletion = context;
    size_t first = index * QUEUE_BATCH;
    return deletion->events->type->remove(deletion->events->queue, deletion->receipts + first,
                                          MIN(deletion->count - first, QUEUE_BATCH), deletion->events->stopping, err);
}

static bool has_pending(struct str names, bool (*is_pending)(void *context, const char *name), void *context) {
    for (size_t at = 0; at < names.length; at += strlen(names.data + at) + 1)
        if (is_pending(context, names.data + at)) return true;
    return false;
}

bool storage_events_delete(struct storage_events *events, bool (*is_pending)(void *context, const char *name),
                           void *context, struct error *err) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct deletion deletion = {events};
    pthread_mutex_lock(&events->lock);
    for (size_t i = 0; i < events->count; i++) {
        struct held_message held = events->held[i];
        if (i >= events->taken || has_pending(buffer_str(&held.names), is_pending, context)) {
            events->held[i - deletion.count] = held;
            continue;
        }
        ARENA_PUSH(arena, deletion.receipts, deletion.count, arena_strdup(arena, held.receipt));
        mem_free(held.receipt);
        buffer_free(&held.names);
    }
    events->count -= deletion.count;
    events->taken -= deletion.count;
    pthread_cond_broadcast(&events->has_room);
    pthread_mutex_unlock(&events->lock);
    struct background_group group = {MAX_DELETIONS_AT_ONCE};
    return background_for(&group, (deletion.count + QUEUE_BATCH - 1) / QUEUE_BATCH, delete_batch, &deletion, err);
}
