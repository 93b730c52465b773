#include "daemon/service/progress.h"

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
    for (size_t i = 0; i < MIN(sum->node_count, before.sum.node_count); i++) {
        if (strcmp(sum->nodes[i].id, before.sum.nodes[i].id) != 0) continue;
        sum->nodes[i].rows += before.sum.nodes[i].rows;
        sum->nodes[i].rows_late += before.sum.nodes[i].rows_late;
    }
    arena_free(before.arena);
}
