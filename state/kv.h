/* Small indexed records in the checkpoint: positions, seen files, definitions. Reads see uncommitted writes. */
#pragma once

#include "core/base/buffer.h"
#include "core/base/error.h"

/*
 * A space of keys that belongs to one owner, such as "source/clicks". Connectors use it only through these calls. Any
 * thread may, but a call waits while an earlier batch is being committed.
 */
struct kv {
    struct checkpoint *checkpoint;
    const char *space;
    bool *has_changed; /* Optional: each write sets it. */
};

/* Replaces the contents of `value`, which may be NULL. */
bool kv_get(struct kv kv, struct str key, struct buffer *value, bool *found, struct error *err);
bool kv_put(struct kv kv, struct str key, struct str value, struct error *err);
bool kv_delete(struct kv kv, struct str key, struct error *err);
bool kv_clear(struct kv kv, struct error *err);
/*
 * Makes the writes so far durable at once. It is for a record that must exist before its owner acts outside weir within
 * the same call, such as deleting a file. It must not be called while a batch is being computed or staged.
 */
bool kv_sync(struct kv kv, struct error *err);

/* `*text` is a copy in `arena`, or NULL when the key is absent. */
bool kv_get_text(struct kv kv, const char *key, struct arena *arena, const char **text, struct error *err);
/* Leaves `*value` alone when the key is absent. */
bool kv_get_i64(struct kv kv, const char *key, int64_t *value, struct error *err);
bool kv_put_i64(struct kv kv, const char *key, int64_t value, struct error *err);

/* Visits the keys that start with `prefix`, in byte order. The visitor may read but not write; false is failure. */
typedef bool kv_visitor(void *context, struct str key, struct str value, struct error *err);
bool kv_scan(struct kv kv, struct str prefix, kv_visitor *visit, void *context, struct error *err);
/*
 * A scan in steps of up to `limit` keys, between which anything may change. `cursor` is empty at the start, holds the
 * key to go on from after each step, and is empty again after the last.
 */
bool kv_scan_step(struct kv kv, struct str prefix, struct buffer *cursor, size_t limit, kv_visitor *visit,
                  void *context, struct error *err);
