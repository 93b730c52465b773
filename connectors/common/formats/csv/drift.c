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

static bool is_row(const struct record_set *job, uint32_t row) { return job->records[row].data && !job->failures[row]; }

static size_t most_cells(const struct record_set *job, const struct csv_layout *layout) {
    size_t most = layout->cell_count;
    for (uint32_t row = 0; row < job->count; row++)
        if (is_row(job, row)) most = MAX(most, csv_count_cells(csv_cursor_of(layout->dialect, job->records[row])));
    return MIN(most, job->decoder->drift->max_columns + 1);
}

static struct cells name_cells(const struct record_set *job, const struct csv_layout *layout, size_t cell) {
    const struct decoder *decoder = job->decoder;
    if (layout->names) return (struct cells){layout->names[cell], layout->fields[cell]};
    if (!decoder->drift->inferred) return (struct cells){decoder->schema->fields[cell].name, (int)cell};
    const char *name = csv_name_by_place(job->arena, cell);
    return (struct cells){name, type_find_field(decoder->schema, name)};
}

/* Makes `layout` that of the result. */
static struct cells *cut_cells(const struct record_set *job, struct csv_layout *layout) {
    if (!layout->names && job->decoder->drift->inferred && csv_rules_of(job->decoder)->pads_short_rows)
        layout->cell_count = most_cells(job, layout);
    struct cells *cells = ARENA_ARRAY(job->arena, struct cells, layout->cell_count);
    struct field *fields = ARENA_ARRAY(job->arena, struct field, layout->cell_count);
    int *places = ARENA_ARRAY(job->arena, int, layout->cell_count);
    for (size_t i = 0; i < layout->cell_count; i++) {
        cells[i] = name_cells(job, layout, i);
        cells[i].rules = value_rules_for(&job->decoder->rules, cells[i].name);
        fields[i] = (struct field){cells[i].name, type_of(TYPE_STRING)};
        places[i] = (int)i;
    }
    layout->fields = places;
    struct column *texts = column_new(job->arena, type_struct(job->arena, fields, layout->cell_count), job->count);
    decode_csv(job->decoder, layout, job->arena, job->records, job->count, texts, job->failures);
    for (size_t i = 0; i < layout->cell_count; i++) cells[i].texts = &texts->children[i];
    return cells;
}

static unsigned kind_in_file(const struct record_set *job, const struct csv_layout *layout, const struct cells *cells,
                             struct str text) {
    /* With either mark it is a number, and the mark may yet be inferred or set. */
    if (layout->mark_doubt && decimal_mark_forbids(layout, text)) return KIND_FRACTION;
    unsigned kind = kind_of_cell(cells->rules, layout->dialect.decimal_mark, text);
    return kind == KIND_TEXT && csv_spells_null(job->decoder, text) ? 0 : kind;
}

/* Unlike `NULL` or `N/A`, these are also a region, an answer or a name. */
static bool may_be_text(struct str null) {
    null = str_trim_blanks(null);
    return str_is_word(null, "na") || str_is_word(null, "none") || str_is_word(null, "nil");
}

/* Returns them all together. */
static unsigned find_kinds(const struct record_set *job, const struct csv_layout *layout, struct cells *cells) {
    unsigned all = 0;
    cells->kinds = ARENA_ARRAY(job->arena, uint16_t, job->count);
    for (uint32_t row = 0; row < job->count; row++) {
        if (!cells->texts->valid[row] || !is_row(job, row)) continue;
        cells->kinds[row] = (uint16_t)kind_in_file(job, layout, cells, cells->texts->str[row]);
        all |= cells->kinds[row];
        if (!cells->kinds[row] && may_be_text(cells->texts->str[row])) all |= KIND_NULL_WORD;
    }
    return all;
}

/* A type that the user chose, also by giving the column a pattern, takes all that the reader converts. */
static bool is_guarded(const struct outline *known, const struct value_rules *rules) {
    return !known->fixed && known->type->id != TYPE_STRING && !(rules->named_type && type_is_datetime(known->type));
}

static void look_at_cells(const struct record_set *job, const struct csv_layout *layout, struct cells *cells,
                          struct notes *notes) {
    const struct drift *drift = job->decoder->drift;
    for (size_t i = 0; i < layout->cell_count; i++) {
        const struct outline *known = cells[i].field == CELL_UNUSED ? NULL : drift->known->fields[cells[i].field];
        bool kinds_matter = known ? is_guarded(known, cells[i].rules) : drift_takes_notes(drift);
        unsigned kinds = kinds_matter ? find_kinds(job, layout, &cells[i]) : 0;
        /* Spreadsheets leave nameless, empty cells at the end. */
        if (layout->names && i < layout->named_count) kinds |= KIND_NAMED;
        if (!drift_takes_notes(drift) || (!kinds && layout->names)) continue;
        struct note *note = note_field(notes, &notes->root, known ? known->name : str_of(cells[i].name));
        if (note) note->kinds |= kinds | KIND_NAMED;
    }
}

static bool store(const struct record_set *job, const struct csv_layout *layout, const struct cells *cells,
                  uint32_t row) {
    unsigned kind = cells->kinds ? cells->kinds[row] : 0;
    struct column *column = &job->rows->children[cells->field];
    if (kind && !type_keeps_kind(column->type, kind)) return false;
    return csv_store_cell(job->decoder, layout, job->arena, cells->rules, cells->texts->str[row], column, row);
}

static void convert_record(const struct record_set *job, const struct csv_layout *layout, const struct cells *cells,
                           uint32_t row) {
    const struct drift *drift = job->decoder->drift;
    struct buffer rescued = {.arena = job->arena};
    struct str earlier = {0};
    for (const struct cells *cell = cells; cell < cells + layout->cell_count; cell++) {
        if (!cell->texts->valid[row]) continue;
        if (cell->field == CELL_UNUSED && job->rescued && strcmp(cell->name, drift->rescued_column) == 0 &&
            cell->texts->str[row].length && cell->texts->str[row].data[0] == '{') {
            earlier = cell->texts->str[row];
            continue;
        }
        if (cell->field == CELL_UNUSED ? !drift->rescues_new : store(job, layout, cell, row)) continue;
        struct str text = cell->texts->str[row];
        const struct type *type = cell->field == CELL_UNUSED ? NULL : job->rows->children[cell->field].type;
        const char *advice = type && type_is_numeric(type) && drift->wanted[cell->field]
                                 ? decimal_mark_advice(job->decoder, layout, text)
                                 : NULL;
        bool needs_option =
            type && drift->wanted[cell->field] && time_needs_option(job->arena, cell->rules, type, text);
        if (job->rescued && !advice && !needs_option) {
            rescued_append_key(&rescued, str_of(cell->name));
            json_append_string(&rescued, text);
        } else if (drift->wanted[cell->field]) {
            job->failures[row] = value_misfit_message(job->arena, cell->rules, cell->name, type,
                                                      arena_printf(job->arena, "'%s'", value_excerpt(job->arena, text)),
                                                      text, advice ? advice : MISFIT_ADVICE);
            return;
        }
    }
    if (job->rescued) rescued_store(job, row, &rescued, earlier);
}

static bool has_rows(const struct record_set *job) {
    for (uint32_t row = 0; row < job->count; row++)
        if (is_row(job, row)) return true;
    return false;
}

bool drift_decode_csv(struct record_set *job, const struct csv_layout *file_layout) {
    /* Without a header that could be read, every record has failed already. */
    if (csv_rules_of(job->decoder)->has_header && !file_layout->names) return true;
    struct csv_layout layout = *file_layout;
    struct cells *cells = cut_cells(job, &layout);
    if (!has_rows(job)) return true;
    if (job->decoder->drift->sampling && layout.names) csv_note_header(job->decoder, &layout, job->origin);

    struct notes notes = drift_new_notes(job->decoder->drift, job->arena);
    look_at_cells(job, &layout, cells, &notes);
    if (drift_hand_in(job, &notes)) return false;
    for (uint32_t row = 0; row < job->count && !job->decoder->drift->sampling; row++)
        if (is_row(job, row)) convert_record(job, &layout, cells, row);
    return true;
}
