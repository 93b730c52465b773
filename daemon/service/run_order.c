#include "daemon/service/run_order.h"

#include "daemon/service/lineage.h"
#include "daemon/service/log.h"

struct graph {
    const struct pipeline_files *files;
    struct arena *arena;
    size_t count;
    enum link *undecided; /* The links not yet added or left out, at [writer * count + reader]. */
    bool *follows;        /* Indexed likewise: the reader runs after the writer, directly or through others. */
    bool *has_own_input;  /* It has a source that no other pipeline writes. */
    struct upstreams *upstreams;
};

static bool is_finite(const struct pipeline_file *file, bool all_are_finite) {
    return all_are_finite || (file->pipeline && pipeline_is_finite(file->pipeline));
}

static void find_links(struct graph *graph, const struct lineage *lineages, size_t reader, bool all_are_finite) {
    for (size_t i = 0; i < lineages[reader].inputs.count; i++) {
        const struct endpoint *input = &lineages[reader].inputs.items[i];
        bool is_fed = false;
        for (size_t writer = 0; writer < graph->count; writer++) {
            if (writer == reader || !is_finite(&graph->files->items[writer], all_are_finite)) continue;
            enum link link = lineage_feeds(&lineages[writer], input);
            is_fed |= link >= LINK_LIKELY;
            /* In a cycle, rows that wait for the next run matter more than a lookup table that is one run old. */
            if (input->is_table) link = MIN(link, LINK_LIKELY);
            enum link *known = &graph->undecided[writer * graph->count + reader];
            *known = MAX(*known, link);
        }
        graph->has_own_input[reader] |= !is_fed && !input->is_table;
    }
}

static void add_link(struct graph *graph, size_t writer, size_t reader, enum link link) {
    size_t count = graph->count;
    struct upstreams *own = &graph->upstreams[reader];
    ARENA_PUSH(graph->arena, own->items, own->count,
               (struct upstream){arena_strdup(graph->arena, graph->files->items[writer].path), link >= LINK_LIKELY});
    for (size_t before = 0; before < count; before++) {
        if (before != writer && !graph->follows[before * count + writer]) continue;
        for (size_t after = 0; after < count; after++)
            graph->follows[before * count + after] |= after == reader || graph->follows[reader * count + after];
    }
}

/* Decides the links of this strength that lead on from `writer`, depth first. */
static void follow_links(struct graph *graph, size_t writer, enum link link) {
    const struct pipeline_file *items = graph->files->items;
    for (size_t reader = 0; reader < graph->count; reader++) {
        if (graph->undecided[writer * graph->count + reader] != link) continue;
        graph->undecided[writer * graph->count + reader] = LINK_NONE;
        if (!graph->follows[reader * graph->count + writer]) {
            add_link(graph, writer, reader, link);
            follow_links(graph, reader, link);
        } else if (link >= LINK_LIKELY) {
            log_message(REPORT_WARNING, NULL,
                        "%s and %s read each other's output, directly or through others. %s runs first, and sees what "
                        "the other writes only in the next run",
                        items[reader].path, items[writer].path, items[reader].path);
        }
    }
}

struct upstreams *run_order(const struct pipeline_files *files, bool all_are_finite, struct arena *arena) {
    size_t count = files->count, finite_count = 0;
    struct upstreams *upstreams = ARENA_ARRAY(arena, struct upstreams, count);
    for (size_t i = 0; i < count; i++) finite_count += is_finite(&files->items[i], all_are_finite);
    if (finite_count < 2) return upstreams;

    AUTO_ARENA struct arena *scratch = arena_new();
    struct graph graph = {files,
                          arena,
                          count,
                          ARENA_ARRAY(scratch, enum link, count * count),
                          ARENA_ARRAY(scratch, bool, count *count),
                          ARENA_ARRAY(scratch, bool, count),
                          upstreams};
    const struct lineage *lineages = lineages_of(files, scratch);
    for (size_t i = 0; i < count; i++)
        if (is_finite(&files->items[i], all_are_finite)) find_links(&graph, lineages, i, all_are_finite);
    for (enum link link = LINK_CERTAIN; link > LINK_NONE; link--) {
        for (size_t i = 0; i < count; i++)
            if (graph.has_own_input[i]) follow_links(&graph, i, link);
        for (size_t i = 0; i < count; i++) follow_links(&graph, i, link);
    }
    return upstreams;
}
