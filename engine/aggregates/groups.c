#include "engine/aggregates/groups.h"

#include "config/size_text.h"
#include "core/base/budget.h"
#include "core/data/row_codec.h"

#define RESULT_BYTES_AT_ONCE ((size_t)4 << 20)

static bool bit_is_set(const char *bits, uint32_t bit) { return (uint8_t)bits[bit / 8] >> bit % 8 & 1; }
static void set_bit(char *bits, uint32_t bit) { bits[bit / 8] = (char)(bits[bit / 8] | 1 << bit % 8); }

static uint32_t missed_size(const struct groups *groups) { return groups->layouts[groups->layout].missed_size; }

static char *missed_bits(const struct groups *groups, struct cell cell) {
    return cell.entry->value + cell.offset + groups_bounds_size(groups);
}

/* Such an accumulator's state means nothing, and is lost at the next repack. So it must never have chunks. */
static bool has_missed(const struct groups *groups, const struct accumulator *accumulator, struct cell cell) {
    return missed_size(groups) && bit_is_set(missed_bits(groups, cell), accumulator->number);
}

static struct heap heap_for(const struct groups *groups, const char *label, const struct heap *heap) {
    struct heap named = *heap;
    named.step_id = groups->step_id;
    named.label = label;
    return named;
}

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

bool groups_convert(const struct groups *groups, struct state_entry *entry, const struct heap *heap) {
    const struct group_header *header = group_header(entry);
    const struct cell_layout *layout = &groups->layouts[header->layout];
    struct heap named = heap_for(groups, "an aggregate that was removed", heap);
    for (uint32_t i = 0; i < header->room; i++) {
        char *cell = entry->value + sizeof(*header) + (size_t)i * layout->cell_size;
        for (size_t j = 0; cell_in_use(groups, header, i) && j < layout->dropped_count; j++) {
            struct dropped_place place = layout->dropped[j];
            bool missed = layout->missed_size && bit_is_set(cell + groups_bounds_size(groups), place.bit);
            if (!missed && !place.release(entry->value, cell + place.offset, &named)) return false;
        }
    }
    groups_repack(groups, entry, header->room, heap);
    return true;
}

/* A copy has no key of its own, which its `key_length` says. */
#define KEY_OF_A_VIEW UINT32_MAX
struct entry_view {
    struct state_entry copy;
    const struct state_entry *stored;
};

struct state_entry *groups_view(const struct groups *groups, struct state_entry *entry, struct arena *arena) {
    if (LIKELY(group_header(entry)->layout == groups->layout)) return entry;
    struct entry_view view = {repacked(groups, entry, group_header(entry)->room, arena), entry};
    view.copy.key_length = KEY_OF_A_VIEW;
    return arena_copy(arena, &view, sizeof(view));
}

const struct state_entry *groups_stored_entry(const struct state_entry *view) {
    return view->key_length == KEY_OF_A_VIEW ? ((const struct entry_view *)view)->stored : view;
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

static bool release_one(const struct groups *groups, const struct accumulator *accumulator, struct cell cell,
                        const struct heap *heap) {
    if (!accumulator->kind->release || has_missed(groups, accumulator, cell)) return true;
    struct heap named = heap_for(groups, accumulator->label, heap);
    return accumulator->kind->release(cell.entry->value, accumulator_state(accumulator, cell), &named);
}

bool groups_release(const struct groups *groups, struct cell cell, const struct heap *heap) {
    for (size_t i = 0; groups->has_chunks && i < groups->count; i++)
        if (!release_one(groups, &groups->accumulators[i], cell, heap)) return false;
    return true;
}

void groups_clear(const struct groups *groups, struct state_entry *entry, uint32_t index) {
    group_header(entry)->garbage += blob_bytes_of(groups, entry, index);
    memset(entry->value + groups_cell_offset(groups, index), 0, groups->cell_size);
}

void groups_tidy(const struct groups *groups, struct state_entry *entry, const struct heap *heap) {
    const struct group_header *header = group_header(entry);
    if (header->garbage > entry->value_length / 4) groups_repack(groups, entry, header->room, heap);
}

static struct accumulator_input evaluate_one(const struct accumulator *accumulator, struct eval *eval,
                                             struct selection rows) {
    if (accumulator->filter) rows = expr_select(accumulator->filter, eval, rows);
    struct column **args = ARENA_ARRAY(eval->arena, struct column *, accumulator->arg_count);
    for (size_t i = 0; i < accumulator->arg_count; i++) args[i] = expr_eval(accumulator->args[i], eval, rows);
    for (size_t i = accumulator->first_strict; i < accumulator->arg_count; i++) {
        const uint8_t *valid = args[i]->valid;
        rows = ROWS_WHERE(eval->arena, row, rows, valid[row]);
    }
    return (struct accumulator_input){args, rows};
}

struct accumulator_input *groups_evaluate(const struct groups *groups, struct eval *eval, struct selection rows) {
    struct accumulator_input *inputs = ARENA_ARRAY(eval->arena, struct accumulator_input, groups->count);
    for (size_t i = 0; i < groups->count; i++) inputs[i] = evaluate_one(&groups->accumulators[i], eval, rows);
    return inputs;
}

uint64_t variable_bytes(const struct column *column, struct selection rows) {
    return column->type->layout == LAYOUT_STR || type_is_nested(column->type) ? values_encoded_size(column, rows) : 0;
}

uint64_t groups_input_bytes(const struct groups *groups, const struct accumulator_input *inputs) {
    uint64_t bytes = 0;
    for (size_t i = 0; i < groups->count; i++)
        for (size_t j = 0; groups->accumulators[i].kind->keeps_args && j < groups->accumulators[i].arg_count; j++)
            bytes += variable_bytes(inputs[i].args[j], inputs[i].rows);
    return bytes;
}

void groups_prepare(const struct groups *groups, struct eval *eval, struct selection rows,
                    struct accumulator_input *inputs) {
    for (size_t i = 0; i < groups->count; i++) {
        const struct accumulator *accumulator = &groups->accumulators[i];
        struct selection taken = inputs[i].rows;
        if (accumulator->kind->prepare) taken = accumulator->kind->prepare(accumulator, eval, taken, &inputs[i]);
        if (taken.count == rows.count) continue;
        uint8_t *take = arena_zalloc(eval->arena, eval->batch->size);
        FOR_EACH_ROW (row, taken) take[row] = 1;
        inputs[i].take = take;
    }
}

static bool update_one(const struct groups *groups, const struct accumulator *accumulator,
                       const struct accumulator_input *input, const struct cell *cells, size_t count,
                       const struct heap *heap) {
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
    if (accumulator->kind->add) {
        accumulator->kind->add(accumulator, input, cells, count);
        return true;
    }
    if (missed_size(groups)) {
        struct cell *whole = arena_alloc(heap->scratch, count * sizeof(*whole));
        size_t kept = 0;
        for (size_t i = 0; i < count; i++)
            if (!has_missed(groups, accumulator, cells[i])) whole[kept++] = cells[i];
        cells = whole;
        count = kept;
    }
    struct heap named = heap_for(groups, accumulator->label, heap);
    return accumulator->kind->update(accumulator, input, cells, count, &named);
}

bool groups_update(const struct groups *groups, const struct accumulator_input *inputs, const struct cell *cells,
                   size_t count, const struct heap *heap) {
    size_t mark = arena_used(heap->scratch);
    for (size_t i = 0; i < groups->count; i++) {
        if (!update_one(groups, &groups->accumulators[i], &inputs[i], cells, count, heap)) return false;
        arena_rewind(heap->scratch, mark);
    }
    for (size_t i = 0; groups->has_blobs && i < count; i++) groups_tidy(groups, cells[i].entry, heap);
    return true;
}

static bool merge_one(const struct groups *groups, const struct accumulator *accumulator, struct cell into,
                      struct cell from, const struct heap *heap) {
    if (has_missed(groups, accumulator, into)) return true;
    if (has_missed(groups, accumulator, from)) {
        if (!release_one(groups, accumulator, into, heap)) return false;
        set_bit(missed_bits(groups, into), accumulator->number);
        return true;
    }
    if (accumulator->kind->combine) {
        accumulator->kind->combine(accumulator_state(accumulator, into), accumulator_state(accumulator, from));
        return true;
    }
    struct heap named = heap_for(groups, accumulator->label, heap);
    return accumulator->kind->merge(accumulator, into, from, &named);
}

bool groups_merge(const struct groups *groups, struct cell into, struct cell from, const struct heap *heap) {
    size_t mark = arena_used(heap->scratch);
    for (size_t i = 0; i < groups->count; i++) {
        if (!merge_one(groups, &groups->accumulators[i], into, from, heap)) return false;
        arena_rewind(heap->scratch, mark);
    }
    return groups_release(groups, from, heap);
}

/* `*largest` is the result that takes the most. */
static uint64_t result_bytes(const struct groups *groups, const bool *wanted, struct cell cell,
                             const struct accumulator **largest) {
    uint64_t total = 0, most = 0;
    for (size_t i = 0; i < groups_result_count(groups); i++) {
        const struct accumulator *result = groups_result(groups, i);
        if (!wanted[i] || !result->kind->result_bytes || has_missed(groups, result, cell)) continue;
        uint64_t bytes = result->kind->result_bytes(result, cell);
        if (bytes >= most) *largest = result;
        most = MAX(most, bytes);
        total += bytes;
    }
    return total;
}

size_t groups_at_once(const struct groups *groups, const bool *wanted, const struct cell *cells, size_t count,
                      const struct heap *heap) {
    uint64_t total = 0, most = budget_share(64, RESULT_BYTES_AT_ONCE);
    for (size_t i = 0; groups->has_chunks && i < count; i++) {
        const struct accumulator *largest = NULL;
        total += result_bytes(groups, wanted, cells[i], &largest);
        if (i && total > most) return i;
        if (!largest || total <= MIN((uint64_t)heap->limit, MAX_VALUE_BYTES)) continue;
        struct heap named = heap_for(groups, largest->label, heap);
        bool is_alone = largest->kind->result_bytes(largest, cells[i]) == total;
        heap_fail_too_large(
            &named, cells[i].entry, cells[i].offset,
            arena_printf(heap->scratch, "the array of %s%s", largest->label, is_alone ? "" : " with the other arrays"),
            total, "make the groups smaller, or output only the array's size()");
        return 0;
    }
    return count;
}

struct column *groups_results(const struct groups *groups, size_t index, const struct cell *cells, size_t count,
                              struct eval *eval, const struct heap *heap) {
    const struct accumulator *result = groups_result(groups, index);
    struct heap named = heap_for(groups, result->label, heap);
    struct column *out = column_new(eval->arena, result->type, eval->batch->size);
    for (size_t i = 0; i < count; i++) {
        if (has_missed(groups, result, cells[i])) continue;
        if (result->kind->result)
            result->kind->result(result, cells[i], out, eval);
        else if (!result->kind->read(result, cells[i], out, &named))
            return NULL;
    }
    return out;
}
