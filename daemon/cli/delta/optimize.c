#include "connectors/delta/write/compaction.h"
#include "daemon/cli/cpus.h"
#include "daemon/cli/delta/task.h"

#include <stdio.h>

static bool optimize(struct delta_request *request, struct error *err) {
    struct delta_compaction compaction = {.pool = pool_new(usable_cpus()),
                                          .zorder_by = request->arguments->values[DELTA_FLAG_ZORDER_BY]};
    bool compacted = delta_compact(request->snapshot, &compaction, err);
    pool_free(compaction.pool);
    if (compacted && compaction.files_removed)
        printf("%s %" PRId64 " file%s into %" PRId64 ", as version %" PRId64 ".\n",
               compaction.is_clustered                             ? "Clustered"
               : compaction.files_removed > compaction.files_added ? "Joined"
                                                                   : "Rewrote",
               compaction.files_removed, plural(compaction.files_removed), compaction.files_added,
               request->snapshot->version);
    else if (compacted)
        printf("Nothing was changed: %s.\n", compaction.is_clustered ? "no files are worth clustering"
                                                                     : "no partition has files that are worth joining");
    return compacted;
}

const struct delta_task delta_optimize_task = {"optimize", optimize, .takes = 1U << DELTA_FLAG_ZORDER_BY};
