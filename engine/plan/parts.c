#include "engine/plan/parts.h"

static const char *definition_of(struct arena *arena, const struct op *op) {
    if (op->type->keyed) return op->type->definition(op, arena);
    const char *type, *identity;
    if (op->type == &scan_type) {
        const struct source *source = ((const struct scan *)op)->source;
        type = source->type->name;
        identity = source->identity;
    } else {
        const struct sink *sink = ((const struct sink_op *)op)->sink;
        type = sink->type->name;
        identity = sink->identity;
    }
    return identity && *identity ? arena_printf(arena, "%s: %s", type, identity) : type;
}

struct part part_of(struct arena *arena, const struct op *op) {
    const char *kind = part_kind(op);
    return (struct part){kind, op->id, arena_printf(arena, "%s/%s", kind, op->id), definition_of(arena, op)};
}

struct op *part_find(const struct pipeline *pipeline, const char *kind, const char *id) {
    for (size_t i = 0; i < pipeline->plan->op_count; i++) {
        struct op *op = pipeline->plan->ops[i];
        if (part_kind(op) && strcmp(part_kind(op), kind) == 0 && strcmp(op->id, id) == 0) return op;
    }
    /* An unbound plan has no operators, but its sources can still be inspected and moved. */
    for (size_t i = 0; pipeline->plan->unbound && strcmp(kind, "source") == 0 && i < pipeline->plan->inferring_count;
         i++) {
        struct op *op = &pipeline->plan->inferring[i]->op;
        if (!op->is_table && strcmp(op->id, id) == 0) return op;
    }
    return NULL;
}

struct part_list {
    struct arena *arena;
    struct part *items;
    size_t count;
};

static bool add_part(void *context, struct str key, struct str value, struct error *err) {
    struct part_list *list = context;
    const char *name = arena_strndup(list->arena, key.data, key.length), *slash = strchr(name, '/');
    if (!slash) return error_set(err, ERR_FATAL, "the checkpoint's list of parts is damaged; restore it from a backup");
    ARENA_PUSH(list->arena, list->items, list->count,
               (struct part){arena_strndup(list->arena, name, (size_t)(slash - name)), slash + 1, name,
                             arena_strndup(list->arena, value.data, value.length)});
    return true;
}

bool parts_stored(struct checkpoint *checkpoint, struct arena *arena, struct part **parts, size_t *count,
                  struct error *err) {
    struct part_list list = {.arena = arena};
    bool scanned = kv_scan(parts_space(checkpoint), STR(""), add_part, &list, err);
    *parts = list.items;
    *count = list.count;
    return scanned;
}

bool part_forget(struct checkpoint *checkpoint, struct arena *arena, struct part part, struct error *err) {
    return kv_delete(parts_space(checkpoint), str_of(part.name), err) && kv_clear(part_space(checkpoint, part), err) &&
           kv_clear(part_records(checkpoint, arena, part), err) &&
           (strcmp(part.kind, "step") != 0 || keyed_state_drop(checkpoint, part.id, err));
}

/* Stored under "output", followed by the receipt. */
struct stored_markers {
    int64_t published_id, pending_id;
    uint64_t published_token, pending_token;
};

bool sink_markers_load(struct kv records, struct commit_marker *published, struct commit_marker *pending,
                       struct buffer *receipt, struct error *err) {
    struct stored_markers stored = {.published_id = -1, .pending_id = -1};
    bool found;
    if (!kv_get(records, STR("output"), receipt, &found, err)) return false;
    if (!found) {
        receipt->length = 0;
    } else if (receipt->length < sizeof(stored)) {
        return error_set(err, ERR_FATAL, "the checkpoint's record of a sink is damaged; restore it from a backup");
    } else {
        memcpy(&stored, receipt->data, sizeof(stored));
        receipt->length -= sizeof(stored);
        memmove(receipt->data, receipt->data + sizeof(stored), receipt->length);
    }
    *published = (struct commit_marker){checkpoint_id(records.checkpoint), stored.published_id, stored.published_token};
    *pending = (struct commit_marker){checkpoint_id(records.checkpoint), stored.pending_id, stored.pending_token};
    return true;
}

bool sink_markers_save(struct kv records, struct commit_marker published, struct commit_marker pending,
                       struct str receipt, struct error *err) {
    AUTO_BUFFER struct buffer value = {0};
    struct stored_markers stored = {published.batch_id, pending.batch_id, published.token, pending.token};
    buffer_append(&value, &stored, sizeof(stored));
    buffer_append(&value, receipt.data, receipt.length);
    return kv_put(records, STR("output"), buffer_str(&value), err);
}
