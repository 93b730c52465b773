/* Puts a gift in place of a source's own input, and notes in the checkpoint what was replayed. */
#include "daemon/cli/stand_ins/given.h"

/*
 * Fingerprints are the keys of this space, which is part of the checkpoint's format. A record that went to one step has
 * a space and that step after its fingerprint; one without went to all.
 */
#define REPLAYS "replays"

struct replay_source {
    struct source base;
    struct source_type type; /* It has the name of the real one, which the checkpoint knows. */
    struct source *real;
    struct gift *gift;

    struct kv replays;
    bool is_open; /* `real` is. */
    bool claimed;
};

static bool remove_repeats(struct gift *gift, struct kv replays, struct error *err) {
    size_t kept = 0;
    for (size_t i = 0; i < gift->count; i++) {
        bool found;
        struct str whole = str_of(gift->fingerprints[i]), record = {whole.data, strcspn(whole.data, " ")};
        if (!kv_get(replays, record, NULL, &found, err) || (!found && !kv_get(replays, whole, NULL, &found, err)))
            return false;
        gift->items[kept] = gift->items[i];
        gift->fingerprints[kept] = gift->fingerprints[i];
        kept += !found;
    }
    gift->repeated += gift->count - kept;
    gift->count = kept;
    return true;
}

static bool replay_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct replay_source *source = (struct replay_source *)base;
    struct gift *gift = source->gift;
    source->replays = (struct kv){context->kv.checkpoint, REPLAYS};
    source->claimed = false;
    if (gift->once && !gift->taken && !remove_repeats(gift, source->replays, err)) return false;
    source->is_open = gift->count && !gift->taken;
    return !source->is_open ||
           source->real->type->open_replay(source->real, context, needed, gift->items, gift->count, err);
}

static bool replay_plan(struct source *base, struct offer *offer, struct error *err) {
    (void)err;
    const struct replay_source *source = (struct replay_source *)base;
    offer->has_data = source->is_open && !source->claimed;
    offer->holds_watermark = source->gift->once; /* A replay does not see what its source has yet to read. */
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
    source->gift->taken = true;
    for (size_t i = 0; source->gift->fingerprints && i < source->gift->count; i++)
        if (!kv_put(source->replays, str_of(source->gift->fingerprints[i]), STR(""), err)) return false;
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

struct source *given_records_bind(const struct connector_binding *binding, struct source *real, struct gift *gift) {
    struct replay_source *source = ARENA_NEW(binding->arena, struct replay_source);
    *source = (struct replay_source){.base = *real, .type = replay_type, .real = real, .gift = gift};
    source->type.name = real->type->name;
    source->base.type = &source->type;
    return &source->base;
}
