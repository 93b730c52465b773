/*
 * approx_count_distinct: a HyperLogLog sketch of 2^p registers, whose relative standard deviation is 1.04 / sqrt(2^p).
 * The hash and p are Spark's, so the estimate is Spark's too, except from 2.5 to 5 values a register. There Spark
 * corrects a bias from tables, and this uses Ertl's estimator ("New cardinality estimation algorithms for HyperLogLog
 * sketches", 2017), which needs none.
 */
#include "engine/aggregates/families.h"
#include "engine/expr/spark_hash.h"

/*
 * An entry is a register's number << 8 | its value. The blob starts sparse, as a list of the entries that are not zero.
 * Past this many it becomes dense, with a byte for each register.
 */
#define MAX_LISTED 32

struct distinct_sketch {
    struct blob registers;
    uint32_t is_dense;
};

static unsigned precision_of(const struct accumulator *self) { return *(const unsigned *)self->settings; }

static struct selection sketch_prepare(const struct accumulator *self, struct eval *eval, struct selection rows,
                                       struct accumulator_input *input) {
    unsigned p = precision_of(self);
    uint32_t *entries = arena_alloc(eval->arena, eval->batch->size * sizeof(*entries));
    FOR_EACH_ROW (row, rows) {
        uint64_t hash = spark_xxhash64(input->args[0], row, SPARK_HASH_SEED);
        unsigned value = (unsigned)__builtin_clzll(hash << p | UINT64_C(1) << (p - 1)) + 1;
        entries[row] = (uint32_t)(hash >> (64 - p)) << 8 | value;
    }
    input->prepared = entries;
    return rows;
}

static inline void raise_register(uint8_t *registers, uint32_t entry) {
    registers[entry >> 8] = MAX(registers[entry >> 8], (uint8_t)entry);
}

static bool make_dense(const struct accumulator *self, struct cell cell, const struct heap *heap) {
    struct blob_ref ref = accumulator_blob(self, cell, 0);
    uint32_t listed[MAX_LISTED], count = blob_of(ref)->length / sizeof(*listed);
    memcpy(listed, blob_data(ref), count * sizeof(*listed));
    if (!blob_resize(heap, ref, 0) || !blob_resize(heap, ref, UINT64_C(1) << precision_of(self))) return false;
    for (uint32_t i = 0; i < count; i++) raise_register((uint8_t *)blob_data(ref), listed[i]);
    ((struct distinct_sketch *)accumulator_state(self, cell))->is_dense = true;
    return true;
}

static bool add_entry(const struct accumulator *self, struct cell cell, uint32_t entry, const struct heap *heap) {
    struct blob_ref ref = accumulator_blob(self, cell, 0);
    if (!((const struct distinct_sketch *)accumulator_state(self, cell))->is_dense) {
        uint32_t *listed = (void *)blob_data(ref), count = blob_of(ref)->length / sizeof(*listed);
        for (uint32_t i = 0; i < count; i++)
            if (listed[i] >> 8 == entry >> 8) {
                listed[i] = MAX(listed[i], entry);
                return true;
            }
        if (count < MAX_LISTED) {
            char *out = blob_extend(heap, ref, sizeof(entry));
            if (out) memcpy(out, &entry, sizeof(entry));
            return out != NULL;
        }
        if (!make_dense(self, cell, heap)) return false;
    }
    raise_register((uint8_t *)blob_data(ref), entry);
    return true;
}

static bool sketch_update(const struct accumulator *self, const struct accumulator_input *input,
                          const struct cell *cells, size_t count, const struct heap *heap) {
    const uint32_t *entries = input->prepared;
    for (size_t i = 0; i < count; i++)
        if (!add_entry(self, cells[i], entries[cells[i].row], heap)) return false;
    return true;
}

static uint32_t entry_count(const struct distinct_sketch *sketch) {
    return sketch->registers.length / (sketch->is_dense ? 1 : sizeof(uint32_t));
}

static uint32_t entry_at(const struct accumulator *self, struct cell cell, uint32_t index) {
    const struct distinct_sketch *sketch = accumulator_state(self, cell);
    const void *data = blob_data(accumulator_blob(self, cell, 0));
    return sketch->is_dense ? index << 8 | ((const uint8_t *)data)[index] : ((const uint32_t *)data)[index];
}

static bool sketch_merge(const struct accumulator *self, struct cell into, struct cell from, const struct heap *heap) {
    if (entry_count(accumulator_state(self, from)) > entry_count(accumulator_state(self, into)))
        accumulator_swap(self, into, from);
    uint32_t count = entry_count(accumulator_state(self, from));
    for (uint32_t i = 0; i < count; i++) {
        uint32_t entry = entry_at(self, from, i);
        if ((uint8_t)entry && !add_entry(self, into, entry, heap)) return false;
    }
    return true;
}

/* What Ertl's estimator counts for the empty registers, given their share, in place of that share. */
static double empty_weight(double share) {
    double weight = share, factor = 1;
    for (int i = 0; i < 64; i++) {
        share *= share;
        weight += share * factor;
        factor *= 2;
    }
    return weight;
}

/* `sum` adds up 2^-value over the registers that are not empty. */
static double estimate(unsigned p, double empty, double sum) {
    double m = (double)(1U << p);
    double alpha = p == 4 ? 0.673 : p == 5 ? 0.697 : p == 6 ? 0.709 : 0.7213 / (1 + 1.079 / m);
    double raw = alpha * m * m / (sum + empty);
    if (empty > 0 && raw <= 2.5 * m) return m * log(m / empty);
    return raw >= 5 * m ? raw : alpha * m * m / (sum + m * empty_weight(empty / m));
}

static void sketch_result(const struct accumulator *self, struct cell cell, struct column *out, struct eval *eval) {
    (void)eval;
    uint32_t count = entry_count(accumulator_state(self, cell)), empty = 1U << precision_of(self);
    double sum = 0;
    for (uint32_t i = 0; i < count; i++) {
        uint8_t value = (uint8_t)entry_at(self, cell, i);
        if (!value) continue;
        empty--;
        sum += 1 / (double)(UINT64_C(1) << value);
    }
    column_set_i64(out, cell.row, llround(estimate(precision_of(self), empty, sum)));
}

bool bind_approx_count_distinct(const struct aggregate_call *call, struct accumulator *out) {
    static const struct accumulator_kind kind = {sizeof(struct distinct_sketch), .blob_count = 1,
                                                 .prepare = sketch_prepare,      .update = sketch_update,
                                                 .merge = sketch_merge,          .result = sketch_result};
    double error = 0.05;
    if (out->arg_count == 2) {
        const struct column *given = constant_argument(call, out, 1, type_of(TYPE_DOUBLE), "the error");
        if (!given) return false;
        error = given->f64[0];
        if (!(error >= 0.001 && error <= 0.39))
            return error_at(call->err, call->ast->args[1]->pos,
                            "the error of %s() must be from 0.001 to 0.39: write 0.02 for 2%%", call->ast->name);
    }
    unsigned p = (unsigned)ceil(2 * log(1.106 / error) / log(2));
    out->kind = &kind;
    out->type = type_of(TYPE_BIGINT);
    out->settings = arena_copy(call->scope->arena, &p, sizeof(p));
    out->arg_count = 1;
    return true;
}
