#include "connectors/common/staging/spooled_sink.h"

#include "engine/rescue/rescue.h"

bool spooled_open(struct sink *base, const struct connector_context *context, const struct sink_recovery *recovery,
                  struct error *err) {
    struct spooled_sink *sink = (struct spooled_sink *)base;
    rescuer_open(sink->rescuer, context);
    return spool_open(&sink->spool, context, recovery, err);
}

void spooled_begin(struct sink *base, struct commit_marker marker) {
    struct spooled_sink *sink = (struct spooled_sink *)base;
    sink->has_header = false;
    spool_begin(&sink->spool, marker);
}

static bool add_header(struct spooled_sink *sink, struct error *err) {
    if (!sink->header || sink->has_header) return true;
    sink->has_header = true;
    return spool_append(&sink->spool, *sink->header, err);
}

bool spooled_append(struct sink *base, void *chunk, struct error *err) {
    struct spooled_sink *sink = (struct spooled_sink *)base;
    const struct str *record = chunk;
    return add_header(sink, err) && (!record->length || spool_append(&sink->spool, *record, err));
}

bool spooled_stage(struct sink *base, struct buffer *receipt, struct error *err) {
    struct spooled_sink *sink = (struct spooled_sink *)base;
    return (!sink->publishes_empty || add_header(sink, err)) && spool_stage(&sink->spool, receipt, err);
}

bool spooled_release(struct sink *base, struct commit_marker marker, struct error *err) {
    return spool_release(&((struct spooled_sink *)base)->spool, marker, err);
}

void spooled_close(struct sink *base) { spool_close(&((struct spooled_sink *)base)->spool); }
