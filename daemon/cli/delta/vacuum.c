#include "connectors/delta/write/vacuum.h"
#include "connectors/delta/protocol.h"
#include "core/time/interval_text.h"
#include "daemon/cli/delta/task.h"
#include "daemon/service/terminal.h"

#include <stdio.h>

static void print_name(const char *name) {
    print_escaped(stdout, str_of(name));
    putchar('\n');
}

static bool vacuum(struct delta_request *request, struct error *err) {
    const char *const *values = request->arguments->values;
    int64_t usual_ms = delta_retention_ms(request->snapshot->metadata);
    if (usual_ms == INT64_MAX)
        return error_set(err, ERR_FATAL,
                         "the table's delta.deletedFileRetentionDuration is no duration; set it to one such as "
                         "'interval 7 days'");
    struct delta_vacuum job = {.retention_ms = values[DELTA_FLAG_RETAIN] ? request->retain_us / US_PER_MS : usual_ms,
                               .preview = values[DELTA_FLAG_DRY_RUN] ? print_name : NULL};
    if (job.retention_ms < usual_ms && !values[DELTA_FLAG_FORCE])
        return error_set(
            err, ERR_FATAL,
            "--retain %s is shorter than the table's retention of %s, so it can delete files that a writer "
            "is about to commit or that a reader still needs. If nothing uses the table and no pipeline "
            "has a batch pending for it, add --force",
            values[DELTA_FLAG_RETAIN], duration_text(usual_ms * US_PER_MS).text);
    if (!delta_vacuum(request->snapshot, &job, err)) return false;
    printf("%s %" PRId64 " file%s, %.1f MiB.\n", job.preview ? "A vacuum would delete" : "Deleted", job.files,
           plural(job.files), (double)job.bytes / (1 << 20));
    return true;
}

const struct delta_task delta_vacuum_task = {
    "vacuum", vacuum, .takes = 1U << DELTA_FLAG_RETAIN | 1U << DELTA_FLAG_DRY_RUN | 1U << DELTA_FLAG_FORCE};
