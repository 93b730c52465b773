#include "connectors/delta/write/compaction.h"
#include "daemon/cli/cpus.h"
#include "daemon/cli/delta/task.h"

#include <stdio.h>

static bool optimize(struct delta_request *request, struct error *err) {
    struct delta_compaction compaction = {.pool = pool_new(usable_cpus())};
    bool compacted = delta_compact(request->snapshot, &compaction, err);
    pool_free(compaction.pool);
    if (compacted && compaction.files_removed)
        printf("Joined %" PRId64 " files into %" PRId64 ", as version %" PRId64 ".\n", compaction.files_removed,
               compaction.files_added, request->snapshot->version);
    else if (compacted)
        puts("Nothing was changed: no partition has files that are worth joining.");
    return compacted;
}

const struct delta_task delta_optimize_task = {"optimize", optimize};
