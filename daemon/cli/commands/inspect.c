#include "config/size_text.h"
#include "daemon/cli/pipeline_operand.h"
#include "engine/description.h"
#include "engine/op.h"
#include <inttypes.h>

enum { FLAG_STEP, FLAG_SINK };

static struct instant_text watermark_text(int64_t watermark_us) {
    if (watermark_us == NO_WATERMARK) return (struct instant_text){"none"};
    return watermark_us == FINAL_WATERMARK ? (struct instant_text){"flushed"} : instant_text(watermark_us);
}

static void print_node(const struct stored_node *stored) {
    const struct plan_node *node = &stored->node;
    printf("\n%s %s: %s\n", plan_kind_names[node->kind], node->id, stored->definition);
    for (struct str rest = str_of(stored->position), line; str_take_line(&rest, &line);)
        printf("    %.*s\n", STR_ARGS(line));
    if (node->kind == PLAN_STEP)
        printf("    %" PRId64 " key%s in %s; watermark %s\n", node->state_keys, plural(node->state_keys),
               size_text(node->state_bytes).text, watermark_text(stored->watermark_us).text);
    if (node->kind == PLAN_SINK && stored->published_id < 0) puts("    nothing written yet");
    if (node->kind == PLAN_SINK && stored->published_id >= 0)
        printf("    last written in batch %" PRId64 "\n", stored->published_id);
    if (stored->pending_id >= 0)
        printf("    batch %" PRId64 " is committed and waits to be published\n", stored->pending_id);
    if (stored->status != STORED_CURRENT)
        puts(stored->status == STORED_EDITED ? "    the pipeline file now says otherwise"
                                             : "    not in the pipeline file");
}

static void print_batches(const struct batch_record *batches, size_t count) {
    if (count)
        printf("\n%8s  %-24s %10s %10s %9s %9s %8s  %s\n", "batch", "planned", "in", "out", "rejected", "late", "ms",
               "watermark");
    else
        puts("\nNo batch has committed yet.");
    while (count--) {
        const struct batch_record *batch = &batches[count];
        printf("%8" PRId64 "  %-24s %10" PRId64 " %10" PRId64 " %9" PRId64 " %9" PRId64 " %8" PRId64 "  %s\n",
               batch->id, instant_text(batch->clock_us).text, batch->rows_in, batch->rows_out, batch->rows_rejected,
               batch->rows_late, batch->duration_us / US_PER_MS, watermark_text(batch->watermark_us).text);
    }
}

static enum exit_status inspect_file(const struct pipeline_file *file, const struct arguments *arguments) {
    const char *step = arguments->values[FLAG_STEP], *sink = arguments->values[FLAG_SINK];
    struct error err;
    if (step || sink)
        return pipeline_dump_rows(file->pipeline, step, sink, stdout, &err) ? EXIT_OK : print_file_error(file, &err);
    AUTO_ARENA struct arena *arena = arena_new();
    struct checkpoint_description stored;
    if (!pipeline_describe_checkpoint(file->pipeline, arena, &stored, &err)) return print_file_error(file, &err);
    printf("pipeline %s: checkpoint %s, id %s%s\n", pipeline_name(file->pipeline),
           pipeline_checkpoint_path(file->pipeline), stored.id, stored.sealed ? ", sealed by --flush" : "");
    for (size_t i = 0; i < stored.node_count; i++) print_node(&stored.nodes[i]);
    print_batches(stored.batches, stored.batch_count);
    return EXIT_OK;
}

static enum exit_status inspect(const struct arguments *arguments) {
    if (arguments->values[FLAG_STEP] && arguments->values[FLAG_SINK])
        return usage_error(arguments->command, "give --step or --sink, not both");
    return with_pipeline_file(arguments, 0, inspect_file);
}

const struct command inspect_command = {
    .name = "inspect",
    .operands = "FILE",
    .summary = "show a pipeline's positions, recent batches or state",
    .details = "Shows what the pipeline's checkpoint holds: each source's position, each stateful step's id, size\n"
               "and watermark, each sink's last batch, and the recent batches. The daemon may be running.",
    .example = "weir inspect clicks.yaml --step counts.aggregate.1",
    .flags = {[FLAG_STEP] = {"step", "ID", "print this step's state instead, one JSON object a line"},
              [FLAG_SINK] = {"sink", "NAME", "print the rows of this memory sink instead, likewise"}},
    .run = inspect,
};
