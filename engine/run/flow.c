/*
 * A flow takes all the rows that start at one operator through the graph. It cuts them into numbered pieces, which the
 * pool's threads claim one at a time and run in parallel.
 *
 * An operator that needs its rows in order has turns, which admit pieces by number. A piece that arrives early is
 * parked, and its thread claims another. Whenever a thread finishes or parks a piece, it resumes the lowest parked
 * piece whose turn has come. A piece only ever waits for lower numbers, so there is no deadlock.
 */
#include "core/base/memory.h"
#include "engine/guard.h"
#include "engine/run/route.h"
#include "engine/run/table_keys.h"
#include "engine/run/task.h"
#include "engine/run/text_order.h"

#define PARKED_PER_THREAD 2
#define NO_FAILURE UINT32_MAX
/* What a piece may allocate for rows that are on their way, before they are drained early. */
#define PIECE_BUDGET_BYTES ((size_t)2 << 20)

struct flow {
    struct run *run;
    struct op *start;
    struct pool *pool; /* NULL for the driver's thread alone. */
    bool *reached;     /* By operator index: what these rows, or their rejects, can get to. */
    enum claim (*claim)(struct flow *flow, struct piece *piece, void **work);
    bool (*produce)(struct flow *flow, struct piece *piece, void *work);

    uint32_t next_number;
    uint32_t paused_at; /* The piece number at which the flow last resumed. */
    bool ended;
    _Atomic uint32_t failed_number; /* The lowest piece that failed, whose error is the flow's. */
    struct error *err;

    pthread_mutex_t parking_lock; /* Not the claim lock, under which a source may wait for input. */
    struct task *parked;          /* By rising number. */
    atomic_uint parked_count;

    uint32_t
        pass_end; /* When emitting, each pass has a piece for each shard. This is the first number of the next pass. */
    bool more[MOST_STATE_SHARDS];
};

bool piece_keep_going(struct piece *piece) {
    struct task *task = task_of(piece);
    if (task->failed) return false;
    return (!cancel_is_set(run_cancelled(task->run)) && task->flow->failed_number > piece->number) ||
           error_cancelled(&task->err);
}

bool piece_await(struct piece *piece, struct turn *turn, uint32_t ticket) {
    while (!turn_wait(turn, ticket))
        if (!piece_keep_going(piece)) return false;
    return true;
}

bool op_emit(struct op *op, struct piece *piece, const struct batch *batch) {
    struct task *task = task_of(piece);
    const struct op *caller = task->current;
    if (op->input_count) op->run->rows += batch->selection.count; /* A scan counts its rejected records too. */
    for (size_t i = 0; i < op->output_count && batch->selection.count && !task->failed; i++) {
        struct op_edge edge = op->outputs[i];
        enum gate gate = batch->origin ? edge.gate : GATE_OPEN;
        if (gate == GATE_CLOSED) continue;
        if (gate == GATE_COUNTS && !route_count(edge.op, batch, piece->err)) return false;
        task->current = edge.op;
        const struct batch *sound = edge.guard ? guard_filter(edge.guard, piece, batch) : batch;
        if (sound->selection.count && !edge.op->type->push(edge.op, piece, edge.input, sound)) return false;
    }
    task->current = caller;
    return !task->failed;
}

void op_defer(struct op *op, struct piece *piece, void *item) {
    struct deferred *queue = &task_of(piece)->deferred[op->index];
    ARENA_PUSH(piece->arena, queue->items, queue->count, item);
}

void **op_take_deferred(struct op *op, struct piece *piece, size_t *count) {
    struct deferred *queue = &task_of(piece)->deferred[op->index];
    void **items = queue->items;
    *count = queue->count;
    *queue = (struct deferred){0};
    return items;
}

bool op_park_if_early(struct op *op, struct piece *piece) {
    struct task *task = task_of(piece);
    if (turn_has_come(&op->run->turns[0], piece->number) ||
        task->flow->parked_count >= PARKED_PER_THREAD * pool_threads(task->flow->pool))
        return false;
    task->parked_at = op;
    return true;
}

static bool drain_after(struct task *task, const struct op *start, bool last) {
    const struct plan *plan = task->run->plan;
    const struct op *caller = task->current;
    size_t first = task->parked_at ? task->parked_at->index : start->index + 1;
    task->parked_at = NULL;
    for (size_t i = first; i < plan->op_count; i++) {
        struct op *op = plan->ops[i];
        if (!op->type->drain || !task->flow->reached[i]) continue;
        if (!last && !task->deferred[i].count && op->type != &rejects_type) continue;
        task->current = op;
        if (task->failed || !op->type->drain(op, &task->piece, last)) return false;
        if (task->parked_at) return true;
    }
    task->current = caller;
    if (!start->after_rejects) arena_reset(task->reject_arena);
    return !task->failed;
}

bool op_reclaim(struct op *op, struct piece *piece, size_t arena_mark) {
    struct task *task = task_of(piece);
    size_t held = arena_used(piece->arena) - arena_mark + (op->after_rejects ? 0 : arena_used(task->reject_arena));
    if (!piece_keep_going(piece)) return false;
    if (held < budget_share(32, PIECE_BUDGET_BYTES)) return true;
    if (!drain_after(task, op, false)) return false;
    arena_rewind(piece->arena, arena_mark);
    return true;
}

struct scan *task_scan(const struct task *task) {
    return (struct scan *)task->flow->start;
}

bool piece_emit(struct piece *piece, const struct batch *batch) {
    if (piece->finisher) batch = piece->finisher->finish(piece->finisher, piece, batch);
    if (!batch) return true;
    struct scan *scan = task_scan(task_of(piece));
    struct batch *named = batch_narrow(piece->arena, batch, batch->selection);
    if (batch->origin) {
        struct origin *origin = arena_copy(piece->arena, batch->origin, sizeof(*origin));
        origin->source = scan->name;
        named->origin = origin;
    }
    progress_read(task_of(piece)->run, scan, batch->selection.count);
    if (scan->run->keys) table_keys_note(scan->run->keys, piece, batch);
    if (scan->run->text_order) text_order_note(scan->run->text_order, batch);
    if (!piece->loads_table) limits_count_file(task_of(piece)->run, batch->origin, batch->selection.count, 0);
    size_t mark = arena_used(piece->arena);
    return op_emit(&scan->op, piece, named) && op_reclaim(&scan->op, piece, mark);
}

bool piece_reclaim(struct piece *piece, size_t arena_mark) {
    return op_reclaim(&task_scan(task_of(piece))->op, piece, arena_mark);
}

/* This and claim_task are called with the claim lock held. */
static void put_task(struct task *task, bool succeeded) {
    struct run *run = task->run;
    struct flow *flow = task->flow;
    if (!succeeded && task->piece.number < flow->failed_number) {
        *flow->err = task->err;
        run->batch.input_failed = task->input_failed;
        flow->failed_number = task->piece.number;
    }
    for (size_t i = 0; i < REJECT_REASONS; i++) run->batch.rejected[i] += task->reject_counts[i];
    task_put(task);
}

/* What a thread that got no piece does next. */
enum next_step { NEXT_LEAVE, NEXT_ASK_AGAIN, NEXT_AWAIT_MEMORY };

static struct task *claim_task(struct flow *flow, void **work, enum next_step *next) {
    *next = NEXT_LEAVE;
    if (flow->ended || flow->failed_number != NO_FAILURE) return NULL;
    if (commit_has_ended(flow->run) || (flow->next_number > flow->paused_at && memory_is_short(flow->run))) return NULL;

    struct task *task = task_take(flow->run);
    if (!task) {
        *next = NEXT_AWAIT_MEMORY;
        return NULL;
    }
    task->flow = flow;
    task->current = flow->start;
    task->piece.number = flow->next_number;
    task->piece.clock_us = flow->run->batch.clock_us;
    task->piece.loads_table = flow->start->is_table;
    task->piece.holds_lock = true;
    enum claim claim = piece_keep_going(&task->piece) ? flow->claim(flow, &task->piece, work) : CLAIM_FAILED;
    task->piece.holds_lock = false;
    if (claim == CLAIM_PIECE) {
        flow->next_number++;
        return task;
    }
    if (claim == CLAIM_AGAIN) *next = NEXT_ASK_AGAIN;
    flow->ended = claim == CLAIM_END;
    put_task(task, claim != CLAIM_FAILED);
    return NULL;
}

/* Parks `early`, unless that is NULL, and takes out the lowest task whose turn has come, if there is one. */
static struct task *exchange_parked(struct flow *flow, struct task *early) {
    pthread_mutex_lock(&flow->parking_lock);
    struct task **link = &flow->parked;
    if (early) {
        while (*link && (*link)->piece.number < early->piece.number) link = &(*link)->next;
        early->next = *link;
        *link = early;
        flow->parked_count++;
    }
    for (link = &flow->parked; *link && !turn_has_come(&(*link)->parked_at->run->turns[0], (*link)->piece.number);)
        link = &(*link)->next;
    struct task *ready = *link;
    if (ready) {
        *link = ready->next;
        flow->parked_count--;
    }
    pthread_mutex_unlock(&flow->parking_lock);
    return ready;
}

static void end_task(struct task *task, bool succeeded) {
    pthread_mutex_t *lock = &task->run->claim_lock;
    wait_lock(lock);
    put_task(task, succeeded);
    pthread_mutex_unlock(lock);
}

static bool run_piece(void *context) {
    struct flow *flow = context;
    void *work = NULL;
    enum next_step next;
    wait_lock(&flow->run->claim_lock);
    struct task *task = claim_task(flow, &work, &next);
    pthread_mutex_unlock(&flow->run->claim_lock);
    if (!task && next == NEXT_AWAIT_MEMORY) tasks_await_end(flow->run);
    if (!task) return next != NEXT_LEAVE;

    for (bool produced = flow->produce(flow, &task->piece, work); task; produced = true) {
        bool succeeded = produced && drain_after(task, flow->start, true), is_early = succeeded && task->parked_at;
        if (!is_early) end_task(task, succeeded);
        task = exchange_parked(flow, is_early ? task : NULL);
    }
    return flow->failed_number == NO_FAILURE;
}

/*
 * Runs pieces until the input ends. All threads pause when the commit thread has ended or memory is short, so that the
 * driver can join that thread, or spill state.
 */
static bool run_pieces(struct flow *flow) {
    for (flow->ended = false;;) {
        pool_run(flow->pool, run_piece, flow);
        for (struct task *task; (task = flow->parked);) {
            ASSERT(task->piece.number > flow->failed_number); /* Its turn will never come. */
            flow->parked = task->next;
            end_task(task, false);
        }
        if (flow->failed_number != NO_FAILURE) return false;
        bool spills = memory_is_short(flow->run);
        if ((spills || commit_has_ended(flow->run)) && !commit_join(flow->run, flow->err)) return false;
        if (spills && !spill_state(flow->run, flow->err)) return false;
        flow->paused_at = flow->next_number;
        if (flow->ended) return true;
    }
}

/* Starts a flow. The caller frees its `reached`. */
static struct flow flow_from(struct run *run, struct op *start, struct error *err) {
    const struct plan *plan = run->plan;
    bool *reached = mem_zalloc(MAX(plan->op_count, 1) * sizeof(*reached));
    reached[start->index] = true;
    for (size_t i = start->index + 1; i < plan->op_count; i++) {
        struct op *op = plan->ops[i];
        reached[i] = op->type == &rejects_type;
        for (size_t j = 0; j < op->input_count; j++) reached[i] |= reached[op->inputs[j]->index];
        for (size_t j = 0; j < op->run->shard_count && op->type->drain; j++) turn_reset(&op->run->turns[j]);
    }
    run->batch.flow_count++;
    run->batch.input_failed = false;
    return (struct flow){.run = run,
                         .start = start,
                         .pool = run->options.pool,
                         .reached = reached,
                         .failed_number = NO_FAILURE,
                         .parking_lock = PTHREAD_MUTEX_INITIALIZER,
                         .err = err};
}

static enum claim claim_input(struct flow *flow, struct piece *piece, void **work) {
    struct source *source = ((struct scan *)flow->start)->source;
    enum claim claim = source->type->claim(source, piece, work);
    task_of(piece)->input_failed = claim == CLAIM_FAILED;
    if (claim == CLAIM_FAILED) blame(flow->start, piece->err);
    if (claim == CLAIM_PIECE) progress_claimed(flow->run, (struct scan *)flow->start);
    return claim;
}

static bool read_input(struct flow *flow, struct piece *piece, void *work) {
    struct source *source = ((struct scan *)flow->start)->source;
    if (source->type->read(source, piece, work)) return !task_of(piece)->failed;
    bool its_own = task_of(piece)->current == flow->start && !task_of(piece)->failed;
    task_of(piece)->input_failed = its_own;
    return its_own && blame(flow->start, piece->err);
}

bool flow_scan(struct run *run, struct scan *scan, struct error *err) {
    struct flow flow = flow_from(run, &scan->op, err);
    flow.claim = claim_input;
    flow.produce = read_input;
    if (scan->run->offer.is_small) flow.pool = NULL;
    bool succeeded = run_pieces(&flow);
    mem_free(flow.reached);
    return succeeded;
}

static enum claim claim_shard(struct flow *flow, struct piece *piece, void **work) {
    (void)work;
    return piece->number < flow->pass_end ? CLAIM_PIECE : CLAIM_END;
}

static bool emit_shard(struct flow *flow, struct piece *piece, void *work) {
    (void)work;
    unsigned shard = piece->number % flow->start->run->shard_count;
    if (!flow->more[shard]) return true;
    flow->more[shard] = false;
    return flow->start->type->emit(flow->start, piece, shard, &flow->more[shard]);
}

bool flow_emit(struct run *run, struct op *op, struct error *err) {
    struct flow flow = flow_from(run, op, err);
    flow.claim = claim_shard;
    flow.produce = emit_shard;
    memset(flow.more, true, op->run->shard_count);
    bool succeeded = true;
    while (succeeded && memchr(flow.more, true, sizeof(flow.more))) {
        flow.pass_end += op->run->shard_count;
        succeeded = run_pieces(&flow);
    }
    mem_free(flow.reached);
    return succeeded;
}

static enum claim claim_refusals(struct flow *flow, struct piece *piece, void **work) {
    (void)flow;
    (void)work;
    return refusals_claim(piece);
}

static bool emit_refusals(struct flow *flow, struct piece *piece, void *work) {
    (void)work;
    return flow->start->type->drain(flow->start, piece, true);
}

bool flow_refusals(struct run *run, struct error *err) {
    struct op *starts[] = {run->plan->rejects, run->plan->leftover_rejects};
    for (size_t i = 0; i < COUNT_OF(starts); i++) {
        if (!run->rejects.refused[i]) continue;
        struct flow flow = flow_from(run, starts[i], err);
        flow.claim = claim_refusals;
        flow.produce = emit_refusals;
        flow.pool = NULL;
        bool succeeded = run_pieces(&flow);
        mem_free(flow.reached);
        if (!succeeded) return false;
    }
    return true;
}

/* Rows start at a scan, so nothing is ever pushed into one. */
const struct op_type scan_type = {.name = "source"};
