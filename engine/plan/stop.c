/* Telling a running pipeline to stop, at once or when its batch has ended. */
#include "engine/plan/plan.h"

void pipeline_wind_down(struct pipeline *pipeline) {
    pipeline->stop.winding_down = true;
    if (!pipeline->stop.mid_batch) pipeline_stop(pipeline);
}

void pipeline_set_mid_batch(struct pipeline *pipeline, bool mid_batch) {
    pipeline->stop.mid_batch = mid_batch;
    if (!mid_batch && pipeline->stop.winding_down) pipeline_stop(pipeline);
}

void pipeline_rearm(struct pipeline *pipeline) {
    cancel_clear(&pipeline->stop.token);
    pipeline->stop.winding_down = pipeline->stop.mid_batch = false;
}

void pipeline_stop(struct pipeline *pipeline) { cancel_set(&pipeline->stop.token); }
