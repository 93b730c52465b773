#include "connectors/common/formats/parquet/leaf_cursors.h"
#include "core/base/memory.h"

#include <inttypes.h>

/* The target size of a decoded stretch, and about what each level adds to it beside its bytes. */
#define STRETCH_BYTES budget_share(64, (size_t)1 << 20)
#define BYTES_PER_LEVEL 24

struct group_cursor {
    const struct group_metadata *place;
    int64_t end_row;
    uint32_t stretch_rows, next_ticket;
    struct turn report_turn;      /* Passed last, so that only the first stretch to meet damage reports it. */
    atomic_bool failed;           /* Set in that turn. */
    struct leaf_cursors *columns; /* Until the last stretch has passed. */
    /* In report_turn, a stretch that was too large is read again through these, a row at a time. */
    struct leaf_cursors *again;
    int64_t again_row;     /* In the file. */
    _Atomic int64_t users; /* Stretches under way, and one while more may be claimed. */
};

struct parquet_reader {
    struct parquet_input input;
    struct arena *arena;
    struct footer footer;
    struct matching matching;
    size_t converted_row_bytes;
    struct group_cursor *groups;
    size_t next_group;
    int64_t next_row;
};

struct parquet_reader *parquet_open(struct parquet_input input, struct error *err) {
    struct arena *arena = arena_new();
    struct parquet_reader *reader = ARENA_NEW(arena, struct parquet_reader);
    *reader = (struct parquet_reader){.input = input, .arena = arena};
    if (!footer_read(&input, arena, &reader->footer, err)) {
        arena_free(arena);
        return NULL;
    }
    reader->groups = ARENA_ARRAY(arena, struct group_cursor, reader->footer.group_count);
    return reader;
}

static void free_columns(struct group_cursor *group) {
    leaf_cursors_free(group->columns);
    leaf_cursors_free(group->again);
    group->columns = group->again = NULL;
}

void parquet_close(struct parquet_reader *reader) {
    if (!reader) return;
    for (size_t i = 0; i < reader->footer.group_count; i++) free_columns(&reader->groups[i]);
    arena_free(reader->arena);
}

const struct type *parquet_schema(const struct parquet_reader *reader, struct arena *arena, struct error *err) {
    const struct shape *root = &reader->footer.root, *unsupported;
    const struct type *schema = shape_type(arena, root, &unsupported);
    if (schema) return schema;
    const struct shape *column = root->children;
    while (shape_type(arena, column, &unsupported)) column++;
    error_set(err, ERR_DATA, "column '%s' holds Parquet's %s, which weir cannot read; declare a `schema` without it",
              column->name, unsupported->unsupported);
    return NULL;
}

const struct type *shape_readable_type(struct arena *arena, const struct shape *shape) {
    const struct shape *unsupported;
    if (shape->kind != TYPE_STRUCT || shape->unsupported) return shape_type(arena, shape, &unsupported);
    struct field *fields = NULL;
    size_t count = 0;
    for (const struct shape *child = shape->children; child != shape->children + shape->child_count; child++) {
        const struct type *type = shape_readable_type(arena, child);
        if (type) ARENA_PUSH(arena, fields, count, (struct field){arena_strdup(arena, child->name), type});
    }
    return count ? type_struct(arena, fields, count) : NULL;
}

const struct footer *parquet_footer(const struct parquet_reader *reader) { return &reader->footer; }
const struct parquet_input *parquet_input_of(const struct parquet_reader *reader) { return &reader->input; }
const struct matching *parquet_matching(const struct parquet_reader *reader) { return &reader->matching; }

const struct type *parquet_field_type(const struct parquet_reader *reader, const char *column, const char *field,
                                      struct arena *arena) {
    const struct shape *shape = shape_find_child(&reader->footer.root, column);
    shape = shape && shape->kind == TYPE_STRUCT ? shape_find_child(shape, field) : NULL;
    return shape ? shape_readable_type(arena, shape) : NULL;
}

int64_t parquet_row_count(const struct parquet_reader *reader) {
    int64_t rows = 0;
    for (size_t i = 0; i < reader->footer.group_count; i++) rows += reader->footer.groups[i].rows;
    return rows;
}

static bool name_children_by_id(struct shape *shape) {
    bool any = false;
    for (struct shape *child = shape->children; child != shape->children + shape->child_count; child++) {
        any |= child->element->id != NULL;
        if (child->element->id) child->name = child->element->id;
        if (child->child_count) name_children_by_id(child);
    }
    return any;
}

bool parquet_name_by_id(struct parquet_reader *reader) { return name_children_by_id(&reader->footer.root); }

bool parquet_select(struct parquet_reader *reader, const struct type *schema, const bool *needed, struct error *err) {
    return matching_build(&reader->matching, reader->arena, &reader->footer, schema, needed, err);
}

void parquet_expect_conversion(struct parquet_reader *reader, const struct type *row, size_t growth) {
    reader->converted_row_bytes = column_slot_bytes(row);
    for (size_t i = 0; i < reader->matching.leaf_count; i++) reader->matching.leaves[i].item_bytes *= growth;
}

static void start_group(struct parquet_reader *reader, const struct group_metadata *place, struct group_cursor *group) {
    const struct matching *matching = &reader->matching;
    group->place = place;
    group->columns = leaf_cursors_new(&reader->input, matching, place);
    double bytes = 1;
    for (size_t i = 0; i < matching->leaf_count; i++) {
        struct used_leaf leaf = matching->leaves[i];
        const struct chunk_metadata *chunk = &place->chunks[leaf.shape->first_leaf];
        bytes += (double)chunk->unpacked_size + (double)chunk->levels * (double)MAX(BYTES_PER_LEVEL, leaf.item_bytes);
    }
    /* Columns that the file lacks take room too. */
    size_t most = column_room_of_batch().left / MAX(MAX(matching->row_bytes, reader->converted_row_bytes), 1);
    double rows = (double)place->rows * (double)STRETCH_BYTES / bytes;
    group->stretch_rows = (uint32_t)MAX(1, MIN(rows, (double)MIN(most, BATCH_ROWS)));
    group->end_row = reader->next_row + place->rows;
    group->users = 1;
}

static void leave_group(struct group_cursor *group) {
    if (atomic_fetch_sub(&group->users, 1) == 1) free_columns(group);
}

/* The row group of the next row that is not before `row`. NULL after the last. */
static struct group_cursor *next_group(struct parquet_reader *reader, int64_t row) {
    for (; reader->next_group < reader->footer.group_count; reader->next_group++) {
        struct group_cursor *group = &reader->groups[reader->next_group];
        if (!group->stretch_rows) start_group(reader, &reader->footer.groups[reader->next_group], group);
        if (MAX(reader->next_row, row) < group->end_row && !group->failed) return group;
        reader->next_row = group->end_row;
        leave_group(group);
    }
    return NULL;
}

bool parquet_claim(struct parquet_reader *reader, struct parquet_row_range *stretch) {
    struct group_cursor *group = next_group(reader, 0);
    if (!group) return false;
    uint32_t rows = (uint32_t)MIN(group->stretch_rows, group->end_row - reader->next_row);
    *stretch = (struct parquet_row_range){group, group->next_ticket++, rows, reader->next_row};
    reader->next_row += rows;
    group->users++;
    return true;
}

bool parquet_skip_to(struct parquet_reader *reader, int64_t row, struct error *err) {
    struct group_cursor *group = next_group(reader, row);
    if (!group || row <= reader->next_row) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    int64_t count = row - reader->next_row;
    reader->next_row = row;
    return leaf_cursors_skip(group->columns, &(struct leaf_reading){arena, .err = err}, count);
}

void parquet_skip_groups(struct parquet_reader *reader, int64_t row) {
    int64_t end = 0;
    for (size_t i = 0; i < reader->footer.group_count && (end += reader->footer.groups[i].rows) <= row; i++)
        reader->groups[i].failed = true;
}

static struct origin *origin_of(const struct parquet_reader *reader, const struct parquet_row_range *stretch,
                                struct arena *arena) {
    int64_t *positions = arena_alloc(arena, stretch->rows * sizeof(int64_t));
    for (uint32_t i = 0; i < stretch->rows; i++) positions[i] = stretch->first_row + i + 1;
    struct origin origin = {.file = reader->input.name, .positions = positions};
    return arena_copy(arena, &origin, sizeof origin);
}

/* One call of parquet_decode_part. */
struct decoding {
    struct parquet_reader *reader;
    struct parquet_row_range *stretch;
    struct leaf_reading reading;
    struct parquet_rows *rows;
};

static bool decode_whole(struct decoding *decoding) {
    const struct parquet_row_range *stretch = decoding->stretch;
    struct leaf_reading *reading = &decoding->reading;
    size_t mark = arena_used(reading->arena);
    reading->room = stretch_room();
    const struct leaf_rows *leaves =
        leaf_cursors_read(stretch->group->columns, reading, stretch->ticket, stretch->rows);
    if (!leaves) return false;
    if (!reading->room.is_exceeded)
        return assemble(&decoding->reader->matching, reading->arena, leaves, stretch->rows, decoding->rows,
                        reading->err);
    arena_rewind(reading->arena, mark);
    return true;
}

/* In report_turn. */
static bool decode_part(struct decoding *decoding) {
    const struct parquet_reader *reader = decoding->reader;
    struct parquet_row_range *stretch = decoding->stretch;
    struct group_cursor *group = stretch->group;
    struct leaf_reading *reading = &decoding->reading;
    if (!group->again) {
        group->again = leaf_cursors_new(&reader->input, &reader->matching, group->place);
        group->again_row = group->end_row - group->place->rows;
    }
    uint32_t count = stretch->rows;
    if (!leaf_cursors_skip(group->again, reading, stretch->first_row - group->again_row)) return false;
    const struct leaf_rows *leaves = leaf_cursors_read_part(group->again, reading, &count);
    if (!leaves || !assemble(&reader->matching, reading->arena, leaves, count, decoding->rows, reading->err))
        return false;
    stretch->rows_left = stretch->rows - count;
    stretch->rows = count;
    group->again_row = stretch->first_row + count;
    if (!reading->room.is_exceeded) return true;
    struct parquet_rows *rows = decoding->rows;
    if (!rows->failures) rows->failures = ARENA_ARRAY(reading->arena, const char *, count);
    rows->lacks_last = true;
    rows->failures[count - 1] = column_room_message(reading->arena);
    rows->batch->selection = selection_without(reading->arena, rows->failures, count);
    return true;
}

static bool decode(struct decoding *decoding) {
    struct parquet_row_range *stretch = decoding->stretch;
    struct group_cursor *group = stretch->group;
    struct piece *piece = decoding->reading.piece;
    struct error *err = decoding->reading.err;
    bool good = stretch->is_part || decode_whole(decoding);
    if (!good && err->kind == ERR_CANCELLED) return false;
    stretch->is_part |= decoding->reading.room.is_exceeded;
    if (piece && !piece_await(piece, &group->report_turn, stretch->ticket)) return take_piece_error(piece, err);
    bool reported = group->failed;
    good = good && (reported || !stretch->is_part || decode_part(decoding));
    if (!good) group->failed = true;
    if (!stretch->rows_left) {
        turn_pass(&group->report_turn);
        leave_group(group);
    }

    if (reported)
        *decoding->rows = (struct parquet_rows){0};
    else if (good)
        decoding->rows->batch->origin = origin_of(decoding->reader, stretch, decoding->reading.arena);
    else
        error_prefix(err, "rows %" PRId64 " to %" PRId64 " cannot be read", stretch->first_row + 1, group->end_row);
    return good || reported;
}

bool parquet_decode_part(struct parquet_reader *reader, struct parquet_row_range *stretch, struct arena *arena,
                         struct piece *piece, struct parquet_rows *rows, struct error *err) {
    return decode(&(struct decoding){reader, stretch, {arena, piece, .err = err}, rows});
}
