#include "daemon/service/run_order.h"

#include "daemon/service/log.h"
#include "daemon/service/wiring.h"

struct graph {
    const struct catalog *catalog;
    struct arena *arena;
    size_t count;
    enum link *undecided; /* [writer * count + reader], as is `follows`. */
    bool *follows;        /* The reader runs after the writer, at any distance. */
    bool *has_own_input;  /* It has a source that no other pipeline writes. */
    struct upstreams *upstreams;
};

static bool is_finite(const struct catalog_entry *entry, bool all_are_finite) {
    return all_are_finite || (entry->pipeline && pipeline_is_finite(entry->pipeline));
}

static void find_links(struct graph *graph, const struct wiring *wirings, size_t reader, bool all_are_finite) {
    for (size_t i = 0; i < wirings[reader].inputs.count; i++) {
        const struct endpoint *input = &wirings[reader].inputs.items[i];
        bool is_fed = false;
        for (size_t writer = 0; writer < graph->count; writer++) {
            if (writer == reader || !is_finite(&graph->catalog->entries[writer], all_are_finite)) continue;
            enum link link = wiring_feeds(&wirings[writer], input);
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
    ARENA_PUSH(
        graph->arena, own->items, own->count,
        (struct upstream){arena_strdup(graph->arena, graph->catalog->entries[writer].path), link >= LINK_LIKELY});
    for (size_t before = 0; before < count; before++) {
        if (before != writer && !graph->follows[before * count + writer]) continue;
        for (size_t after = 0; after < count; after++)
            graph->follows[before * count + after] |= after == reader || graph->follows[reader * count + after];
    }
}

/* Decides the links of this strength that lead on from `writer`, depth first. */
static void follow_links(struct graph *graph, size_t writer, enum link link) {
    const struct catalog_entry *entries = graph->catalog->entries;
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
                        entries[reader].path, entries[writer].path, entries[reader].path);
        }
    }
}

struct upstreams *run_order(const struct catalog *catalog, bool all_are_finite, struct arena *arena) {
    size_t count = catalog->count, finite_count = 0;
    struct upstreams *upstreams = ARENA_ARRAY(arena, struct upstreams, count);
    for (size_t i = 0; i < count; i++) finite_count += is_finite(&catalog->entries[i], all_are_finite);
    if (finite_count < 2) return upstreams;

    AUTO_ARENA struct arena *scratch = arena_new();
    struct graph graph = {catalog,
                          arena,
                          count,
                          ARENA_ARRAY(scratch, enum link, count * count),
                          ARENA_ARRAY(scratch, bool, count *count),
                          ARENA_ARRAY(scratch, bool, count),
                          upstreams};
    const struct wiring *wirings = catalog_wirings(catalog, scratch);
    for (size_t i = 0; i < count; i++)
        if (is_finite(&catalog->entries[i], all_are_finite)) find_links(&graph, wirings, i, all_are_finite);
    for (enum link link = LINK_CERTAIN; link > LINK_NONE; link--) {
        for (size_t i = 0; i < count; i++)
            if (graph.has_own_input[i]) follow_links(&graph, i, link);
        for (size_t i = 0; i < count; i++) follow_links(&graph, i, link);
    }
    return upstreams;
}
