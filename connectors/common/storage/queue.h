/* What each kind of event queue implements. A store names its own in store_type; events.c is the only caller. */
#pragma once

#include "connectors/common/storage/storage.h"

/* The most messages in one call. */
#define QUEUE_BATCH 10

/* A type's own struct embeds it first. */
struct queue {
    const char *name; /* For messages, without a secret. */
    struct arena *arena;
};

struct queue_message {
    const char *id, *body;
    const char *receipt; /* Deletes the message. Each delivery has a new one. */
};

/* Any thread may call `count`, `receive` and `remove`. */
struct queue_type {
    size_t size;                 /* Of its own struct. */
    const char *foreign_warning; /* Follows the queue's name, when it holds a message that is no event. */

    /* Without network. What is wrong with the address, or NULL. */
    const char *(*check_address)(const char *address, struct arena *arena);
    /* `queue` is zeroed but for its arena. `close` is called after a failure too. */
    bool (*open)(struct queue *queue, const char *address, const struct storage_options *options, struct error *err);
    void (*close)(struct queue *queue);
    /* Both are approximate. `hidden` messages have been received, and neither deleted nor timed out. */
    bool (*count)(struct queue *queue, const struct cancel *stopping, int64_t *visible, int64_t *hidden,
                  struct error *err);
    /* With `briefly`, it waits only as long as it takes to be sure that the queue is empty. */
    bool (*receive)(struct queue *queue, bool briefly, const struct cancel *stopping, struct arena *arena,
                    struct queue_message messages[QUEUE_BATCH], size_t *count, struct error *err);
    /* When `stopping` is set already, it still makes one short attempt. */
    bool (*remove)(struct queue *queue, const char *const *receipts, size_t count, const struct cancel *stopping,
                   struct error *err);
    /*
     * Appends the name of each object below `root` that the message says may have been written, with a NUL after it.
     * False, with nothing appended, when the message is no event.
     */
    bool (*event_names)(const char *body, const char *root, struct buffer *names);
};
