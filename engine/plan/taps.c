/*
 * Walks from each sink up to its watermarks, carrying along the filters that Spark's optimizer would move below them:
 * the deterministic conjuncts that can be computed there without event time, with no stateful step between.
 */
#include "engine/operators/steps.h"
#include "engine/plan/plan.h"

#define MOST_VISITS 200000
/* A chain of steps that each use a column twice doubles a carried conjunct each time. */
#define LARGEST_CONJUNCT 10000

struct conjuncts {
    const struct expr **items;
    size_t count;
};

struct walk {
    struct plan *plan;
    struct stateful **stateful_of; /* By operator index. */
    bool *entered;                 /* By operator index: the stateful steps that this sink's walk has passed. */
    struct watermark_group group;
    size_t visits;
};

static size_t node_count(const struct expr *expr) {
    size_t count = 1;
    for (size_t i = 0; i < expr->arg_count && count <= LARGEST_CONJUNCT; i++) count += node_count(expr->args[i]);
    return count;
}

static struct conjuncts carry_to_input(struct arena *arena, const struct op *op, size_t input, struct conjuncts above) {
    struct conjuncts below = {0};
    const struct expr *condition = filter_condition(op);
    size_t own_count = 0;
    const struct expr **own = condition ? expr_conjuncts(arena, condition, &own_count) : NULL;
    for (size_t i = 0; i < own_count; i++)
        if (expr_is_deterministic(own[i])) ARENA_PUSH(arena, below.items, below.count, own[i]);
    if (!above.count || !op->type->trace) return below;

    const struct expr **columns = ARENA_ARRAY(arena, const struct expr *, op->schema->field_count);
    for (size_t i = 0; i < op->schema->field_count; i++) columns[i] = op->type->trace(op, input, i, arena);
    for (size_t i = 0; i < above.count; i++) {
        const struct expr *moved = expr_substitute(arena, above.items[i], columns);
        if (moved && node_count(moved) <= LARGEST_CONJUNCT && expr_is_deterministic(moved))
            ARENA_PUSH(arena, below.items, below.count, moved);
    }
    return below;
}

static struct watermark_tap *find_tap(struct watermark_tap *const *taps, size_t count, const char *id) {
    for (size_t i = 0; i < count; i++)
        if (strcmp(taps[i]->id, id) == 0) return taps[i];
    return NULL;
}

/* Sinks that share a stateful step share its taps. */
static void add_tap(struct walk *walk, struct watermark *watermark, const struct op *reader, struct conjuncts carried) {
    struct plan *plan = walk->plan;
    struct arena *arena = plan->arena;
    const char *id = NULL;
    for (size_t path = 1; !id || find_tap(walk->group.taps, walk->group.tap_count, id); path++)
        id = arena_printf(arena, "%s>%s/%s/%zu", watermark->op.id, reader->type->name, reader->id, path);

    struct watermark_tap *tap = find_tap(watermark->taps, watermark->tap_count, id);
    if (!tap) {
        tap = ARENA_NEW(arena, struct watermark_tap);
        tap->watermark = watermark;
        tap->reader = reader;
        tap->id = id;
        for (size_t i = 0; i < carried.count; i++) {
            bool *used = ARENA_ARRAY(arena, bool, watermark->op.schema->field_count);
            expr_mark_columns(carried.items[i], used);
            if (!used[watermark->column]) ARENA_PUSH(arena, tap->conditions, tap->condition_count, carried.items[i]);
        }
        ARENA_PUSH(arena, watermark->taps, watermark->tap_count, tap);
        ARENA_PUSH(arena, plan->taps, plan->tap_count, tap);
    }
    ARENA_PUSH(arena, walk->group.taps, walk->group.tap_count, tap);
}

static void add_feed(struct arena *arena, struct stateful *reader, struct stateful *feed) {
    for (size_t i = 0; i < reader->feed_count; i++)
        if (reader->feeds[i] == feed) return;
    ARENA_PUSH(arena, reader->feeds, reader->feed_count, feed);
}

static void walk_up(struct walk *walk, struct op *op, const struct op *reader, struct conjuncts carried) {
    struct arena *arena = walk->plan->arena;
    struct stateful *downstream = walk->stateful_of[reader->index], *stateful = walk->stateful_of[op->index];
    walk->visits += 1 + carried.count;
    if (walk->visits > MOST_VISITS) return;
    if (as_watermark(op)) {
        walk->visits += walk->group.tap_count * walk->group.tap_count;
        add_tap(walk, as_watermark(op), reader, carried);
        if (downstream) downstream->direct = true;
        return;
    }
    if (!op->after_watermark) return;
    if (stateful) {
        if (downstream) add_feed(arena, downstream, stateful);
        if (walk->entered[op->index]) return;
        walk->entered[op->index] = true;
        reader = op;
        carried = (struct conjuncts){0};
    }
    for (size_t i = 0; i < op->input_count; i++)
        walk_up(walk, op->inputs[i], reader, carry_to_input(arena, op, i, carried));
}

static struct watermark_group *keep_group(struct plan *plan, const struct watermark_group *group) {
    for (size_t i = 0; i < plan->group_count; i++) {
        struct watermark_group *known = plan->groups[i];
        bool same = known->tap_count == group->tap_count;
        for (size_t j = 0; j < group->tap_count && same; j++)
            same = find_tap(known->taps, known->tap_count, group->taps[j]->id) != NULL;
        if (same) return known;
    }
    struct watermark_group *kept = arena_copy(plan->arena, group, sizeof(*group));
    ARENA_PUSH(plan->arena, plan->groups, plan->group_count, kept);
    return kept;
}

static void plan_sink(struct walk *walk, struct sink_op *sink_op, struct diagnostics *diagnostics) {
    struct plan *plan = walk->plan;
    walk->entered = ARENA_ARRAY(plan->arena, bool, plan->op_count);
    walk->group = (struct watermark_group){0};
    walk->visits = 0;
    walk_up(walk, &sink_op->op, &sink_op->op, (struct conjuncts){0});
    if (walk->visits > MOST_VISITS)
        diagnose(diagnostics, sink_op->op.pos,
                 "rows can reach this sink from a watermark along too many paths; use fewer unions of the same rows");
    if (!walk->group.tap_count) return;

    struct watermark_group *group = keep_group(plan, &walk->group);
    for (size_t i = 0; i < plan->stateful_count; i++) {
        struct stateful *stateful = plan->statefuls[i];
        if (!walk->entered[stateful->op->index]) continue;
        if (stateful->group && stateful->group != group)
            diagnose(diagnostics, stateful->op->pos,
                     "this step feeds sinks that have different watermarks, since '%s' and another do not read the "
                     "same watermarked inputs; give each sink a stream of its own (an anchor can share the steps)",
                     sink_op->name);
        stateful->group = group;
    }
}

void plan_watermarks(struct plan *plan, struct diagnostics *diagnostics) {
    struct walk walk = {plan, ARENA_ARRAY(plan->arena, struct stateful *, plan->op_count)};
    for (size_t i = 0; i < plan->op_count; i++) {
        if (!plan->ops[i]->type->keyed) continue;
        walk.stateful_of[i] = ARENA_NEW(plan->arena, struct stateful);
        walk.stateful_of[i]->op = plan->ops[i];
        ARENA_PUSH(plan->arena, plan->statefuls, plan->stateful_count, walk.stateful_of[i]);
    }
    for (size_t i = 0; i < plan->sink_op_count; i++) plan_sink(&walk, plan->sink_ops[i], diagnostics);
}
