#include "connectors/common/formats/csv/decimal_mark.h"

#include "connectors/common/formats/csv/names.h"
#include "connectors/common/formats/csv/sample.h"
#include "core/text/number_text.h"

#define SAMPLE_RECORDS 1000

struct marked {
    char mark;      /* The last point or comma of a number; 0 for any other text. */
    bool ambiguous; /* `1,234` and `1.234` may as well be thousands. */
};

static struct marked mark_of(struct str text) {
    text = str_trim_blanks(text);
    const char *first = text.data + (text.length && (text.data[0] == '-' || text.data[0] == '+'));
    const char *end = text.data + text.length, *mark = NULL;
    bool grouped = false;
    for (const char *at = first; at < end; at++) {
        if (is_digit(*at)) continue;
        if ((*at != ',' && *at != '.') || at == first || at + 1 == end || (mark && (grouped || *mark == *at)))
            return (struct marked){0};
        grouped = mark != NULL;
        mark = at;
    }
    if (!mark) return (struct marked){0};
    return (struct marked){*mark, !grouped && end - mark == 4 && mark - first <= 3 && *first != '0'};
}

static bool is_delimited_by(const struct csv_layout *layout, char delimiter) {
    return layout->dialect.delimiter == delimiter && !layout->dialect.delimiter_rest;
}

/* Which decimal marks the cells of a column can prove. Only a numeric column counts, or one that has no type yet. */
enum cell_use { SHOWS_NO_MARK, SHOWS_POINT, SHOWS_EITHER_MARK };

static enum cell_use use_of_cell(const struct decoder *decoder, const struct csv_layout *layout, size_t cell,
                                 struct arena *arena) {
    bool inferred = decoder_is_inferred(decoder);
    int field = (int)cell;
    if (layout->names || inferred)
        field = type_find_field(decoder->schema, layout->names ? layout->names[cell] : csv_name_by_place(arena, cell));
    const struct type *type = field < 0 ? NULL : decoder->schema->fields[field].type;
    if (type && type->id != TYPE_VOID) return type_is_numeric(type) ? SHOWS_EITHER_MARK : SHOWS_NO_MARK;
    if (!inferred) return SHOWS_NO_MARK;
    /* `1,2` may be a list, except between semicolons, which are what a spreadsheet with decimal commas saves. */
    return is_delimited_by(layout, ';') ? SHOWS_EITHER_MARK : SHOWS_POINT;
}

struct evidence {
    bool point, comma, ambiguous_point;
};

static bool shows(struct evidence evidence, char mark) { return mark == '.' ? evidence.point : mark && evidence.comma; }

/* Looks at the first records, until a number has the `expected` mark. False when it takes more bytes. */
static bool sample_marks(const struct decoder *decoder, struct window window, struct arena *arena,
                         const struct csv_layout *layout, char expected, struct evidence *evidence) {
    enum cell_use *uses = ARENA_ARRAY(arena, enum cell_use, layout->cell_count);
    size_t count = 0;
    for (size_t i = 0; i < layout->cell_count; i++) {
        uses[i] = use_of_cell(decoder, layout, i, arena);
        if (uses[i]) count = i + 1;
    }
    struct csv_sample sample = csv_sample_of(layout->dialect, decoder_record_limit(decoder), window, SAMPLE_RECORDS);
    for (struct csv_cursor record; count && !shows(*evidence, expected) && csv_sample_next(&sample, &record);) {
        struct csv_cell cell;
        for (size_t i = 0; i < count && csv_next_cell(&record, NULL, &cell); i++) {
            struct marked number = uses[i] ? mark_of(cell.text) : (struct marked){0};
            evidence->point |= number.mark == '.' && !number.ambiguous;
            evidence->ambiguous_point |= number.mark == '.' && number.ambiguous;
            evidence->comma |= number.mark == ',' && !number.ambiguous && uses[i] == SHOWS_EITHER_MARK;
        }
    }
    return !sample.needs_more_bytes;
}

static void choose_first_mark(struct evidence evidence, struct csv_layout *layout,
                              struct csv_conventions *conventions) {
    if (evidence.point != evidence.comma) {
        conventions->decimal_mark = layout->dialect.decimal_mark = evidence.point ? '.' : ',';
    } else if (evidence.point || is_delimited_by(layout, ';')) {
        layout->mark_doubt = MARK_UNPROVEN;
    } else if (evidence.ambiguous_point) {
        conventions->decimal_mark = '.';
        conventions->is_mark_assumed = true;
    }
}

bool decimal_mark_detect(const struct decoder *decoder, struct window window, struct arena *arena,
                         struct csv_layout *layout, struct csv_conventions *conventions) {
    if (!csv_rules_of(decoder)->detects_decimal_mark) return true;
    char inferred = csv_known_conventions(decoder).decimal_mark;
    bool has_commas_between = is_delimited_by(layout, ',');
    if (has_commas_between && inferred != ',') return true;
    struct evidence evidence = {0};
    if (!sample_marks(decoder, window, arena, layout, (char)(has_commas_between ? '.' : inferred), &evidence))
        return false;
    if (has_commas_between) {
        if (!evidence.point) layout->mark_doubt = MARK_UNPROVEN;
    } else if (inferred) {
        layout->dialect.decimal_mark = inferred;
        if ((evidence.point || evidence.comma) && !shows(evidence, inferred)) layout->mark_doubt = MARK_CONTRADICTED;
    } else {
        choose_first_mark(evidence, layout, conventions);
    }
    return true;
}

bool decimal_mark_forbids(const struct csv_layout *layout, struct str text) {
    if (layout->mark_doubt == MARK_SURE) return false;
    struct marked number = mark_of(text);
    return layout->mark_doubt == MARK_CONTRADICTED ? number.mark != 0 : number.ambiguous;
}

const char *decimal_mark_advice(const struct decoder *decoder, const struct csv_layout *layout, struct str text) {
    struct marked number = mark_of(text);
    char mark = layout->dialect.decimal_mark;
    if (!csv_rules_of(decoder)->detects_decimal_mark || !number.mark) return NULL;
    if (layout->mark_doubt == MARK_CONTRADICTED)
        return mark == ',' ? "this file has decimal points, but the source's others have decimal commas; correct the "
                             "file, or read it in a source of its own, or set decimal_mark"
                           : "this file has decimal commas, but the source's others have decimal points; correct the "
                             "file, or read it in a source of its own, or set decimal_mark";
    if (decimal_mark_forbids(layout, text))
        return "that may be a fraction or thousands; for a fraction, set decimal_mark to its mark, and for thousands, "
               "make the column STRING and convert it in a step";
    if (mark == ',' && number.mark == '.')
        return "the source has decimal commas; if that is wrong, set decimal_mark, and if points mark thousands, make "
               "the column STRING and convert it in a step";
    return NULL;
}
