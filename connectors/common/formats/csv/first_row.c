#include "connectors/common/formats/csv/first_row.h"

#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/inference/value_kind.h"
#include "core/text/number_text.h"

/* Bits, so that a column's values add up to a set. */
enum sort { SORT_TEXT = 1, SORT_CODE = 2, SORT_YEAR = 4, SORT_NUMBER = 8, SORT_TIME = 16, SORT_BOOLEAN = 32 };

static bool is_year(struct str text) {
    int64_t year;
    return text.length == 4 && int64_parse(text, &year) && year >= 1800 && year <= 2100;
}

/* An e-mail address, a URL, or an id with more digits than a year has. */
static bool is_code(struct str text) {
    size_t digits = 0;
    for (size_t i = 0; i < text.length; i++) digits += is_digit(text.data[i]);
    return digits > 4 || memchr(text.data + 1, '@', text.length - 1) || memmem(text.data, text.length, "://", 3);
}

/* A sign may lead a number, but a date or a time has its separators inside. */
static bool has_inner_separator(struct str text) {
    size_t points = 0;
    for (size_t i = 1; i < text.length; i++) {
        if (text.data[i] == '-' || text.data[i] == '/' || text.data[i] == ':') return true;
        points += text.data[i] == '.';
    }
    return points > 1;
}

static unsigned sort_of(const struct decoder *decoder, struct str text) {
    text = str_trim_blanks(text);
    if (!text.length || csv_spells_null(decoder, text)) return 0;
    if (is_year(text)) return SORT_YEAR;
    unsigned kind = kind_of_cell(&decoder->rules, '.', text);
    if (kind == KIND_BOOLEAN) return SORT_BOOLEAN;
    if (kind & (KIND_DATE | KIND_TIMESTAMP)) return SORT_TIME;
    if (kind != KIND_TEXT) return SORT_NUMBER;
    if (!csv_is_figure(text)) return is_code(text) ? SORT_CODE : SORT_TEXT;
    return has_inner_separator(text) ? SORT_TIME : SORT_NUMBER;
}

/* A year or a date may name a column of other numbers: `country,2019,2020`. */
static bool is_like_its_column(unsigned sort, unsigned below) {
    if (sort == SORT_YEAR || sort == SORT_CODE) return below == sort;
    return !below || (below & (sort == SORT_NUMBER ? SORT_NUMBER | SORT_YEAR : sort));
}

/* Whether the two are the same, or differ only in their numbers, as `t9` and `t10` do. */
static bool is_of_series(const char *name, struct str value) {
    const char *at = value.data, *end = at + value.length;
    while (at < end && is_digit(*name) == is_digit(*at) && (is_digit(*at) || *name == *at) && *name) {
        bool is_number = is_digit(*at++);
        for (name++; is_number && is_digit(*name);) name++;
        while (is_number && at < end && is_digit(*at)) at++;
    }
    return value.length && at == end && !*name;
}

/* `sorts` are those of the records after the one that could be the header. */
static bool is_like_title(const char *const *names, size_t count, const unsigned *sorts) {
    size_t nameless = 0;
    bool has_typed_column = false;
    for (size_t i = 0; i < count; i++) {
        nameless += !names[i][0];
        has_typed_column |= !names[i][0] && sorts[i] && !(sorts[i] & SORT_TEXT);
    }
    return has_typed_column && nameless * 2 > count;
}

enum first_row csv_judge_first_row(const struct decoder *decoder, struct str text, const char *const *names,
                                   size_t count, struct csv_sample *below, struct arena *arena) {
    unsigned *sorts = ARENA_ARRAY(arena, unsigned, count);
    bool is_odd = false, has_rival = false;
    size_t most_nameless = 0;
    for (struct csv_cursor record; csv_sample_next(below, &record);) {
        if (str_equal(without_byte_order_mark((struct str){record.at, (size_t)(record.end - record.at)}), text))
            continue;
        unsigned all = 0;
        size_t fills_nameless = 0;
        struct csv_cell cell;
        for (size_t i = 0; i < count && csv_next_cell(&record, NULL, &cell); i++) {
            unsigned sort = sort_of(decoder, cell.text);
            bool recurs = sort && sort <= SORT_CODE && is_of_series(names[i], str_trim_blanks(cell.text));
            if (recurs && strpbrk(names[i], "0123456789")) return FIRST_ROW_DATA;
            is_odd |= recurs;
            fills_nameless += i && sort && !names[i][0];
            sorts[i] |= sort;
            all |= sort;
        }
        /* A spreadsheet saves a title as one value and empty cells, and the header then looks like this record. */
        if (fills_nameless > most_nameless && all == SORT_TEXT) {
            has_rival = true;
            memset(sorts, 0, count * sizeof(*sorts));
        }
        most_nameless = MAX(most_nameless, fills_nameless);
    }
    if (has_rival && is_like_title(names, count, sorts)) return FIRST_ROW_TITLE;
    for (size_t i = 0; i < count; i++) {
        unsigned sort = sort_of(decoder, str_of(names[i]));
        if (sort > SORT_TEXT && is_like_its_column(sort, sorts[i])) return FIRST_ROW_DATA;
        is_odd |= sort > SORT_CODE || (!sort && names[i][0] && sorts[i] > SORT_CODE); /* NA above numbers. */
    }
    return is_odd || has_rival || most_nameless > 1 ? FIRST_ROW_ODD : FIRST_ROW_HEADER;
}

bool csv_fits_as_record(const struct decoder *decoder, struct csv_dialect dialect, const char *const *names,
                        size_t count, struct arena *arena) {
    const struct type *schema = decoder->schema;
    struct csv_layout layout = {dialect};
    bool fits = false;
    for (size_t i = 0; i < MIN(count, schema->field_count); i++) {
        const struct field *field = &schema->fields[i];
        if (name_equal(names[i], field->name)) return false;
        if (field->type->id == TYPE_STRING || field->type->id == TYPE_VOID || !names[i][0]) continue;
        const char *cell = arena_printf(arena, "%s\n%64s", names[i], ""); /* The line break and slack of a record. */
        fits |= csv_store_cell(decoder, &layout, arena, value_rules_for(&decoder->rules, field->name),
                               (struct str){cell, strlen(names[i])}, column_new(arena, field->type, 1), 0);
    }
    return fits;
}
