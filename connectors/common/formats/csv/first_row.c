#include "connectors/common/formats/csv/first_row.h"

#include "connectors/common/formats/csv/read.h"
#include "connectors/common/formats/inference/value_kind.h"
#include "core/text/number_text.h"

/* Bits, so that a column's values add up to a set. */
enum category {
    CATEGORY_TEXT = 1,
    CATEGORY_CODE = 2,
    CATEGORY_YEAR = 4,
    CATEGORY_NUMBER = 8,
    CATEGORY_TIME = 16,
    CATEGORY_BOOLEAN = 32
};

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

static unsigned category_of(const struct decoder *decoder, struct str text) {
    text = str_trim_blanks(text);
    if (!text.length || csv_spells_null(decoder, text)) return 0;
    if (is_year(text)) return CATEGORY_YEAR;
    unsigned kind = kind_of_cell(&decoder->rules, '.', text);
    if (kind == KIND_BOOLEAN) return CATEGORY_BOOLEAN;
    if (kind & (KIND_DATE | KIND_TIMESTAMP)) return CATEGORY_TIME;
    if (kind != KIND_TEXT) return CATEGORY_NUMBER;
    if (!csv_is_figure(text)) return is_code(text) ? CATEGORY_CODE : CATEGORY_TEXT;
    return has_inner_separator(text) ? CATEGORY_TIME : CATEGORY_NUMBER;
}

/* A year or a date may name a column of other numbers: `country,2019,2020`. */
static bool is_like_its_column(unsigned category, unsigned below) {
    if (category == CATEGORY_YEAR || category == CATEGORY_CODE) return below == category;
    return !below || (below & (category == CATEGORY_NUMBER ? CATEGORY_NUMBER | CATEGORY_YEAR : category));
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
static bool is_like_title(const char *const *names, size_t count, const unsigned *categories) {
    size_t nameless = 0;
    bool has_typed_column = false;
    for (size_t i = 0; i < count; i++) {
        nameless += !names[i][0];
        has_typed_column |= !names[i][0] && categories[i] && !(categories[i] & CATEGORY_TEXT);
    }
    return has_typed_column && nameless * 2 > count;
}

enum first_row csv_judge_first_row(const struct decoder *decoder, struct str text, const char *const *names,
                                   size_t count, struct csv_sample *below, struct arena *arena) {
    unsigned *categories = ARENA_ARRAY(arena, unsigned, count);
    bool is_odd = false, has_header_below = false;
    size_t most_nameless = 0;
    for (struct csv_cursor record; csv_sample_next(below, &record);) {
        if (str_equal(without_byte_order_mark((struct str){record.at, (size_t)(record.end - record.at)}), text))
            continue;
        unsigned all = 0;
        size_t fills_nameless = 0;
        struct csv_cell cell;
        for (size_t i = 0; i < count && csv_next_cell(&record, NULL, &cell); i++) {
            unsigned category = category_of(decoder, cell.text);
            bool recurs = category && category <= CATEGORY_CODE && is_of_series(names[i], str_trim_blanks(cell.text));
            if (recurs && strpbrk(names[i], "0123456789")) return FIRST_ROW_DATA;
            is_odd |= recurs;
            fills_nameless += i && category && !names[i][0];
            categories[i] |= category;
            all |= category;
        }
        /* A spreadsheet saves a title as one value and empty cells, and the header then looks like this record. */
        if (fills_nameless > most_nameless && all == CATEGORY_TEXT) {
            has_header_below = true;
            memset(categories, 0, count * sizeof(*categories));
        }
        most_nameless = MAX(most_nameless, fills_nameless);
    }
    if (has_header_below && is_like_title(names, count, categories)) return FIRST_ROW_TITLE;
    for (size_t i = 0; i < count; i++) {
        unsigned category = category_of(decoder, str_of(names[i]));
        if (category > CATEGORY_TEXT && is_like_its_column(category, categories[i])) return FIRST_ROW_DATA;
        is_odd |= category > CATEGORY_CODE ||
                  (!category && names[i][0] && categories[i] > CATEGORY_CODE); /* NA above numbers. */
    }
    return is_odd || has_header_below || most_nameless > 1 ? FIRST_ROW_ODD : FIRST_ROW_HEADER;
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
