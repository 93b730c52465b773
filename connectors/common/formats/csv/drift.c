/* CSV against a schema that may not fit. The ordinary reader cuts every cell out as text, which is converted here. */
#include "connectors/common/formats/csv/decimal_mark.h"
#include "connectors/common/formats/csv/header_vote.h"
#include "connectors/common/formats/csv/names.h"
#include "connectors/common/formats/csv/read.h"
#include "core/json/json_write.h"
#include "core/values/time_advice.h"

/* One cell of every record. */
struct cells {
    const char *name;
    int field; /* In the schema, or CELL_UNUSED. */
    const struct value_rules *rules;
    const struct column *texts;
    uint16_t *kinds; /* For each record. NULL where they do not matter. */
};

static bool is_row(const struct record_set *set, uint32_t row) { return set->records[row].data && !set->failures[row]; }

/* A short record has a slot for each of the header's cells, and what is rescued of it repeats their names. */
static bool take_room(const struct record_set *set, size_t bytes) {
    return !set->room || column_room_take(set->room, 1, bytes);
}

static size_t most_cells(const struct record_set *set, const struct csv_layout *layout) {
    size_t most = layout->cell_count;
    for (uint32_t row = 0; row < set->count; row++)
        if (is_row(set, row)) most = MAX(most, csv_count_cells(csv_cursor_of(layout->dialect, set->records[row])));
    return MIN(most, set->decoder->drift->max_columns + 1);
}

static struct cells name_cells(const struct record_set *set, const struct csv_layout *layout, size_t cell) {
    const struct decoder *decoder = set->decoder;
    if (layout->names) return (struct cells){layout->names[cell], layout->fields[cell]};
    if (!decoder->drift->inferred) return (struct cells){decoder->schema->fields[cell].name, (int)cell};
    const char *name = csv_name_by_place(set->arena, cell);
    return (struct cells){name, type_find_field(decoder->schema, name)};
}

/* Reads every cell as a STRING, and changes `layout` to describe those columns. NULL for lack of room. */
static struct cells *cut_cells(const struct record_set *set, struct csv_layout *layout) {
    if (!layout->names && set->decoder->drift->inferred && csv_rules_of(set->decoder)->pads_short_rows)
        layout->cell_count = most_cells(set, layout);
    if (!take_room(set, set->count * layout->cell_count * column_slot_bytes(type_of(TYPE_STRING)))) return NULL;
    struct cells *cells = ARENA_ARRAY(set->arena, struct cells, layout->cell_count);
    struct field *fields = ARENA_ARRAY(set->arena, struct field, layout->cell_count);
    int *places = ARENA_ARRAY(set->arena, int, layout->cell_count);
    for (size_t i = 0; i < layout->cell_count; i++) {
        cells[i] = name_cells(set, layout, i);
        cells[i].rules = value_rules_for(&set->decoder->rules, cells[i].name);
        fields[i] = (struct field){cells[i].name, type_of(TYPE_STRING)};
        places[i] = (int)i;
    }
    layout->fields = places;
    struct column *texts = column_new(set->arena, type_struct(set->arena, fields, layout->cell_count), set->count);
    decode_csv(set->decoder, layout, set->arena, set->records, set->count, texts, set->failures);
    for (size_t i = 0; i < layout->cell_count; i++) cells[i].texts = &texts->children[i];
    return cells;
}

static unsigned kind_in_file(const struct record_set *set, const struct csv_layout *layout, const struct cells *cells,
                             struct str text) {
    /* With either mark it is a number, and the mark may yet be inferred or set. */
    if (layout->mark_doubt && decimal_mark_forbids(layout, text)) return KIND_FRACTION;
    unsigned kind = kind_of_cell(cells->rules, layout->dialect.decimal_mark, text);
    return kind == KIND_TEXT && csv_spells_null(set->decoder, text) ? 0 : kind;
}

/* Unlike `NULL` or `N/A`, these are also a region, an answer or a name. */
static bool may_be_text(struct str null) {
    null = str_trim_blanks(null);
    return str_is_word(null, "na") || str_is_word(null, "none") || str_is_word(null, "nil");
}

/* Fills cells->kinds, and returns their union. */
static unsigned find_kinds(const struct record_set *set, const struct csv_layout *layout, struct cells *cells) {
    unsigned all = 0;
    cells->kinds = ARENA_ARRAY(set->arena, uint16_t, set->count);
    for (uint32_t row = 0; row < set->count; row++) {
        if (!cells->texts->valid[row] || !is_row(set, row)) continue;
        cells->kinds[row] = (uint16_t)kind_in_file(set, layout, cells, cells->texts->str[row]);
        all |= cells->kinds[row];
        if (!cells->kinds[row] && may_be_text(cells->texts->str[row])) all |= KIND_NULL_WORD;
    }
    return all;
}

/* Whether a value must also be of the column's kind. A declared type, or a column with its own pattern, takes any value
 * that converts. */
static bool is_guarded(const struct outline *known, const struct value_rules *rules) {
    return !known->fixed && known->type->id != TYPE_STRING && !(rules->named_type && type_is_datetime(known->type));
}

static void look_at_cells(const struct record_set *set, const struct csv_layout *layout, struct cells *cells,
                          struct notes *notes) {
    const struct drift *drift = set->decoder->drift;
    for (size_t i = 0; i < layout->cell_count; i++) {
        const struct outline *known = cells[i].field == CELL_UNUSED ? NULL : drift->known->fields[cells[i].field];
        bool kinds_matter = known ? is_guarded(known, cells[i].rules) : drift_takes_notes(drift);
        unsigned kinds = kinds_matter ? find_kinds(set, layout, &cells[i]) : 0;
        /* Spreadsheets leave nameless, empty cells at the end. */
        if (layout->names && i < layout->named_count) kinds |= KIND_NAMED;
        if (!drift_takes_notes(drift) || (!kinds && layout->names)) continue;
        struct note *note = note_field(notes, &notes->root, known ? known->name : str_of(cells[i].name));
        if (note) note->kinds |= kinds | KIND_NAMED;
    }
}

static bool store(const struct record_set *set, const struct csv_layout *layout, const struct cells *cells,
                  uint32_t row) {
    unsigned kind = cells->kinds ? cells->kinds[row] : 0;
    struct column *column = &set->rows->children[cells->field];
    if (kind && !type_keeps_kind(column->type, kind)) return false;
    return csv_store_cell(set->decoder, layout, set->arena, cells->rules, cells->texts->str[row], column, row);
}

static void convert_record(const struct record_set *set, const struct csv_layout *layout, const struct cells *cells,
                           uint32_t row) {
    const struct drift *drift = set->decoder->drift;
    struct buffer rescued = {.arena = set->arena};
    struct str earlier = {0};
    for (const struct cells *cell = cells; cell < cells + layout->cell_count; cell++) {
        if (!cell->texts->valid[row]) continue;
        if (cell->field == CELL_UNUSED && set->rescued && strcmp(cell->name, drift->rescued_column) == 0 &&
            cell->texts->str[row].length && cell->texts->str[row].data[0] == '{') {
            earlier = cell->texts->str[row];
            continue;
        }
        if (cell->field == CELL_UNUSED ? !drift->rescues_new : store(set, layout, cell, row)) continue;
        struct str text = cell->texts->str[row];
        const struct type *type = cell->field == CELL_UNUSED ? NULL : set->rows->children[cell->field].type;
        const char *advice = type && type_is_numeric(type) && drift->wanted[cell->field]
                                 ? decimal_mark_advice(set->decoder, layout, text)
                                 : NULL;
        bool needs_option =
            type && drift->wanted[cell->field] && time_needs_option(set->arena, cell->rules, type, text);
        if (set->rescued && !advice && !needs_option) {
            if (!take_room(set, strlen(cell->name) + text.length)) return;
            rescued_append_key(&rescued, str_of(cell->name));
            json_append_string(&rescued, text);
        } else if (drift->wanted[cell->field]) {
            set->failures[row] = value_misfit_message(set->arena, cell->rules, cell->name, type,
                                                      arena_printf(set->arena, "'%s'", value_excerpt(set->arena, text)),
                                                      text, advice ? advice : MISFIT_ADVICE);
            return;
        }
    }
    if (set->rescued) rescued_store(set, row, &rescued, earlier);
}

static bool has_rows(const struct record_set *set) {
    for (uint32_t row = 0; row < set->count; row++)
        if (is_row(set, row)) return true;
    return false;
}

bool drift_decode_csv(struct record_set *set, const struct csv_layout *file_layout) {
    /* Without a header that could be read, every record has failed already. */
    if (csv_rules_of(set->decoder)->has_header && !file_layout->names) return true;
    struct csv_layout layout = *file_layout;
    struct cells *cells = cut_cells(set, &layout);
    if (!cells || !has_rows(set)) return true;
    if (set->decoder->drift->sampling && layout.names) csv_note_header(set->decoder, &layout, set->origin);

    struct notes notes = drift_new_notes(set->decoder->drift, set->arena);
    look_at_cells(set, &layout, cells, &notes);
    if (drift_submit_notes(set, &notes)) return false;
    for (uint32_t row = 0; row < set->count && !set->decoder->drift->sampling; row++)
        if (is_row(set, row)) convert_record(set, &layout, cells, row);
    return true;
}
