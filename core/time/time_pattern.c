/* Compiles datetime patterns. The rules are Java's DateTimeFormatter, as Spark narrows it. */
#include "core/time/time_pattern_items.h"

#include <ctype.h>

#define MAX_DEPTH 32

static const struct letter {
    char letter;
    enum pattern_item_kind kind;
    enum time_field field;
    int max_count;
    bool formats_only;
} letters[] = {
    {'G', ITEM_NAME, TIME_ERA, 4},
    {'y', ITEM_NUMBER, TIME_YEAR, 6},
    {'Q', ITEM_NUMBER, TIME_QUARTER, 4, true},
    {'q', ITEM_NUMBER, TIME_QUARTER, 4, true},
    {'M', ITEM_NUMBER, TIME_MONTH, 4},
    {'L', ITEM_NUMBER, TIME_MONTH, 4},
    {'d', ITEM_NUMBER, TIME_DAY, 2},
    {'D', ITEM_NUMBER, TIME_DAY_OF_YEAR, 3},
    {'E', ITEM_NAME, TIME_WEEKDAY, 4, true},
    {'F', ITEM_NUMBER, TIME_ALIGNED_WEEKDAY, 1, true},
    {'a', ITEM_NAME, TIME_HALF_DAY, 1},
    {'H', ITEM_NUMBER, TIME_HOUR, 2},
    {'k', ITEM_NUMBER, TIME_HOUR_FROM_1, 2},
    {'K', ITEM_NUMBER, TIME_HALF_DAY_HOUR, 2},
    {'h', ITEM_NUMBER, TIME_HALF_DAY_HOUR_FROM_1, 2},
    {'m', ITEM_NUMBER, TIME_MINUTE, 2},
    {'s', ITEM_NUMBER, TIME_SECOND, 2},
    {'S', ITEM_FRACTION, TIME_NANOS, 9},
    {'V', ITEM_ZONE_ID, TIME_OFFSET, 2},
    {'z', ITEM_ZONE_NAME, TIME_OFFSET, 3},
    {'O', ITEM_GMT_OFFSET, TIME_OFFSET, 4},
    {'X', ITEM_OFFSET, TIME_OFFSET, 5},
    {'x', ITEM_OFFSET, TIME_OFFSET, 5},
    {'Z', ITEM_OFFSET, TIME_OFFSET, 5},
};

struct compiler {
    struct snippet source;
    size_t at;
    enum pattern_use use;
    int depth;
    struct time_pattern *pattern;
    struct arena *arena;
    struct error *err;
};

/* Says where; the message is already in `err`. */
static bool in_pattern(struct compiler *c) {
    error_prefix(c->err, "bad datetime pattern '%.200s'", c->source.text);
    c->err->pos = snippet_pos(c->source, c->at);
    return false;
}
#define FAIL(c, ...) (error_set((c)->err, ERR_CONFIG, __VA_ARGS__), in_pattern(c))

static void add_item(struct compiler *c, struct pattern_item item) {
    c->pattern->has_fraction |= item.kind == ITEM_FRACTION;
    ARENA_PUSH(c->arena, c->pattern->items, c->pattern->count, item);
    c->pattern->max_size += item.kind == ITEM_LITERAL ? 1 : PATTERN_ITEM_MAX_SIZE;
}

static void add_literal(struct compiler *c, char byte) {
    add_item(c, (struct pattern_item){ITEM_LITERAL, .literal = byte});
}

static bool unknown_letter(struct compiler *c, char letter) {
    if (c->at && c->source.text[c->at - 1] == '%')
        return FAIL(c, "it takes letters as in yyyy-MM-dd HH:mm:ss, not %% codes");
    if (letter == 'Y' || letter == 'u') return FAIL(c, "Spark has no '%c'; the year is 'y'", letter);
    if (strchr("wWec", letter))
        return FAIL(c, "Spark has no week-based '%c'; use weekofyear, dayofweek or 'E'", letter);
    return FAIL(c, "'%c' is no pattern letter; put plain text in single quotes, as in yyyy-MM-dd'T'HH:mm", letter);
}

static struct pattern_item item_for(const struct letter *letter, int count) {
    struct pattern_item item = {letter->kind, letter->field, count, count == 1 ? PATTERN_MAX_DIGITS : count,
                                .zero_is_z = letter->letter == 'X'};
    if (item.field == TIME_YEAR && count == 2) item.kind = ITEM_SHORT_YEAR;
    if (item.field == TIME_YEAR && count != 2) item.max_digits = PATTERN_MAX_DIGITS;
    if (item.field == TIME_DAY_OF_YEAR && count == 2) item.max_digits = 3;
    if ((item.field == TIME_MONTH || item.field == TIME_QUARTER) && count >= 3) item.kind = ITEM_NAME;
    if (item.kind == ITEM_FRACTION) item.max_digits = count;
    if (letter->letter == 'Z') {
        if (count <= 3) item.letters = 2;
        if (count == 4) item.kind = ITEM_GMT_OFFSET;
        item.zero_is_z = count == 5;
    }
    return item;
}

static bool compile_letters(struct compiler *c) {
    const char *at = c->source.text + c->at;
    size_t count = strspn(at, (const char[]){*at, '\0'});
    const struct letter *letter = letters;
    while (letter->letter != *at)
        if (++letter == letters + COUNT_OF(letters)) return unknown_letter(c, *at);
    if (letter->formats_only && c->use == PATTERN_PARSE) return FAIL(c, "'%c' can only format, not parse", *at);
    if (*at == 'z' && count == 4)
        return FAIL(c, "weir has no long names of zones; use 'z' for CET or 'VV' for Europe/Paris");
    if (*at == 'V' && count != 2) return FAIL(c, "the zone's id is 'VV'");
    if (*at == 'O' && count != 1 && count != 4) return FAIL(c, "an offset from GMT is 'O' or 'OOOO'");
    if (count > (size_t)letter->max_count)
        return FAIL(c, "too many '%c' in a row; the most is %d", *at, letter->max_count);
    add_item(c, item_for(letter, (int)count));
    c->at += count;
    return true;
}

/* Two quotes stand for one, inside quotes and outside. */
static bool compile_quoted(struct compiler *c) {
    const char *start = c->source.text + c->at, *at = start + 1;
    for (; *at != '\'' || at[1] == '\''; at += *at == '\'' ? 2 : 1) {
        if (!*at) return FAIL(c, "this quote is never closed");
        add_literal(c, *at);
    }
    if (at == start + 1) add_literal(c, '\'');
    c->at += (size_t)(at + 1 - start);
    return true;
}

static bool compile_next(struct compiler *c) {
    char byte = c->source.text[c->at];
    if (isalpha((uint8_t)byte)) return compile_letters(c);
    if (byte == '\'') return compile_quoted(c);
    if (strchr("{}#", byte)) return FAIL(c, "'%c' is reserved; put it in single quotes", byte);
    if (byte == '[' && ++c->depth > MAX_DEPTH) return FAIL(c, "brackets may nest at most %d deep", MAX_DEPTH);
    if (byte == ']' && --c->depth < 0) return FAIL(c, "this ']' has no '[' before it");
    if (byte == '[' || byte == ']')
        add_item(c, (struct pattern_item){byte == '[' ? ITEM_OPTIONAL : ITEM_END});
    else
        add_literal(c, byte);
    c->at++;
    return true;
}

static void link_items(struct time_pattern *pattern) {
    bool has_era = false;
    for (size_t i = 0; i < pattern->count; i++)
        has_era |= pattern->items[i].kind == ITEM_NAME && pattern->items[i].field == TIME_ERA;
    int fixed_digits = 0;
    for (size_t i = pattern->count; i-- > 0;) {
        struct pattern_item *item = &pattern->items[i];
        if (has_era && item->field == TIME_YEAR) item->field = TIME_YEAR_OF_ERA;
        /* Spark leaves no digits for a fraction, and so cannot read anything with yyyyMMddHHmmssSSS. We do. */
        bool number = item->kind == ITEM_NUMBER || item->kind == ITEM_SHORT_YEAR || item->kind == ITEM_FRACTION;
        item->digits_left = fixed_digits;
        fixed_digits = number && item->max_digits == item->letters ? fixed_digits + item->letters : 0;
    }
}

const struct time_pattern *time_pattern_compile(struct snippet text, enum pattern_use use, struct arena *arena,
                                                struct error *err) {
    struct compiler c = {text, .use = use, .pattern = ARENA_NEW(arena, struct time_pattern), .arena = arena,
                         .err = err};
    while (text.text[c.at])
        if (!compile_next(&c)) return NULL;
    for (; c.depth; c.depth--) add_item(&c, (struct pattern_item){ITEM_END});
    link_items(c.pattern);
    return c.pattern;
}
