#include "connectors/delta/write/deletion.h"
#include "daemon/cli/cpus.h"
#include "daemon/cli/delta/task.h"

#include <inttypes.h>
#include <stdio.h>

static bool delete_rows(struct delta_request *request, struct error *err) {
    const char *const *values = request->arguments->values;
    const char *zone = values[DELTA_FLAG_TIME_ZONE];
    struct delta_deletion deletion = {values[DELTA_FLAG_WHERE],
                                      zone ? time_zone_require(str_of(zone), ERR_CONFIG, err) : time_zone_utc()};
    if (!deletion.zone) return false;
    deletion.is_dry_run = values[DELTA_FLAG_DRY_RUN];
    deletion.pool = pool_new(usable_cpus());
    bool deleted = delta_delete(request->snapshot, &deletion, err);
    pool_free(deletion.pool);
    if (deleted && deletion.is_dry_run)
        printf("It would delete %" PRId64 " row%s.\n", deletion.rows_deleted, plural(deletion.rows_deleted));
    else if (deleted && deletion.has_committed)
        printf("Deleted %" PRId64 " row%s, as version %" PRId64 ".\n", deletion.rows_deleted,
               plural(deletion.rows_deleted), request->snapshot->version);
    else if (deleted)
        puts("Nothing was changed: no row matches.");
    return deleted;
}

const struct delta_task delta_delete_task = {
    "delete", delete_rows, .takes = 1U << DELTA_FLAG_WHERE | 1U << DELTA_FLAG_TIME_ZONE | 1U << DELTA_FLAG_DRY_RUN,
    .needs = 1U << DELTA_FLAG_WHERE};
