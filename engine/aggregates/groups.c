#include "engine/aggregates/groups.h"

static bool bit_is_set(const char *bits, uint32_t bit) { return (uint8_t)bits[bit / 8] >> bit % 8 & 1; }
static void set_bit(char *bits, uint32_t bit) { bits[bit / 8] = (char)(bits[bit / 8] | 1 << bit % 8); }

static uint32_t missed_size(const struct groups *groups) { return groups->layouts[groups->layout].missed_size; }

static bool cell_in_use(const struct groups *groups, const struct group_header *header, uint32_t index) {
    return groups->sessions ? index < header->count : header->present >> index & 1;
}

/* Copies one cell into the current layout, as cell `out_index` of `out`, and its blobs to `out + *end`. */
static void repack_cell(const struct groups *groups, const char *value, uint32_t index, char *out, uint32_t out_index,
                        uint32_t *end) {
    const struct cell_layout *layout = &groups->layouts[((const struct group_header *)value)->layout];
    const char *from = value + sizeof(struct group_header) + (size_t)index * layout->cell_size;
    char *to = out + groups_cell_offset(groups, out_index);
    uint32_t bounds_size = groups_bounds_size(groups);
    memcpy(to, from, bounds_size);
    for (uint32_t i = 0; i < groups->count; i++) {
        const struct accumulator *accumulator = &groups->accumulators[i];
        struct stored_place place = layout->places[i];
        if (place.offset == NOT_STORED || (layout->missed_size && bit_is_set(from + bounds_size, place.bit))) {
            set_bit(to + bounds_size, i);
            continue;
        }
        if (place.is_empty) continue;
        if (place.narrow_size) {
            accumulator->kind->from_integer(accumulator, from + place.offset, place.narrow_size,
                                            to + accumulator->offset);
            continue;
        }
        memcpy(to + accumulator->offset, from + place.offset, accumulator->kind->size);
        for (uint32_t j = 0; j < accumulator->kind->blob_count; j++) {
            struct blob *blob = (void *)(to + accumulator->offset + accumulator->kind->blob_offsets[j]);
            if (!blob->room) continue;
            memcpy(out + *end, value + blob->offset, blob->length);
            blob->offset = *end;
            *end += blob->room;
        }
    }
}

static struct state_entry repacked(const struct groups *groups, const struct state_entry *entry, uint32_t room,
                                   struct arena *arena) {
    struct group_header header = *group_header(entry);
    size_t blobs_size = entry->value_length - sizeof(header) - header.garbage -
                        (size_t)header.room * groups->layouts[header.layout].cell_size;
    struct state_entry copy = {.value_length = groups_cell_offset(groups, room)};
    copy.value = arena_zalloc(arena, copy.value_length + blobs_size);
    for (uint32_t i = 0; i < header.room; i++)
        if (cell_in_use(groups, &header, i)) repack_cell(groups, entry->value, i, copy.value, i, &copy.value_length);
    header.layout = groups->layout;
    header.room = room;
    header.garbage = 0;
    *group_header(&copy) = header;
    return copy;
}

void groups_repack(const struct groups *groups, struct state_entry *entry, uint32_t room, const struct heap *heap) {
    size_t mark = arena_used(heap->scratch);
    struct state_entry copy = repacked(groups, entry, room, heap->scratch);
    state_resize(heap->shard, entry, copy.value_length);
    memcpy(entry->value, copy.value, copy.value_length);
    arena_rewind(heap->scratch, mark);
}

struct state_entry *groups_view(const struct groups *groups, struct state_entry *entry, struct arena *arena) {
    if (LIKELY(group_header(entry)->layout == groups->layout)) return entry;
    struct state_entry copy = repacked(groups, entry, group_header(entry)->room, arena);
    return arena_copy(arena, &copy, sizeof(copy));
}

/* The room that the blobs of one cell take. */
static uint32_t blob_bytes_of(const struct groups *groups, const struct state_entry *entry, uint32_t index) {
    struct cell cell = {(struct state_entry *)entry, groups_cell_offset(groups, index), 0};
    uint32_t bytes = 0;
    for (size_t i = 0; groups->has_blobs && i < groups->count; i++)
        for (size_t j = 0; j < groups->accumulators[i].kind->blob_count; j++)
            bytes += blob_of(accumulator_blob(&groups->accumulators[i], cell, j))->room;
    return bytes;
}

void groups_append(const struct groups *groups, struct state_entry *entry, const struct state_entry *from,
                   uint32_t first, uint32_t count, const struct heap *heap) {
    uint32_t had = group_header(entry)->count, blobs_size = 0;
    for (uint32_t i = 0; i < count; i++) blobs_size += blob_bytes_of(groups, from, first + i);
    groups_repack(groups, entry, had + count, heap);
    uint32_t end = entry->value_length;
    state_resize(heap->shard, entry, end + blobs_size);
    for (uint32_t i = 0; i < count; i++) repack_cell(groups, from->value, first + i, entry->value, had + i, &end);
    group_header(entry)->count += count;
}

void groups_clear(const struct groups *groups, struct state_entry *entry, uint32_t index) {
    group_header(entry)->garbage += blob_bytes_of(groups, entry, index);
    memset(entry->value + groups_cell_offset(groups, index), 0, groups->cell_size);
}

void groups_tidy(const struct groups *groups, struct state_entry *entry, const struct heap *heap) {
    const struct group_header *header = group_header(entry);
    if (header->garbage > entry->value_length / 4) groups_repack(groups, entry, header->room, heap);
}

static void prepare_one(const struct accumulator *accumulator, struct eval *eval, struct selection all,
                        struct accumulator_input *input) {
    struct selection rows = accumulator->filter ? expr_select(accumulator->filter, eval, all) : all;
    input->args = ARENA_ARRAY(eval->arena, struct column *, accumulator->arg_count);
    for (size_t i = 0; i < accumulator->arg_count; i++) input->args[i] = expr_eval(accumulator->args[i], eval, rows);
    for (size_t i = accumulator->first_strict; i < accumulator->arg_count; i++) {
        const uint8_t *valid = input->args[i]->valid;
        rows = ROWS_WHERE(eval->arena, row, rows, valid[row]);
    }
    if (accumulator->kind->prepare) rows = accumulator->kind->prepare(accumulator, eval, rows, input);
    if (rows.count == all.count) return;
    uint8_t *take = arena_zalloc(eval->arena, eval->batch->size);
    FOR_EACH_ROW (row, rows) take[row] = 1;
    input->take = take;
}

const struct accumulator_input *groups_prepare(const struct groups *groups, struct eval *eval, struct selection rows) {
    struct accumulator_input *inputs = ARENA_ARRAY(eval->arena, struct accumulator_input, groups->count);
    for (size_t i = 0; i < groups->count; i++) prepare_one(&groups->accumulators[i], eval, rows, &inputs[i]);
    return inputs;
}

static bool fail_too_large(const struct groups *groups, const struct accumulator *accumulator, const struct heap *heap,
                           struct error *err) {
    bool is_limit = heap->limit < (int64_t)MAX_VALUE_BYTES / 2;
    return error_set(err, ERR_FATAL,
                     "step '%s': %s has outgrown %s for one key, whose values must fit in memory together; %sgroup by "
                     "more keys or a shorter window, or use an approx_ function",
                     groups->step_id, accumulator->label, is_limit ? "memory_limit" : "the most that weir can store",
                     is_limit ? "raise memory_limit, " : "");
}

static bool update_one(const struct accumulator *accumulator, const struct accumulator_input *input,
                       const struct cell *cells, size_t count, const struct heap *heap) {
    if (input->take) {
        struct cell *taken = arena_alloc(heap->scratch, count * sizeof(*taken));
        size_t kept = 0;
        for (size_t i = 0; i < count; i++) {
            taken[kept] = cells[i];
            kept += input->take[cells[i].row];
        }
        cells = taken;
        count = kept;
    }
    if (!accumulator->kind->add) return accumulator->kind->update(accumulator, input, cells, count, heap);
    accumulator->kind->add(accumulator, input, cells, count);
    return true;
}

bool groups_update(const struct groups *groups, const struct accumulator_input *inputs, const struct cell *cells,
                   size_t count, const struct heap *heap, struct error *err) {
    size_t mark = arena_used(heap->scratch);
    for (size_t i = 0; i < groups->count; i++) {
        if (!update_one(&groups->accumulators[i], &inputs[i], cells, count, heap))
            return fail_too_large(groups, &groups->accumulators[i], heap, err);
        arena_rewind(heap->scratch, mark);
    }
    for (size_t i = 0; groups->has_blobs && i < count; i++) groups_tidy(groups, cells[i].entry, heap);
    return true;
}

static char *missed_bits(const struct groups *groups, struct cell cell) {
    return cell.entry->value + cell.offset + groups_bounds_size(groups);
}

bool groups_merge(const struct groups *groups, struct cell into, struct cell from, const struct heap *heap,
                  struct error *err) {
    size_t mark = arena_used(heap->scratch);
    for (uint32_t i = 0; i < groups->count; i++) {
        const struct accumulator *accumulator = &groups->accumulators[i];
        if (missed_size(groups) && bit_is_set(missed_bits(groups, from), i)) set_bit(missed_bits(groups, into), i);
        if (accumulator->kind->combine)
            accumulator->kind->combine(accumulator_state(accumulator, into), accumulator_state(accumulator, from));
        else if (!accumulator->kind->merge(accumulator, into, from, heap))
            return fail_too_large(groups, accumulator, heap, err);
        arena_rewind(heap->scratch, mark);
    }
    return true;
}

struct column *groups_results(const struct groups *groups, size_t index, const struct cell *cells, size_t count,
                              struct eval *eval) {
    const struct accumulator *accumulator = &groups->accumulators[index];
    struct column *out = column_new(eval->arena, accumulator->type, eval->batch->size);
    bool may_have_missed = missed_size(groups) != 0;
    for (size_t i = 0; i < count; i++)
        if (!may_have_missed || !bit_is_set(missed_bits(groups, cells[i]), (uint32_t)index))
            accumulator->kind->result(accumulator, cells[i], out, eval);
    return out;
}
