/* Holds a batch back while a disk is nearly full, so that what has committed can be published and repaired. */
#include "config/size_text.h"
#include "core/os/fs.h"
#include "engine/run/run.h"

static bool has_reserve(const struct pipeline *pipeline, const char *path, struct error *err) {
    int64_t free_bytes = fs_free_bytes(path), reserve = pipeline->settings.disk_reserve;
    return free_bytes >= reserve ||
           error_set(err, ERR_TRANSIENT,
                     "the disk of %s has %s free, and no batch starts with less than %s; free some space, or lower "
                     "disk_reserve",
                     path, size_text(free_bytes).text, size_text(reserve).text);
}

bool disks_have_reserve(const struct pipeline *pipeline, struct error *err) {
    for (size_t i = 0; i < pipeline->plan->sink_op_count; i++) {
        const char *path = pipeline->plan->sink_ops[i]->sink->local_path;
        if (path && !has_reserve(pipeline, path, err)) return blame(&pipeline->plan->sink_ops[i]->op, err);
    }
    return has_reserve(pipeline, pipeline->settings.checkpoint, err);
}
