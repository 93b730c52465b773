#include "daemon/service/chains.h"

#include "core/base/memory.h"
#include "daemon/service/lineage.h"

#include <pthread.h>

struct chain_link {
    const char *source;
    const struct chain_member *writer;
    const char *writer_name;
    size_t writer_index; /* In the arrays of the chains_link call that made this link. */
};

struct chain_links {
    struct arena *arena;
    struct chain_link *items;
    size_t count;
};

struct chain_member {
    struct chain chain;
    atomic_bool is_behind;
    _Atomic int64_t rounds;
    pthread_mutex_t lock; /* For `links`, which the main thread replaces. */
    struct chain_links links;
};

static void set_behind(struct chain *chain, bool is_behind) { ((struct chain_member *)chain)->is_behind = is_behind; }
static void count_round(struct chain *chain) { ((struct chain_member *)chain)->rounds++; }

static void upstream_lag(struct chain *chain, const char *source, struct upstream_lag *lag) {
    struct chain_member *member = (struct chain_member *)chain;
    lag->is_behind = false;
    lag->rounds = 0;
    pthread_mutex_lock(&member->lock);
    for (size_t i = 0; i < member->links.count; i++) {
        const struct chain_link *link = &member->links.items[i];
        if (strcmp(link->source, source) != 0) continue;
        lag->rounds += link->writer->rounds;
        if (!link->writer->is_behind) continue;
        lag->is_behind = true;
        (void)snprintf(lag->pipeline, sizeof lag->pipeline, "%s", link->writer_name);
    }
    pthread_mutex_unlock(&member->lock);
}

struct chain_member *chain_member_new(void) {
    struct chain_member *member = mem_alloc(sizeof *member);
    *member = (struct chain_member){{set_behind, count_round, upstream_lag}, true, 0, PTHREAD_MUTEX_INITIALIZER};
    return member;
}

struct chain *chain_of(struct chain_member *member) {
    return &member->chain;
}

void chain_member_free(struct chain_member *member) {
    arena_free(member->links.arena);
    mem_free(member);
}

static bool reads_from(const struct chain_links *links, size_t reader, size_t writer, bool *visited) {
    if (reader == writer) return true;
    if (visited[reader]) return false;
    visited[reader] = true;
    for (size_t i = 0; i < links[reader].count; i++)
        if (reads_from(links, links[reader].items[i].writer_index, writer, visited)) return true;
    return false;
}

static struct chain_links find_links(struct chain_member *const *members, const struct pipeline *const *pipelines,
                                     const struct lineage *lineages, size_t count, size_t reader) {
    struct chain_links links = {arena_new()};
    for (size_t i = 0; i < lineages[reader].inputs.count; i++) {
        const struct endpoint *input = &lineages[reader].inputs.items[i];
        for (size_t writer = 0; writer < count && !input->is_table; writer++) {
            if (lineage_feeds(&lineages[writer], input) < LINK_LIKELY) continue;
            ARENA_PUSH(links.arena, links.items, links.count,
                       (struct chain_link){arena_strdup(links.arena, input->name), members[writer],
                                           arena_strdup(links.arena, pipeline_name(pipelines[writer])), writer});
        }
    }
    return links;
}

/* The members of a cycle would wait for each other for ever. */
static struct chain_links without_cycles(const struct chain_links *all, size_t count, size_t reader) {
    struct chain_links kept = {all[reader].arena};
    for (size_t i = 0; i < all[reader].count; i++) {
        AUTO_FREE bool *visited = mem_zalloc(count * sizeof *visited);
        if (!reads_from(all, all[reader].items[i].writer_index, reader, visited))
            ARENA_PUSH(kept.arena, kept.items, kept.count, all[reader].items[i]);
    }
    return kept;
}

void chains_link(struct chain_member *const *members, const struct pipeline *const *pipelines, size_t count) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct lineage *lineages = ARENA_ARRAY(arena, struct lineage, count);
    struct chain_links *all = ARENA_ARRAY(arena, struct chain_links, count);
    for (size_t i = 0; i < count; i++)
        if (pipelines[i]) lineages[i] = pipeline_lineage(pipelines[i], arena);
    for (size_t i = 0; i < count; i++) all[i] = find_links(members, pipelines, lineages, count, i);
    for (size_t i = 0; i < count; i++) {
        struct chain_links old = members[i]->links, links = without_cycles(all, count, i);
        pthread_mutex_lock(&members[i]->lock);
        members[i]->links = links;
        pthread_mutex_unlock(&members[i]->lock);
        arena_free(old.arena);
    }
}
