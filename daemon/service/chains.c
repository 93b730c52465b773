#include "daemon/service/chains.h"

#include "core/base/memory.h"
#include "daemon/service/held_back.h"
#include "daemon/service/lineage.h"

#include <pthread.h>

struct chain_link {
    const char *source;
    const struct chain_member *writer;
    const char *writer_name;
};

struct chain_links {
    struct arena *arena;
    struct chain_link *items;
    size_t count;
    struct chain_member **downstream; /* All that are linked to this one, directly or through others. */
    size_t downstream_count;
};

struct chain_member {
    struct chain chain;
    atomic_bool is_behind;
    _Atomic int64_t rounds, delay_us;
    pthread_mutex_t lock; /* For `links`, which the main thread replaces. */
    struct chain_links links;
    struct held_back held;
};

static void set_behind(struct chain *chain, bool is_behind) { ((struct chain_member *)chain)->is_behind = is_behind; }
static void set_delay(struct chain *chain, int64_t delay_us) { ((struct chain_member *)chain)->delay_us = delay_us; }
static void count_round(struct chain *chain) { ((struct chain_member *)chain)->rounds++; }

static void hold_back(struct chain *chain, int64_t since_us) {
    struct chain_member *member = (struct chain_member *)chain;
    held_back_add(&member->held, since_us, false);
    pthread_mutex_lock(&member->lock);
    for (size_t i = 0; i < member->links.downstream_count; i++)
        held_back_add(&member->links.downstream[i]->held, since_us, true);
    pthread_mutex_unlock(&member->lock);
}

static void end_holding(struct chain *chain, int64_t upstream_us) {
    held_back_end(&((struct chain_member *)chain)->held, upstream_us);
}

static void begin_asking(struct chain *chain, bool follows) {
    held_back_ask(&((struct chain_member *)chain)->held, follows);
}

static void upstream_lag(struct chain *chain, const char *source, int64_t seen_us, struct upstream_lag *lag) {
    struct chain_member *member = (struct chain_member *)chain;
    *lag = (struct upstream_lag){.held_us = NOTHING_HELD};
    pthread_mutex_lock(&member->lock);
    for (size_t i = 0; i < member->links.count; i++) {
        const struct chain_link *link = &member->links.items[i];
        if (strcmp(link->source, source) != 0) continue;
        lag->rounds += link->writer->rounds;
        int64_t delay_us = link->writer->delay_us;
        lag->delay_us = MAX(lag->delay_us, delay_us);
        lag->has_writers = true;
        bool is_behind = link->writer->is_behind;
        int64_t held_us = held_back_since_us(&link->writer->held, seen_us);
        if (is_behind || (!lag->is_behind && held_us < lag->held_us))
            (void)snprintf(lag->pipeline, sizeof lag->pipeline, "%s", link->writer_name);
        lag->is_behind |= is_behind;
        lag->held_us = MIN(lag->held_us, held_us);
    }
    pthread_mutex_unlock(&member->lock);
}

struct chain_member *chain_member_new(void) {
    struct chain_member *member = mem_alloc(sizeof *member);
    *member =
        (struct chain_member){{set_behind, set_delay, count_round, hold_back, end_holding, begin_asking, upstream_lag},
                              true,
                              0,
                              0,
                              PTHREAD_MUTEX_INITIALIZER,
                              .held = {NOTHING_HELD, NOTHING_HELD}};
    return member;
}

struct chain *chain_of(struct chain_member *member) {
    return &member->chain;
}

void chain_member_free(struct chain_member *member) {
    arena_free(member->links.arena);
    mem_free(member);
}

/* A lookup table holds no watermark back. */
static bool feeds_source(const struct lineage *writer, const struct endpoint *input) {
    return !input->is_table && lineage_feeds(writer, input) >= LINK_LIKELY;
}

/* Marks every pipeline that rows of `writer` reach, itself included. */
static void mark_downstream(const struct lineage *lineages, size_t count, size_t writer, bool *reached) {
    reached[writer] = true;
    for (size_t reader = 0; reader < count; reader++)
        for (size_t i = 0; !reached[reader] && i < lineages[reader].inputs.count; i++)
            if (feeds_source(&lineages[writer], &lineages[reader].inputs.items[i]))
                mark_downstream(lineages, count, reader, reached);
}

/* Adds the members that are linked to `writer`, directly or through others, to those downstream in `links`. */
static void add_downstream(struct chain_links *links, const struct chain_member *writer,
                           struct chain_member *const *members, const struct chain_links *all, size_t count,
                           bool *reached) {
    for (size_t reader = 0; reader < count; reader++) {
        for (size_t i = 0; !reached[reader] && i < all[reader].count; i++) {
            if (all[reader].items[i].writer != writer) continue;
            reached[reader] = true;
            ARENA_PUSH(links->arena, links->downstream, links->downstream_count, members[reader]);
            add_downstream(links, members[reader], members, all, count, reached);
        }
    }
}

void chains_link(struct chain_member *const *members, const struct pipeline *const *pipelines, size_t count) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct lineage *lineages = ARENA_ARRAY(arena, struct lineage, count);
    for (size_t i = 0; i < count; i++)
        if (pipelines[i]) lineages[i] = pipeline_lineage(pipelines[i], arena);
    struct chain_links *all = ARENA_ARRAY(arena, struct chain_links, count);
    for (size_t reader = 0; reader < count; reader++) {
        /* A writer that is also downstream is left out: the members of a cycle would wait for each other for ever. */
        bool *is_downstream = ARENA_ARRAY(arena, bool, count);
        mark_downstream(lineages, count, reader, is_downstream);
        struct chain_links links = {arena_new()};
        for (size_t i = 0; i < lineages[reader].inputs.count; i++) {
            const struct endpoint *input = &lineages[reader].inputs.items[i];
            for (size_t writer = 0; writer < count; writer++) {
                if (is_downstream[writer] || !feeds_source(&lineages[writer], input)) continue;
                ARENA_PUSH(links.arena, links.items, links.count,
                           (struct chain_link){arena_strdup(links.arena, input->name), members[writer],
                                               arena_strdup(links.arena, pipeline_name(pipelines[writer]))});
            }
        }
        all[reader] = links;
    }
    for (size_t i = 0; i < count; i++) {
        add_downstream(&all[i], members[i], members, all, count, ARENA_ARRAY(arena, bool, count));
        struct chain_links old = members[i]->links;
        pthread_mutex_lock(&members[i]->lock);
        members[i]->links = all[i];
        pthread_mutex_unlock(&members[i]->lock);
        arena_free(old.arena);
    }
}
