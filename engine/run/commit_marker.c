#include "engine/commit_marker.h"

#include "core/base/memory.h"
#include "engine/plan/plan.h"
#include "engine/run/run.h"

#include <inttypes.h>

bool sink_offer_reset(const struct connector_context *context, bool starts_over, const char *purpose,
                      struct error *err) {
    return error_remedy(err, (struct remedy){.starts_over = starts_over, .sink = context->id, .purpose = purpose});
}

static bool has_found(const struct marker_reading *reading, struct commit_marker marker) {
    return marker.batch_id >= 0 && reading->found.batch_id == marker.batch_id &&
           !((reading->found.token ^ marker.token) & ~reading->unstored_token_bits);
}

static bool refuse(const struct connector_context *context, const struct marker_reading *reading, struct error *err) {
    int64_t there = reading->found.batch_id;
    int64_t ours = MAX(context->sink_op->run->published.batch_id, context->sink_op->run->pending.batch_id);
    AUTO_FREE char *place = reading->place ? mem_printf(" (in %s)", reading->place) : mem_strdup("");
    if (there < 0) {
        error_set(err, ERR_FATAL,
                  "%s no longer has this sink's commit marker%s, so it is not the %s that earlier batches went to: it "
                  "was deleted, replaced or is not mounted. Put it back",
                  reading->destination, place, reading->kind);
        return sink_offer_reset(context, true, "To go on without the earlier output", err);
    }
    AUTO_FREE char *written = ours < 0
                                  ? mem_strdup("wrote nothing there")
                                  : mem_printf("last wrote %sbatch %" PRId64, ours == there ? "another " : "", ours);
    AUTO_FREE char *cause = there < context->sink_op->run->published.batch_id
                                ? mem_printf("the %s was restored from a backup, or is another one", reading->kind)
                                : mem_strdup("the checkpoint was restored from a backup, or is a copy");
    error_set(err, ERR_FATAL,
              "%s holds output up to batch %" PRId64 "%s, but this checkpoint %s: %s, and going on would repeat or "
              "lose rows. Put back the checkpoint and the %s that belong together",
              reading->destination, there, place, written, cause, reading->kind);
    return sink_offer_reset(context, true, "To go on, and accept repeated or missing rows", err);
}

/* Whether a marker predates the last published batch or, if none is published, the next to be. */
static bool is_older(const struct connector_context *context, int64_t batch_id) {
    const struct sink_op *sink = context->sink_op;
    if (sink->run->published.batch_id >= 0) return batch_id < sink->run->published.batch_id;
    if (sink->run->pending.batch_id >= 0) return batch_id < sink->run->pending.batch_id;
    return batch_id <= checkpoint_last_batch(context->kv.checkpoint).id;
}

bool marker_judge(const struct connector_context *context, const struct marker_reading *reading, bool *has_pending,
                  struct error *err) {
    const struct sink_op *sink = context->sink_op;
    bool is_pending = has_found(reading, sink->run->pending), has_published = sink->run->published.batch_id >= 0;
    if (has_pending) *has_pending = is_pending;
    if (is_pending || has_found(reading, sink->run->published)) return true;
    if (sink->run->was_reset && !has_published) return true;
    if (reading->found.batch_id < 0 && (!has_published || reading->may_expire)) return true;
    if (reading->may_lag && is_older(context, reading->found.batch_id)) return true;
    return refuse(context, reading, err);
}
