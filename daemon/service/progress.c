#include "daemon/service/progress.h"

#include <inttypes.h>

struct progress progress_copy(const struct progress *progress, struct arena *arena) {
    struct progress copy = *progress;
    copy.nodes = arena_copy(arena, copy.nodes, copy.node_count * sizeof *copy.nodes);
    for (size_t i = 0; i < copy.node_count; i++) {
        struct plan_node *node = &copy.nodes[i];
        node->name = arena_strdup(arena, node->name);
        node->id = arena_strdup(arena, node->id);
        node->partitions = arena_copy(arena, node->partitions, node->partition_count * sizeof *node->partitions);
        for (size_t j = 0; j < node->partition_count; j++)
            node->partitions[j].topic = arena_strdup(arena, node->partitions[j].topic);
    }
    return copy;
}

/* A table is one node for each reader, all with the same id, so an earlier node is used only once. */
static void take_counts(struct plan_node *node, const struct progress *earlier) {
    for (size_t i = 0; i < earlier->node_count; i++) {
        struct plan_node *same = &earlier->nodes[i];
        if (!same->id || same->kind != node->kind || strcmp(same->id, node->id) != 0) continue;
        node->rows += same->rows;
        node->rows_late += same->rows_late;
        same->id = NULL;
        return;
    }
}

void progress_total_add(struct progress_total *total, const struct progress *later) {
    struct progress_total before = *total;
    total->arena = arena_new();
    struct progress *sum = &total->sum;
    *sum = progress_copy(later, total->arena);
    sum->duration_us += before.sum.duration_us;
    sum->rows_in += before.sum.rows_in;
    sum->rows_out += before.sum.rows_out;
    sum->rows_rejected += before.sum.rows_rejected;
    sum->rows_late += before.sum.rows_late;
    for (size_t i = 0; i < sum->node_count; i++) take_counts(&sum->nodes[i], &before.sum);
    arena_free(before.arena);
}

void progress_append_memory(struct buffer *out, struct memory_use memory) {
    buffer_printf(out, ",\"memoryLimitBytes\":%" PRId64 ",\"memoryBytes\":%" PRId64 ",\"memoryPeakBytes\":%" PRId64,
                  memory.limit, memory.used, memory.peak);
}
