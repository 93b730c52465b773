/* Puts the replay input in place of a source's own input, and notes in the checkpoint what was replayed. */
#include "daemon/cli/stand_ins/replay_source.h"

/*
 * Fingerprints are the keys of this space, which is part of the checkpoint's format. A record that went to one step has
 * a space and that step after its fingerprint; one without went to all.
 */
#define REPLAYS "replays"

struct replay_source {
    struct source base;
    struct source_type type; /* It has the name of the real one, which the checkpoint knows. */
    struct source *real;
    struct replay_batch *replay_batch;

    struct kv replays;
    bool is_open; /* `real` is. */
    bool claimed;
};

static bool remove_repeats(struct replay_batch *replay_batch, struct kv replays, struct error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < replay_batch->count; i++) {
        bool found;
        struct str whole = str_of(replay_batch->fingerprints[i]), record = {whole.data, strcspn(whole.data, " ")};
        if (!kv_get(replays, record, NULL, &found, err) || (!found && !kv_get(replays, whole, NULL, &found, err)))
            return false;
        replay_batch->items[kept] = replay_batch->items[i];
        replay_batch->fingerprints[kept] = replay_batch->fingerprints[i];
        kept += !found;
    }
    replay_batch->repeated += replay_batch->count - kept;
    replay_batch->count = kept;
    return true;
}

static bool replay_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct replay_source *source = (struct replay_source *)base;
    struct replay_batch *replay_batch = source->replay_batch;
    source->replays = (struct kv){context->kv.checkpoint, REPLAYS};
    source->claimed = false;
    if (replay_batch->once && !replay_batch->taken && !remove_repeats(replay_batch, source->replays, err)) return false;
    source->is_open = replay_batch->count && !replay_batch->taken;
    return !source->is_open || source->real->type->open_replay(source->real, context, needed, replay_batch->items,
                                                               replay_batch->count, err);
}

static bool replay_plan(struct source *base, struct offer *offer, struct error *err) {
    (void)err;
    const struct replay_source *source = (struct replay_source *)base;
    offer->has_data = source->is_open && !source->claimed;
    offer->holds_watermark = source->replay_batch->once; /* A replay does not see what its source has yet to read. */
    return true;
}

static enum claim replay_claim(struct source *base, struct piece *piece, void **work) {
    struct replay_source *source = (struct replay_source *)base;
    source->claimed = true;
    return source->real->type->claim(source->real, piece, work);
}

static bool replay_read(struct source *base, struct piece *piece, void *work) {
    struct source *real = ((struct replay_source *)base)->real;
    return real->type->read(real, piece, work);
}

static bool replay_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    const struct replay_source *source = (struct replay_source *)base;
    return !source->is_open || source->real->type->infer(source->real, inferred, offer, err);
}

static bool replay_save(struct source *base, struct error *err) {
    const struct replay_source *source = (struct replay_source *)base;
    source->replay_batch->taken = true;
    for (size_t i = 0; source->replay_batch->fingerprints && i < source->replay_batch->count; i++)
        if (!kv_put(source->replays, str_of(source->replay_batch->fingerprints[i]), STR(""), err)) return false;
    return true;
}

static void replay_close(struct source *base) {
    struct replay_source *source = (struct replay_source *)base;
    if (source->is_open) source->real->type->close(source->real);
    source->is_open = false;
}

static const struct source_type replay_type = {
    .lag_unit = "records",
    .open = replay_open,
    .plan = replay_plan,
    .claim = replay_claim,
    .read = replay_read,
    .infer = replay_infer,
    .save = replay_save,
    .close = replay_close,
};

struct source *replay_source_bind(const struct connector_binding *binding, struct source *real,
                                  struct replay_batch *replay_batch) {
    struct replay_source *source = ARENA_NEW(binding->arena, struct replay_source);
    *source = (struct replay_source){.base = *real, .type = replay_type, .real = real, .replay_batch = replay_batch};
    source->type.name = real->type->name;
    source->base.type = &source->type;
    return &source->base;
}
