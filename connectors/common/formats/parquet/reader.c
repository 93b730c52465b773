#include "connectors/common/formats/parquet/assemble.h"
#include "core/base/memory.h"

#include <inttypes.h>

/* The target size of a decoded stretch, and about what each level adds to it beside its bytes. */
#define STRETCH_BYTES (1 << 20)
#define BYTES_PER_LEVEL 24

struct column_cursor {
    struct turn turn;
    bool failed;
    struct page_cursor pages;
};

struct group_cursor {
    int64_t end_row;
    uint32_t stretch_rows, next_ticket;
    struct turn report_turn;       /* Passed last, so that only the first stretch to meet damage reports it. */
    atomic_bool failed;            /* Set in that turn. */
    struct column_cursor *columns; /* One for each leaf that is read, until the last stretch has passed. */
    _Atomic int64_t users;         /* Stretches under way, and one while more may be claimed. */
};

struct parquet_reader {
    struct parquet_input input;
    struct arena *arena;
    struct footer footer;
    struct matching matching;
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

static void free_columns(const struct parquet_reader *reader, struct group_cursor *group) {
    for (size_t i = 0; group->columns && i < reader->matching.leaf_count; i++)
        page_cursor_free(&group->columns[i].pages);
    mem_free(group->columns);
    group->columns = NULL;
}

void parquet_close(struct parquet_reader *reader) {
    if (!reader) return;
    for (size_t i = 0; i < reader->footer.group_count; i++) free_columns(reader, &reader->groups[i]);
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

static void start_group(struct parquet_reader *reader, const struct group_metadata *place, struct group_cursor *group) {
    const struct matching *matching = &reader->matching;
    group->columns = mem_zalloc((matching->leaf_count + 1) * sizeof(struct column_cursor));
    double bytes = 1;
    for (size_t i = 0; i < matching->leaf_count; i++) {
        struct used_leaf leaf = matching->leaves[i];
        const struct chunk_metadata *chunk = &place->chunks[leaf.shape->first_leaf];
        page_cursor_init(&group->columns[i].pages, &reader->input, leaf.shape, chunk, leaf.levels_only);
        bytes += (double)chunk->unpacked_size + (double)chunk->levels * BYTES_PER_LEVEL;
    }
    double rows = (double)place->rows * STRETCH_BYTES / bytes;
    group->stretch_rows = (uint32_t)MAX(1, MIN(rows, BATCH_ROWS));
    group->end_row = reader->next_row + place->rows;
    group->users = 1;
}

static void leave_group(const struct parquet_reader *reader, struct group_cursor *group) {
    if (atomic_fetch_sub(&group->users, 1) == 1) free_columns(reader, group);
}

bool parquet_claim(struct parquet_reader *reader, struct parquet_row_range *stretch) {
    for (; reader->next_group < reader->footer.group_count; reader->next_group++) {
        struct group_cursor *group = &reader->groups[reader->next_group];
        if (!group->stretch_rows) start_group(reader, &reader->footer.groups[reader->next_group], group);
        if (reader->next_row < group->end_row && !group->failed) {
            uint32_t rows = (uint32_t)MIN(group->stretch_rows, group->end_row - reader->next_row);
            *stretch = (struct parquet_row_range){group, group->next_ticket++, rows, reader->next_row};
            reader->next_row += rows;
            group->users++;
            return true;
        }
        reader->next_row = group->end_row;
        leave_group(reader, group);
    }
    return false;
}

void parquet_skip_groups(struct parquet_reader *reader, int64_t row) {
    int64_t end = 0;
    for (size_t i = 0; i < reader->footer.group_count && (end += reader->footer.groups[i].rows) <= row; i++)
        reader->groups[i].failed = true;
}

static bool read_leaf(struct column_cursor *column, const struct parquet_row_range *stretch, struct arena *arena,
                      size_t limit, struct leaf_rows *rows, struct error *err) {
    if (column->failed) return fail_as_damaged(err);
    if (!page_cursor_read(&column->pages, arena, limit, stretch->rows, rows, err)) return false;
    bool is_last = stretch->first_row + stretch->rows == stretch->group->end_row;
    return !is_last || page_cursor_ended(&column->pages) || fail_as_damaged(err);
}

static struct origin *origin_of(const struct parquet_reader *reader, const struct parquet_row_range *stretch,
                                struct arena *arena) {
    int64_t *positions = arena_alloc(arena, stretch->rows * sizeof(int64_t));
    for (uint32_t i = 0; i < stretch->rows; i++) positions[i] = stretch->first_row + i + 1;
    struct origin origin = {.file = reader->input.name, .positions = positions};
    return arena_copy(arena, &origin, sizeof origin);
}

static bool take_piece_error(const struct piece *piece, struct error *err) {
    *err = *piece->err;
    return false;
}

bool parquet_decode(struct parquet_reader *reader, const struct parquet_row_range *stretch, struct arena *arena,
                    struct piece *piece, struct parquet_rows *rows, struct error *err) {
    const struct matching *matching = &reader->matching;
    struct group_cursor *group = stretch->group;
    struct leaf_rows *leaves = ARENA_ARRAY(arena, struct leaf_rows, matching->leaf_count);
    size_t limit = arena_used(arena) + MAX_PAGE_SIZE;
    bool good = true;
    for (size_t i = 0; i < matching->leaf_count; i++) {
        struct column_cursor *column = &group->columns[i];
        if (piece && !piece_await(piece, &column->turn, stretch->ticket)) return take_piece_error(piece, err);
        if (good && !read_leaf(column, stretch, arena, limit, &leaves[i], err))
            good = error_prefix(err, "column '%s'", matching->leaves[i].path);
        column->failed |= !good;
        turn_pass(&column->turn);
    }
    good = good && assemble(matching, arena, leaves, stretch->rows, rows, err);

    if (piece && !piece_await(piece, &group->report_turn, stretch->ticket)) return take_piece_error(piece, err);
    bool reported = group->failed;
    if (!good) group->failed = true;
    turn_pass(&group->report_turn);
    leave_group(reader, group);

    if (reported)
        *rows = (struct parquet_rows){0};
    else if (good)
        rows->batch->origin = origin_of(reader, stretch, arena);
    else
        error_prefix(err, "rows %" PRId64 " to %" PRId64 " cannot be read", stretch->first_row + 1, group->end_row);
    return good || reported;
}
