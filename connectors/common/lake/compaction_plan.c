/*
 * The plan deals in units: a cube, which is taken whole or not at all, or a file that is in none. A unit joins only
 * others that together are larger than it. So each rewrite multiplies the size of the unit that a row is in, and a row
 * is rewritten a few times in all, however long a trickle lasts.
 */
#include "connectors/common/lake/compaction_plan.h"

#include "core/base/name_index.h"
#include "engine/sink_memory.h"

#include <stdlib.h>

/* An automatic run joins units below a quarter of a file's size, where a partition has at least this many. */
#define FEWEST_SMALL 50
/* It looks at no more files than this, and starts on nothing further once it has this many bytes. */
#define MOST_FILES (budget_share(4, 100000 * SINK_FILE_BYTES) / SINK_FILE_BYTES)
#define MOST_BYTES (INT64_C(1) << 30)

/* A cube of this size is final. A new one has at most four times as much, which bounds the temporary file. */
#define FINAL_CUBE_BYTES (INT64_C(2) << 30)
#define FINAL_AUTOMATIC_CUBE_BYTES (INT64_C(512) << 20)

struct candidate {
    struct lake_file file; /* First, so that a bin's files lead back here. */
    int64_t bytes;         /* Of the rows that are not deleted. */
    bool is_worn;          /* It is worth a rewrite for its deleted rows alone. */
    bool may_join, is_taken;
    const char *cube;
};

struct unit {
    struct lake_bin bin;
    int64_t bytes;
    bool is_cube, is_worn;
};

struct units {
    struct unit *items;
    size_t count;
};

struct planner {
    const struct lake_reading *table;
    const struct lake_compaction *compaction;
    struct arena *arena, *scratch;
    int64_t final_bytes; /* Of a cube. */
    struct name_index cubes;
    int64_t *cube_bytes;
    const struct lake_file **files; /* Candidates. */
    size_t file_count;
    struct lake_jobs *jobs;
    int64_t planned_bytes;
};

static struct candidate *candidate_of(const struct lake_file *file) { return (struct candidate *)file; }

/* Candidates */

/* From 0 to 1. A file whose number of rows is unknown counts as half deleted, since a rewrite also mends that. */
static double deleted_share(const struct planner *planner, const struct lake_file *file) {
    if (!file->vector.storage_type) return 0;
    const struct lake_schema *schema = planner->table->schema;
    size_t column = 0;
    while (column + 1 < schema->type->field_count && !schema->in_files[column]) column++;
    arena_reset(planner->scratch);
    int64_t rows = schema->format->bounds(schema, column, file, planner->scratch).rows;
    return rows > 0 ? (double)MIN(MAX(file->vector.cardinality, 0), rows) / (double)rows : 0.5;
}

static int64_t live_bytes(const struct lake_file *file, double deleted) {
    return file->size - (int64_t)((double)file->size * deleted);
}

/*
 * On demand the bound is Spark's. An automatic run weighs the rewrite against what the vector costs: readers pay for
 * the deleted rows, and every merge that adds one writes the whole vector again.
 */
static bool is_worn(const struct planner *planner, const struct lake_file *file, double deleted) {
    if (!planner->compaction->is_automatic) return deleted > 0.05;
    bool has_large_vector = deleted >= 0.02 && file->vector.size >= file->size / 400;
    return file->vector.cardinality >= 1000 && (deleted >= 0.3 || has_large_vector);
}

static int64_t *bytes_of_cube(struct planner *planner, const char *cube) {
    size_t known = planner->cubes.count, number = name_index_add(&planner->cubes, str_of(cube));
    if (number == known) ARENA_PUSH(planner->arena, planner->cube_bytes, known, 0);
    return &planner->cube_bytes[number];
}

static bool measure_cube(void *context, const struct lake_file *file, struct error *err) {
    struct planner *planner = context;
    const struct lake_cubes *cubes = planner->compaction->cubes;
    bool is_foreign;
    const char *cube = cubes->cube_of(file, cubes->columns, &is_foreign);
    if (cube) {
        int64_t *bytes = bytes_of_cube(planner, cube);
        *bytes = saturating_add(*bytes, live_bytes(file, deleted_share(planner, file)));
    }
    return !cancel_is_set(planner->table->stopping) || error_cancelled(err);
}

static bool note_candidate(void *context, const struct lake_file *file, struct error *err) {
    struct planner *planner = context;
    const struct lake_compaction *compaction = planner->compaction;
    if (cancel_is_set(planner->table->stopping)) return error_cancelled(err);
    double deleted = deleted_share(planner, file);
    struct candidate candidate = {*file, live_bytes(file, deleted), is_worn(planner, file, deleted)};
    bool is_foreign = false;
    const char *cube =
        compaction->cubes ? compaction->cubes->cube_of(file, compaction->cubes->columns, &is_foreign) : NULL;
    if (compaction->columns.count)
        candidate.may_join = !is_foreign && (!cube || *bytes_of_cube(planner, cube) < planner->final_bytes);
    else
        candidate.may_join =
            candidate.is_worn || candidate.bytes < compaction->file_bytes / (compaction->is_automatic ? 4 : 1);
    if (!candidate.may_join && !candidate.is_worn) return true;
    if (compaction->is_automatic && !cube && planner->file_count >= MOST_FILES) return true;
    candidate.file.stats = NULL;
    candidate.file = lake_file_copy(planner->arena, candidate.file);
    candidate.cube = cube ? arena_strdup(planner->arena, cube) : NULL;
    ARENA_PUSH(planner->arena, planner->files, planner->file_count,
               arena_copy(planner->arena, &candidate, sizeof candidate));
    return true;
}

/* Choosing among the units of a partition. They are sorted by size, and each rule says how many of the first it wants.
 */

static int compare_sizes(const void *a, const void *b) {
    int64_t left = ((const struct unit *)a)->bytes, right = ((const struct unit *)b)->bytes;
    return (left > right) - (left < right);
}

static struct units units_of(struct lake_bin partition, struct arena *arena) {
    struct units units = {0};
    struct name_index names = {.arena = arena};
    for (size_t i = 0; i < partition.count; i++) {
        const struct candidate *candidate = candidate_of(partition.files[i]);
        if (!candidate->may_join) continue;
        size_t number = name_index_add(&names, str_of(candidate->cube ? candidate->cube : candidate->file.path));
        while (number >= units.count)
            ARENA_PUSH(arena, units.items, units.count, (struct unit){.is_cube = candidate->cube != NULL});
        struct unit *unit = &units.items[number];
        ARENA_PUSH(arena, unit->bin.files, unit->bin.count, &candidate->file);
        unit->bytes = saturating_add(unit->bytes, candidate->bytes);
        unit->is_worn = candidate->is_worn && unit->bin.count == 1;
    }
    if (units.count) qsort(units.items, units.count, sizeof *units.items, compare_sizes);
    return units;
}

static size_t many_small(const struct planner *planner, struct units units) {
    size_t wanted = 0;
    int64_t total = 0;
    for (size_t i = 0; i < units.count && units.items[i].bytes < planner->compaction->file_bytes / 4; i++) {
        total += units.items[i].bytes;
        if (i + 1 >= FEWEST_SMALL && units.items[i].bytes <= total / 5) wanted = i + 1;
    }
    return wanted;
}

/* Readers skip nothing of a cube until it has several files. */
static size_t enough_for_a_cube(const struct planner *planner, struct units units) {
    size_t wanted = 0;
    int64_t total = 0;
    for (size_t i = 0; i < units.count && total < 3 * planner->final_bytes; i++) {
        total = saturating_add(total, units.items[i].bytes);
        bool grows_enough = !units.items[i].is_cube || units.items[i].bytes <= total / 3;
        if (total >= 2 * planner->compaction->file_bytes && grows_enough) wanted = i + 1;
    }
    return wanted;
}

/* Small units, such as those with the rows that were updated, at most double the cost of rewriting the worn ones. */
static size_t beside_the_worn(struct units units) {
    int64_t allowance = 0;
    for (size_t i = 0; i < units.count; i++)
        if (units.items[i].is_worn) allowance = saturating_add(allowance, units.items[i].bytes);
    size_t wanted = 0;
    for (allowance = MIN(allowance, MOST_BYTES); wanted < units.count && units.items[wanted].bytes < allowance;
         wanted++)
        allowance -= units.items[wanted].bytes;
    return wanted;
}

static size_t overdue(const struct planner *planner, struct units units) {
    size_t small = many_small(planner, units), beside = beside_the_worn(units);
    size_t cube = planner->compaction->cubes ? enough_for_a_cube(planner, units) : 0;
    return MAX(MAX(small, beside), cube);
}

/* All but the cubes of several files that are larger than everything before them. */
static size_t on_demand(struct units units) {
    size_t wanted = 0;
    int64_t before = 0;
    for (size_t i = 0; i < units.count; before = saturating_add(before, units.items[i++].bytes))
        if (units.items[i].bin.count == 1 || units.items[i].bytes <= before) wanted = i + 1;
    return wanted;
}

/* Jobs */

static bool has_room(const struct planner *planner, int64_t more) {
    return !planner->compaction->is_automatic || saturating_add(planner->planned_bytes, more) < MOST_BYTES;
}

static void add_job(struct planner *planner, struct lake_bin bin, bool clusters) {
    int64_t bytes = 0;
    for (size_t i = 0; i < bin.count; i++) {
        candidate_of(bin.files[i])->is_taken = true;
        bytes = saturating_add(bytes, candidate_of(bin.files[i])->bytes);
    }
    planner->planned_bytes = saturating_add(planner->planned_bytes, bytes);
    size_t files = (size_t)(MAX(bytes - 1, 0) / planner->compaction->file_bytes) + 1;
    ARENA_PUSH(planner->arena, planner->jobs->items, planner->jobs->count,
               (struct lake_job){bin, clusters ? files : 0});
}

static struct lake_bin files_of(const struct unit *units, size_t count, struct arena *arena) {
    struct lake_bin bin = {0};
    for (const struct unit *unit = units; unit < units + count; unit++)
        for (size_t i = 0; i < unit->bin.count; i++) ARENA_PUSH(arena, bin.files, bin.count, unit->bin.files[i]);
    return bin;
}

static void plan_joins(struct planner *planner, struct units units) {
    struct lake_bins bins = {0};
    lake_bins_cut(files_of(units.items, units.count, planner->arena), planner->compaction->file_bytes, planner->arena,
                  &bins);
    for (size_t i = 0; i < bins.count; i++)
        if (bins.items[i].count > 1) add_job(planner, bins.items[i], false);
}

static int compare_ages(const void *a, const void *b) {
    return lake_file_compare_ages(((const struct unit *)a)->bin.files[0], ((const struct unit *)b)->bin.files[0]);
}

static void plan_cubes(struct planner *planner, struct units units) {
    if (units.count) qsort(units.items, units.count, sizeof *units.items, compare_ages);
    for (size_t first = 0, end; first < units.count; first = end) {
        int64_t left = 4 * planner->final_bytes - units.items[first].bytes;
        for (end = first + 1; end < units.count && units.items[end].bytes <= left; end++)
            left -= units.items[end].bytes;
        if (end - first > 1 || !units.items[first].is_cube)
            add_job(planner, files_of(units.items + first, end - first, planner->arena), true);
    }
}

static void plan_partition(struct planner *planner, struct lake_bin partition) {
    struct units units = units_of(partition, planner->arena);
    size_t wanted = planner->compaction->is_automatic ? overdue(planner, units) : on_demand(units), count = 0;
    int64_t bytes = 0;
    for (size_t i = 0; i < units.count; i++)
        if (i < wanted || (units.items[i].is_worn && has_room(planner, bytes))) {
            bytes = saturating_add(bytes, units.items[i].bytes);
            units.items[count++] = units.items[i];
        }
    (planner->compaction->columns.count ? plan_cubes : plan_joins)(planner, (struct units){units.items, count});
    /* A worn file that joins no other is rewritten alone, which leaves its cube as it is. */
    for (size_t i = 0; i < partition.count && has_room(planner, 0); i++)
        if (candidate_of(partition.files[i])->is_worn && !candidate_of(partition.files[i])->is_taken)
            add_job(planner, (struct lake_bin){&partition.files[i], 1}, false);
}

bool lake_plan_compaction(const struct lake_reading *table, int64_t version, const struct lake_compaction *compaction,
                          struct arena *arena, struct lake_jobs *jobs, struct error *err) {
    AUTO_ARENA struct arena *scratch = arena_new();
    int64_t final_bytes = compaction->is_automatic ? FINAL_AUTOMATIC_CUBE_BYTES : FINAL_CUBE_BYTES;
    struct planner planner = {
        table,       compaction, arena, scratch, MAX(final_bytes, 4 * compaction->file_bytes), .cubes.arena = arena,
        .jobs = jobs};
    const struct lake_format *format = table->schema->format;
    if ((compaction->cubes && !format->list_files(table->storage, version, measure_cube, &planner, err)) ||
        !format->list_files(table->storage, version, note_candidate, &planner, err))
        return false;
    struct lake_bins partitions = lake_bins_by_partition(table->schema, planner.files, planner.file_count, arena);
    for (size_t i = 0; i < partitions.count && has_room(&planner, 0); i++)
        plan_partition(&planner, partitions.items[i]);
    return true;
}
