#include "connectors/delta/read/scan.h"

#include "config/size_text.h"
#include "connectors/delta/read/order.h"
#include "connectors/delta/snapshot.h"
#include "core/base/memory.h"

#include <stdlib.h>

#define FILES_FETCHED_AHEAD 8
#define SMALL_BYTES (64 << 10)

void delta_inputs_keep(struct delta_inputs *inputs, struct delta_input input) {
    input.file.stats = NULL;
    input.file.tags = (struct string_map){0};
    input.file = lake_file_copy(inputs->arena, input.file);
    input.only = lake_file_copy(inputs->arena, (struct lake_file){.vector = input.only}).vector;
    if (inputs->count == inputs->capacity) {
        inputs->capacity += inputs->capacity / 4 + 16;
        inputs->items = mem_resize(inputs->items, inputs->capacity * sizeof(input));
    }
    inputs->items[inputs->count++] = input;
}

void delta_inputs_free(struct delta_inputs *inputs) {
    mem_free(inputs->items);
    arena_free(inputs->arena);
    *inputs = (struct delta_inputs){0};
}

size_t delta_inputs_bytes(const struct delta_inputs *inputs) {
    return inputs->arena ? arena_used(inputs->arena) + inputs->count * sizeof(*inputs->items) : 0;
}

void delta_inputs_add(struct delta_inputs *inputs, struct delta_input input) {
    input.earliest_us = delta_earliest_time(inputs, &input);
    delta_inputs_keep(inputs, input);
}

struct live_files {
    struct delta_inputs *inputs;
    const struct lake_schema *view;
};

static bool add_live_file(void *context, const struct lake_file *file, struct error *err) {
    const struct live_files *live = context;
    delta_inputs_add(live->inputs, (struct delta_input){*file, live->view});
    return delta_inputs_bytes(live->inputs) <= budget_largest_item() ||
           error_set(err, ERR_FATAL,
                     "the table has over %zu files, whose list needs more than half of memory_limit (%s); raise that, "
                     "or compact the table",
                     live->inputs->count - 1, size_text((int64_t)budget_limit(budget_current())).text);
}

static int compare_ages(const void *a, const void *b) {
    return lake_file_compare_ages(&((const struct delta_input *)a)->file, &((const struct delta_input *)b)->file);
}

void delta_inputs_sort(struct delta_inputs *inputs, size_t first) {
    if (inputs->count > first) qsort(inputs->items + first, inputs->count - first, sizeof *inputs->items, compare_ages);
}

bool delta_inputs_add_snapshot(struct delta_inputs *inputs, struct storage *storage, int64_t version,
                               const struct lake_schema *view, struct error *err) {
    size_t first = inputs->count;
    if (!delta_list_files(storage, version, add_live_file, &(struct live_files){inputs, view}, err)) {
        inputs->count = first;
        return false;
    }
    delta_inputs_sort(inputs, first);
    for (size_t i = first; i < inputs->count; i++)
        inputs->items[i].position = (struct delta_position){version, (int64_t)(i - first), true};
    return true;
}

struct open_input {
    const struct delta_input *input;
    enum lake_images images;
    struct lake_data *data;
    _Atomic int64_t users; /* Stretches under way, and one while more may be claimed. */
};

struct stretch {
    struct open_input *input;
    struct parquet_row_range rows;
};

void delta_scan_clear(struct delta_scan *scan) {
    for (size_t i = 0; i < scan->open_count; i++) lake_data_close(scan->open[i].data);
    mem_free(scan->open);
    *scan = (struct delta_scan){scan->reading, scan->is_remote};
}

/*
 * Writers put a commit's changes in any order, such as an overwrite's insert of a key before its delete. So its change
 * files are read twice, first for the old rows and then for the new. A key's last change is then the right one.
 */
static void order_reading(struct delta_scan *scan, const struct delta_input *inputs) {
    for (size_t i = 0, commit = 0; i < scan->count; i++) {
        if (!inputs[i].joins_previous) commit = i;
        scan->open[scan->open_count++] =
            (struct open_input){&inputs[i], inputs[i].has_changes ? LAKE_OLD_IMAGES : LAKE_ALL_IMAGES};
        if (!inputs[i].has_changes || (i + 1 < scan->count && inputs[i + 1].joins_previous)) continue;
        while (commit <= i) scan->open[scan->open_count++] = (struct open_input){&inputs[commit++], LAKE_NEW_IMAGES};
    }
}

void delta_scan_offer(struct delta_scan *scan, const struct delta_input *inputs, size_t count, struct offer *offer) {
    delta_scan_clear(scan);
    scan->count = count;
    scan->open = count ? mem_zalloc(2 * count * sizeof *scan->open) : NULL;
    order_reading(scan, inputs);
    int64_t bytes = 0;
    for (size_t i = 0; i < count; i++) bytes = saturating_add(bytes, inputs[i].file.size);
    offer->size = (int64_t)count;
    offer->is_small = bytes < SMALL_BYTES;
}

static bool fail_as_broken(struct error *err) {
    if (err->kind != ERR_DATA) return false;
    struct error cause = *err;
    return error_set(err, ERR_FATAL,
                     "%.600s; the table lists that file, so it was vacuumed too soon, lost or damaged. A vacuum, such "
                     "as a sink's `auto_vacuum`, deletes what is older than the table's "
                     "delta.deletedFileRetentionDuration, so keep that longer than any reader lags or pauses",
                     cause.message);
}

static bool fetch(struct delta_scan *scan, size_t index, struct error *err) {
    struct open_input *open = &scan->open[index];
    scan->reading.schema = open->input->view;
    if (!open->data) open->data = lake_data_fetch(&scan->reading, &open->input->file, err);
    return open->data != NULL;
}

static bool start_next(struct delta_scan *scan, struct error *err) {
    struct open_input *open = &scan->open[scan->next];
    if (!fetch(scan, scan->next, err)) return false;
    scan->next_fetch = MAX(scan->next_fetch, scan->next + 1);
    struct error ignored; /* It is reported when that file is started. */
    while (scan->is_remote && !budget_is_short() &&
           scan->next_fetch < MIN(scan->open_count, scan->next + 1 + FILES_FETCHED_AHEAD))
        fetch(scan, scan->next_fetch++, &ignored);
    open->users = 1;
    return lake_data_start(open->data, open->images, &open->input->only, err);
}

static void leave(struct open_input *input) {
    if (atomic_fetch_sub(&input->users, 1) != 1) return;
    lake_data_close(input->data);
    input->data = NULL;
}

enum claim delta_scan_claim(struct delta_scan *scan, struct piece *piece, void **work) {
    struct stretch *stretch = *work = ARENA_NEW(piece->arena, struct stretch);
    for (; scan->next < scan->open_count; scan->next++) {
        stretch->input = &scan->open[scan->next];
        if (!piece_keep_going(piece)) return CLAIM_FAILED;
        if (!stretch->input->users && !start_next(scan, piece->err)) {
            fail_as_broken(piece->err);
            return CLAIM_FAILED;
        }
        if (lake_data_claim(stretch->input->data, &stretch->rows)) {
            stretch->input->users++;
            return CLAIM_PIECE;
        }
        leave(stretch->input);
    }
    return CLAIM_END;
}

static bool read_part(struct stretch *stretch, struct piece *piece) {
    struct parquet_rows rows;
    struct error err;
    if (!lake_data_decode_part(stretch->input->data, &stretch->rows, piece->arena, piece, &rows, &err)) {
        *piece->err = err;
        return fail_as_broken(piece->err);
    }
    if (!rows.batch) return error_cancelled(piece->err); /* An earlier piece has failed with the reason. */
    if (!stretch->rows.rows_left) leave(stretch->input);
    for (uint32_t slot = 0; rows.failures && slot < rows.batch->size; slot++)
        if (rows.failures[slot])
            piece_reject_record(piece, rows.batch->origin, slot, REJECT_MALFORMED, rows.failures[slot]);
    return !rows.batch->selection.count || piece_emit(piece, rows.batch);
}

bool delta_scan_read(struct source *base, struct piece *piece, void *work) {
    (void)base;
    struct stretch *stretch = work;
    for (size_t mark = arena_used(piece->arena); read_part(stretch, piece);) {
        if (!parquet_next_part(&stretch->rows)) return true;
        if (!piece_reclaim(piece, mark)) break;
    }
    return false;
}
