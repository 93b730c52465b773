#include "daemon/cli/stand_ins/sample.h"

#include "core/os/clock.h"
#include "core/time/interval_text.h"

/* A few megabytes. */
#define SAMPLE_PIECES 16
#define WAIT_FOR_DATA_US (1500 * US_PER_MS)
#define WAIT_FOR_ANSWER_US (15 * US_PER_SECOND)

struct sample {
    struct source base;
    struct source *real;
    bool *cut;

    struct connector_context context;
    int64_t opened_us;
    bool ended;
};

static bool sample_open(struct source *base, const struct connector_context *context, const bool *needed,
                        struct error *err) {
    struct sample *sample = (struct sample *)base;
    sample->context = *context;
    sample->context.available_now = false; /* Rows that come while it waits will do too. */
    sample->opened_us = clock_steady_us();
    sample->ended = false;
    bool opened = sample->real->type->open(sample->real, &sample->context, needed, err);
    base->wake_fd = sample->real->wake_fd;
    return opened;
}

static bool limit_wait(const struct sample *sample, struct offer *offer, struct error *err) {
    int64_t waited_us = clock_steady_us() - sample->opened_us;
    if (offer->has_data || offer->unreadable) return true;
    if (waited_us > WAIT_FOR_ANSWER_US && offer->unreachable)
        return error_set(err, ERR_FATAL, "it did not answer within %s", duration_text(WAIT_FOR_ANSWER_US).text);
    offer->not_ready = waited_us < (offer->not_ready ? WAIT_FOR_ANSWER_US : WAIT_FOR_DATA_US);
    offer->retry_us = 0;
    return true;
}

static bool sample_plan(struct source *base, struct offer *offer, struct error *err) {
    struct sample *sample = (struct sample *)base;
    if (sample->ended) return true;
    if (!sample->real->type->plan(sample->real, offer, err)) return false;
    *sample->cut = offer->lag > 0;
    return limit_wait(sample, offer, err);
}

/* A schema is inferred from all that a run would take for it. */
static enum claim sample_claim(struct source *base, struct piece *piece, void **work) {
    struct sample *sample = (struct sample *)base;
    sample->ended = true;
    base->wake_fd = -1;
    if (base->samples || piece->number < SAMPLE_PIECES) return sample->real->type->claim(sample->real, piece, work);
    *sample->cut = true;
    return CLAIM_END;
}

static bool sample_read(struct source *base, struct piece *piece, void *work) {
    struct source *real = ((struct sample *)base)->real;
    return real->type->read(real, piece, work);
}

static bool sample_infer(struct source *base, struct buffer *inferred, struct offer *offer, struct error *err) {
    const struct sample *sample = (struct sample *)base;
    return sample->real->type->infer(sample->real, inferred, offer, err) &&
           (base->schema || inferred->length || limit_wait(sample, offer, err));
}

static bool sample_save(struct source *base, struct error *err) {
    (void)base;
    (void)err;
    return true;
}

static void sample_close(struct source *base) {
    struct source *real = ((struct sample *)base)->real;
    real->type->close(real);
}

static const struct source_type sample_type = {
    .name = "sample",
    .lag_unit = "records",
    .open = sample_open,
    .plan = sample_plan,
    .claim = sample_claim,
    .read = sample_read,
    .infer = sample_infer,
    .save = sample_save,
    .close = sample_close,
};

struct source *sample_bind(const struct connector_binding *binding, struct source *real, bool *cut) {
    struct sample *sample = ARENA_NEW(binding->arena, struct sample);
    sample->base = *real;
    sample->base.type = &sample_type;
    sample->real = real;
    sample->cut = cut;
    return &sample->base;
}
