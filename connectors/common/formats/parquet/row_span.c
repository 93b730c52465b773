#include "connectors/common/formats/parquet/row_span.h"

#include "connectors/common/formats/parquet/assemble.h"
#include "connectors/common/formats/parquet/thrift.h"

#define MOST_INDEX_BYTES (1 << 20)

struct search {
    const struct parquet_input *input;
    size_t width; /* Of a number. */
    int64_t least, greatest;
    struct arena *arena;
};

/* `absent` for a bound that is missing, as that of a page of nulls is. */
static int64_t bound_of(const struct search *search, struct str plain, int64_t absent) {
    struct wire in = wire_of(plain);
    uint64_t bits = wire_fixed(&in, search->width);
    return plain.length != search->width ? absent : search->width == sizeof(int32_t) ? (int32_t)bits : (int64_t)bits;
}

static bool may_hold(const struct search *search, struct str min, struct str max) {
    return bound_of(search, min, INT64_MIN) <= search->greatest && bound_of(search, max, INT64_MAX) >= search->least;
}

/* `in` is empty when the chunk has no such index. */
static bool fetch(const struct search *search, struct index_place place, struct wire *in, struct error *err) {
    const struct parquet_input *input = search->input;
    *in = wire_of((struct str){0});
    if (place.offset <= 0 || place.length <= 0 || place.length > MIN(MOST_INDEX_BYTES, input->size - place.offset))
        return true;
    char *bytes = arena_alloc(search->arena, (size_t)place.length);
    *in = wire_of((struct str){bytes, (size_t)place.length});
    return input->read(input->context, bytes, (size_t)place.length, place.offset, err);
}

/* The pages that may hold such a number, of a ColumnIndex. Returns how many it lists, or 0. */
static size_t find_pages(const struct search *search, struct wire in, struct row_span *pages) {
    struct wire ends[2] = {in, in};
    size_t counts[2] = {0};
    THRIFT_FIELDS(field, &in, THRIFT_STRUCT) {
        if (field.id != 2 && field.id != 3) continue;
        ends[field.id - 2] = in;
        counts[field.id - 2] = thrift_list(&ends[field.id - 2], field.type, THRIFT_BINARY);
    }
    if (in.bad || counts[0] != counts[1]) return 0;
    *pages = (struct row_span){INT64_MAX};
    for (int64_t page = 0; page < (int64_t)counts[0]; page++)
        if (may_hold(search, thrift_binary(&ends[0], THRIFT_BINARY), thrift_binary(&ends[1], THRIFT_BINARY)))
            *pages = (struct row_span){MIN(pages->first, page), page + 1};
    return counts[0];
}

/* Turns those into rows, by an OffsetIndex. `*rows` starts as all of the row group, and stays so after any doubt. */
static void find_rows(struct wire in, struct row_span pages, size_t page_count, struct row_span *rows) {
    struct row_span found = {rows->end, rows->end};
    int64_t page = 0, last = -1;
    THRIFT_FIELDS(list, &in, THRIFT_STRUCT)
    for (size_t left = list.id == 1 ? thrift_list(&in, list.type, THRIFT_STRUCT) : 0; left; left--, page++) {
        int64_t first_row = -1;
        THRIFT_FIELDS(field, &in, THRIFT_STRUCT)
        if (field.id == 3) first_row = thrift_i64(&in, field.type);
        if (first_row <= last || first_row >= rows->end || (!page && first_row)) return;
        if (page == pages.first) found.first = first_row;
        if (page == pages.end && pages.end) found.end = first_row;
        last = first_row;
    }
    if (!in.bad && page == (int64_t)page_count) *rows = found;
}

static bool narrow(const struct search *search, const struct chunk_statistics *statistics, struct row_span *rows,
                   struct error *err) {
    if (!statistics) return true;
    if (!may_hold(search, statistics->min, statistics->max)) rows->first = rows->end;
    /* Where the chunk's own bounds are among the numbers, so are those of all its pages. */
    if (rows->first == rows->end || (bound_of(search, statistics->min, INT64_MIN) >= search->least &&
                                     bound_of(search, statistics->max, INT64_MAX) <= search->greatest))
        return true;
    struct wire bounds, offsets;
    struct row_span pages;
    if (!fetch(search, statistics->column_index, &bounds, err)) return false;
    size_t page_count = find_pages(search, bounds, &pages);
    if (page_count && !fetch(search, statistics->offset_index, &offsets, err)) return false;
    if (page_count) find_rows(offsets, pages, page_count, rows);
    return true;
}

bool parquet_span_of(const struct parquet_reader *reader, size_t column, int64_t least, int64_t greatest,
                     struct row_span *span, struct error *err) {
    const struct footer *footer = parquet_footer(reader);
    const struct matching *matching = parquet_matching(reader);
    const struct shape *shape = matching->columns[column].shape;
    *span = (struct row_span){0, parquet_row_count(reader)};
    if (!shape || !shape->type || !type_is_integer(shape->type) || shape->element->is_unsigned ||
        !type_is_integer(matching->schema->fields[column].type))
        return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct search search = {parquet_input_of(reader), shape->element->physical == PHYSICAL_INT32 ? 4 : 8, least,
                            greatest, arena};
    *span = (struct row_span){span->end};
    int64_t start = 0;
    for (size_t i = 0; i < footer->group_count; start += footer->groups[i++].rows, arena_reset(arena)) {
        struct row_span rows = {0, footer->groups[i].rows};
        if (!narrow(&search, footer->groups[i].chunks[shape->first_leaf].statistics, &rows, err)) return false;
        if (rows.first < rows.end) *span = (struct row_span){MIN(span->first, start + rows.first), start + rows.end};
    }
    return true;
}
