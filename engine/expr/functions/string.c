/* Measuring, cutting, searching and joining text. Positions count characters from 1; in a BINARY, bytes. */
#include "engine/expr/functions/text.h"

static bool is_binary(const struct call *call) { return arg_type(call, 0)->id == TYPE_BINARY; }

static int64_t unit_count(struct str text, bool binary) { return (int64_t)(binary ? text.length : utf8_length(text)); }

static void length(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, unit_count(arg_str(call, 0, row), is_binary(call)));
}

/* The variant is the units in a byte. */
static void byte_length(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, (int64_t)arg_str(call, 0, row).length * call_variant(call));
}

/* The bytes that the first `count` units take. */
static inline size_t unit_offset(struct str text, int64_t count, bool binary) {
    if (count <= 0) return 0;
    if ((size_t)count >= text.length) return text.length;
    if (binary) return (size_t)count;
    if (count <= 8 && text.length >= 8) {
        uint64_t bytes;
        memcpy(&bytes, text.data, sizeof bytes);
        if (!(bytes & UINT64_C(0x8080808080808080))) return (size_t)count;
    }
    return utf8_offset(text, (size_t)count);
}

static inline struct str cut(struct str text, int64_t position, int64_t count, bool binary) {
    int64_t start = position > 0 ? position - 1 : position < 0 ? unit_count(text, binary) + position : 0;
    struct str rest = str_between(text.data + unit_offset(text, start, binary), str_end(text));
    return (struct str){rest.data, unit_offset(rest, count + MIN(start, 0), binary)};
}

static void substring(const struct call *call) {
    bool binary = is_binary(call);
    FOR_EACH_ROW (row, call->rows) {
        eval_check_stop(call->eval);
        column_set_str(call->out, row,
                       cut(arg_str(call, 0, row), arg_i64(call, 1, row), arg_i64(call, 2, row), binary));
    }
}

enum side { LEFT = 1, RIGHT = 2 };

static void take_end(const struct call *call, uint32_t row) {
    int64_t count = MAX(arg_i64(call, 1, row), 0);
    bool left = call_variant(call) == LEFT;
    column_set_str(call->out, row, cut(arg_str(call, 0, row), left ? 1 : -count, count, is_binary(call)));
}

static struct str join_three(struct arena *arena, struct str a, struct str b, struct str c) {
    char *out = arena_alloc(arena, a.length + b.length + c.length);
    return str_between(out, bytes_put(bytes_put(bytes_put(out, a.data, a.length), b.data, b.length), c.data, c.length));
}

static void overlay(const struct call *call, uint32_t row) {
    bool binary = is_binary(call);
    struct str text = arg_str(call, 0, row), part = arg_str(call, 1, row);
    int64_t position = arg_i64(call, 2, row), count = arg_i64(call, 3, row);
    if (count < 0) count = unit_count(part, binary);
    column_set_str(call->out, row,
                   join_three(call->arena, cut(text, 1, position - 1, binary), part,
                              cut(text, position + count, INT32_MAX, binary)));
}

/* The arguments are the text, or the characters and then the text. */
static void trim(const struct call *call, uint32_t row) {
    size_t last = call->expr->arg_count - 1;
    struct str text = arg_str(call, last, row), set = last ? arg_str(call, 0, row) : STR(" ");
    const char *start = text.data, *end = str_end(text);
    while ((call_variant(call) & LEFT) && start < end) {
        eval_check_stop(call->eval);
        const char *next = utf8_next(start, end);
        if (!text_find(set.data, str_end(set), str_between(start, next))) break;
        start = next;
    }
    while ((call_variant(call) & RIGHT) && start < end) {
        eval_check_stop(call->eval);
        const char *previous = utf8_previous(start, end);
        if (!text_find(set.data, str_end(set), str_between(previous, end))) break;
        end = previous;
    }
    column_set_str(call->out, row, str_between(start, end));
}

/* `part` over and over, up to `size` bytes. */
static struct str cycle(struct arena *arena, struct str part, size_t size) {
    char *out = arena_alloc(arena, size);
    bytes_put(out, part.data, MIN(part.length, size));
    for (size_t done = part.length; done < size; done *= 2) memcpy(out + done, out, MIN(done, size - done));
    return (struct str){out, size};
}

static void pad(const struct call *call, uint32_t row) {
    bool binary = is_binary(call);
    struct str text = arg_str(call, 0, row), filler = arg_str(call, 2, row);
    int64_t wanted = arg_i64(call, 1, row), missing = wanted - unit_count(text, binary),
            units = unit_count(filler, binary);
    if (missing <= 0 || units == 0) {
        column_set_str(call->out, row, cut(text, 1, wanted, binary));
        return;
    }
    size_t size = (size_t)(missing / units) * filler.length + unit_offset(filler, missing % units, binary);
    struct str padding = cycle(call->arena, filler, size), none = {0};
    bool left = call_variant(call) == LEFT;
    column_set_str(call->out, row, join_three(call->arena, left ? padding : none, text, left ? none : padding));
}

static void repeat(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row);
    column_set_str(call->out, row, cycle(call->arena, text, (size_t)MAX(arg_i64(call, 1, row), 0) * text.length));
}

static void reverse(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row);
    char *out = arena_alloc(call->arena, text.length);
    for (const char *at = text.data, *end = str_end(text), *next; at < end; at = next) {
        next = utf8_next(at, end);
        memcpy(out + (end - next), at, (size_t)(next - at));
    }
    column_set_str(call->out, row, (struct str){out, text.length});
}

static void concat(const struct call *call, uint32_t row) {
    size_t size = 0;
    for (size_t i = 0; i < call->expr->arg_count; i++) size += arg_str(call, i, row).length;
    char *out = arena_alloc(call->arena, size);
    column_set_str(call->out, row, (struct str){out, size});
    for (size_t i = 0; i < call->expr->arg_count; i++)
        out = bytes_put(out, arg_str(call, i, row).data, arg_str(call, i, row).length);
}

/* Copies to `out`, or with NULL only measures. Returns the length. */
static size_t join_parts(const struct call *call, uint32_t row, char *out) {
    struct str separator = arg_str(call, 0, row);
    size_t size = 0;
    bool first = true;
    for (size_t i = 1; i < call->expr->arg_count; i++) {
        bool many = arg_type(call, i)->id == TYPE_ARRAY;
        const struct column *parts = many ? arg_children(call, i) : call->args[i].column;
        struct span span = many ? arg_span(call, i, row) : (struct span){arg_slot(call, i, row), 1};
        for (uint32_t slot = span.start; slot < span.start + span.count; slot++) {
            if (!parts->valid[slot]) continue;
            size_t lead = first ? 0 : separator.length;
            if (out)
                bytes_put(bytes_put(out + size, separator.data, lead), parts->str[slot].data, parts->str[slot].length);
            size += lead + parts->str[slot].length;
            first = false;
        }
    }
    return size;
}

static void concat_ws(const struct call *call, uint32_t row) {
    if (!arg_valid(call, 0, row)) return;
    char *out = arena_alloc(call->arena, join_parts(call, row, NULL));
    column_set_str(call->out, row, (struct str){out, join_parts(call, row, out)});
}

static bool bind_concat_ws(struct binding *binding) {
    for (size_t i = 1; i < binding->expr->arg_count; i++) {
        const struct type *given = binding_type(binding, i), *wanted = type_of(TYPE_STRING);
        if (given->id == TYPE_ARRAY) wanted = type_array(binding->arena, wanted);
        if (!type_can_coerce(given, wanted))
            return binding_error(binding, "%s cannot be joined as text", type_name(binding->arena, given));
        if (!binding_cast(binding, i, wanted)) return false;
    }
    return true;
}

static void elt(const struct call *call, uint32_t row) {
    int64_t index = arg_i64(call, 0, row);
    if (index >= 1 && index < (int64_t)call->expr->arg_count)
        arg_copy(call, (size_t)index, row, call->out, row);
    else if (arg_valid(call, 0, row))
        call_fail(call, row, "INVALID_ARRAY_INDEX", NULL, "there is no choice number %s", arg_shown(call, 0, row));
}

static uint32_t has_part(const struct call *call, uint32_t *kept) {
    int side = call_variant(call);
    uint32_t count = 0;
    FOR_EACH_ROW (row, call->rows) {
        struct str text = arg_str(call, 0, row), part = arg_str(call, 1, row);
        kept[count] = row;
        if (part.length > text.length) continue;
        if (side)
            count += memcmp(side == LEFT ? text.data : str_end(text) - part.length, part.data, part.length) == 0;
        else
            count += text_find(text.data, str_end(text), part) != NULL;
    }
    return count;
}

static void locate(const struct call *call, uint32_t row) {
    if (!arg_valid(call, 2, row)) column_set_i64(call->out, row, 0);
    if (!arg_valid(call, 0, row) || !arg_valid(call, 1, row) || !arg_valid(call, 2, row)) return;
    struct str part = arg_str(call, 0, row), text = arg_str(call, 1, row);
    int64_t start = arg_i64(call, 2, row);
    const char *from = text.data + (part.length ? unit_offset(text, start - 1, false) : 0);
    const char *found = start < 1 ? NULL : text_find(from, str_end(text), part);
    column_set_i64(call->out, row, found ? unit_count(str_between(text.data, found), false) + 1 : 0);
}

static void replace(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row), old = arg_str(call, 1, row);
    struct buffer out = {.arena = call->arena};
    const char *at = text.data, *end = str_end(text);
    for (const char *found; old.length && (found = text_find(at, end, old)); at = found + old.length) {
        buffer_append_str(&out, str_between(at, found));
        buffer_append_str(&out, arg_str(call, 2, row));
    }
    if (at != text.data) buffer_append_str(&out, str_between(at, end));
    column_set_str(call->out, row, at == text.data ? text : buffer_str(&out));
}

static void translate(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row), from = arg_str(call, 1, row), to = arg_str(call, 2, row);
    struct buffer out = {.arena = call->arena};
    for (const char *at = text.data, *end = str_end(text); at < end; at = utf8_next(at, end)) {
        eval_check_stop(call->eval);
        struct str letter = str_between(at, utf8_next(at, end));
        const char *found = text_find(from.data, str_end(from), letter);
        buffer_append_str(&out,
                          found ? cut(to, unit_count(str_between(from.data, found), false) + 1, 1, false) : letter);
    }
    column_set_str(call->out, row, buffer_str(&out));
}

/* Its matches may overlap, as in Spark. */
static void substring_index(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row), mark = arg_str(call, 1, row);
    int64_t count = arg_i64(call, 2, row), left = count < 0 ? -count : count;
    struct str result = mark.length && count ? text : STR("");
    for (size_t i = 0; result.length && left && i + mark.length <= text.length; i++) {
        const char *at = count > 0 ? text.data + i : str_end(text) - mark.length - i;
        if (*at != *mark.data) continue;
        eval_check_stop(call->eval);
        if (memcmp(at, mark.data, mark.length) == 0 && --left == 0)
            result = count > 0 ? str_between(text.data, at) : str_between(at + mark.length, str_end(text));
    }
    column_set_str(call->out, row, result);
}

/* Takes the first part off `rest`, whose data is NULL after the last. */
static struct str next_part(struct str *rest, struct str mark) {
    struct str whole = *rest;
    const char *found = mark.length ? text_find(whole.data, str_end(whole), mark) : NULL;
    *rest = found ? str_between(found + mark.length, str_end(whole)) : (struct str){0};
    return found ? str_between(whole.data, found) : whole;
}

static void split_part(const struct call *call, uint32_t row) {
    struct str mark = arg_str(call, 1, row), part = {0};
    int64_t number = arg_i64(call, 2, row);
    if (number == 0) {
        call_fail(call, row, "INVALID_INDEX_OF_ZERO", "the first part is 1, and the last is -1", "part 0");
        return;
    }
    if (number < 0) {
        number++;
        for (struct str rest = arg_str(call, 0, row); rest.data; number++) next_part(&rest, mark);
    }
    for (struct str rest = arg_str(call, 0, row); rest.data && number > 0; number--) part = next_part(&rest, mark);
    column_set_str(call->out, row, number == 0 ? part : STR(""));
}

static void find_in_set(const struct call *call, uint32_t row) {
    int64_t number = 0;
    bool found = false;
    for (struct str rest = arg_str(call, 1, row); rest.data && !found; number++)
        found = str_equal(next_part(&rest, STR(",")), arg_str(call, 0, row));
    column_set_i64(call->out, row, found ? number : 0);
}

static void first_code_point(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row);
    uint32_t code = 0;
    if (text.length) utf8_decode(text.data, str_end(text), &code);
    column_set_i64(call->out, row, code);
}

static void character(const struct call *call, uint32_t row) {
    int64_t code = arg_i64(call, 0, row);
    char *out = arena_alloc(call->arena, UTF8_MAX_SIZE);
    column_set_str(call->out, row, str_between(out, code < 0 ? out : utf8_encode(out, code & 0xFF)));
}

static void levenshtein(const struct call *call, uint32_t row) {
    struct str a = arg_str(call, 0, row), b = arg_str(call, 1, row);
    size_t used = arena_used(call->arena), count = 0;
    uint32_t *letters = arena_alloc(call->arena, b.length * sizeof(*letters));
    for (const char *at = b.data; at < str_end(b);) at = utf8_decode(at, str_end(b), &letters[count++]);
    int64_t *costs = arena_alloc(call->arena, (count + 1) * sizeof(*costs));
    for (size_t i = 0; i <= count; i++) costs[i] = (int64_t)i;
    for (const char *at = a.data; at < str_end(a);) {
        eval_check_stop(call->eval);
        uint32_t letter;
        at = utf8_decode(at, str_end(a), &letter);
        int64_t diagonal = costs[0]++;
        for (size_t i = 1; i <= count; i++) {
            int64_t replaced = diagonal + (letter != letters[i - 1]);
            diagonal = costs[i];
            costs[i] = MIN(replaced, MIN(costs[i], costs[i - 1]) + 1);
        }
    }
    column_set_i64(call->out, row,
                   call->expr->arg_count > 2 && costs[count] > arg_i64(call, 2, row) ? -1 : costs[count]);
    arena_rewind(call->arena, used);
}

/* Text that does not start with a letter from A to Z stays as it is. */
static void soundex(const struct call *call, uint32_t row) {
    static const char sounds[] =
        "0123012-02245501262301-202"; /* In the codes, 0 separates two equal sounds, and - does not. */
    struct str text = arg_str(call, 0, row);
    char *code = arena_strdup(call->arena, "0000"), last = '0';
    size_t count = 0;
    for (size_t i = 0; i < text.length && count < 4; i++) {
        int letter = digit_value(text.data[i]) - 10;
        bool is_letter = letter >= 0 && letter < 26;
        if (!is_letter && i == 0) break;
        char sound = is_letter ? sounds[letter] : '0';
        if (i == 0 || (sound > '0' && sound != last)) code[count++] = i == 0 ? (char)('A' + letter) : sound;
        if (sound != '-') last = sound;
    }
    column_set_str(call->out, row, count ? (struct str){code, 4} : text);
}

static const struct function functions[] = {
    {"length len char_length character_length", "text STRING -> INT", "The number of characters.", {length}},
    {"length len char_length character_length", "bytes BINARY -> INT", "The number of bytes.", {length}},
    {"octet_length", "text STRING -> INT", "The number of bytes.", {byte_length, .variant = 1}},
    {"bit_length", "text STRING -> INT", "The number of bits.", {byte_length, .variant = 8}},
    {"substring substr",
     "text STRING, start INT, count INT = 2147483647 -> STRING",
     "From 1, or from the end when start is negative.",
     {.loop = substring}},
    {"substring substr",
     "bytes BINARY, start INT, count INT = 2147483647 -> BINARY",
     "The same by bytes.",
     {.loop = substring}},
    {"left", "text STRING, count INT -> STRING", "The first characters.", {take_end, .variant = LEFT}},
    {"left", "bytes BINARY, count INT -> BINARY", "The first bytes.", {take_end, .variant = LEFT}},
    {"right", "text STRING, count INT -> STRING", "The last characters.", {take_end, .variant = RIGHT}},
    {"overlay",
     "text STRING, part STRING, start INT, count INT = -1 -> STRING",
     "`overlay(text PLACING part FROM start [FOR count])`.",
     {overlay}},
    {"overlay", "bytes BINARY, part BINARY, start INT, count INT = -1 -> BINARY", "The same by bytes.", {overlay}},
    {"trim", "text STRING -> STRING", "Without spaces at either end.", {trim, .variant = LEFT | RIGHT}},
    {"trim",
     "characters STRING, text STRING -> STRING",
     "`trim([BOTH | LEADING | TRAILING] characters FROM text)`.",
     {trim, .variant = LEFT | RIGHT}},
    {"btrim", "text STRING, characters STRING = ' ' -> STRING", "Without these characters at either end.",
     .means = "trim(characters, text)"},
    {"ltrim", "text STRING -> STRING", "Without spaces at the start.", {trim, .variant = LEFT}},
    {"ltrim",
     "characters STRING, text STRING -> STRING",
     "Without these characters at the start.",
     {trim, .variant = LEFT}},
    {"rtrim", "text STRING -> STRING", "Without spaces at the end.", {trim, .variant = RIGHT}},
    {"rtrim",
     "characters STRING, text STRING -> STRING",
     "Without these characters at the end.",
     {trim, .variant = RIGHT}},
    {"lpad",
     "text STRING, length INT, filler STRING = ' ' -> STRING",
     "Filled at the start, or cut, to this length.",
     {pad, .variant = LEFT}},
    {"rpad",
     "text STRING, length INT, filler STRING = ' ' -> STRING",
     "Filled at the end, or cut, to this length.",
     {pad, .variant = RIGHT}},
    {"lpad", "bytes BINARY, length INT, filler BINARY = X'00' -> BINARY", "The same by bytes.", {pad, .variant = LEFT}},
    {"rpad",
     "bytes BINARY, length INT, filler BINARY = X'00' -> BINARY",
     "The same by bytes.",
     {pad, .variant = RIGHT}},
    {"repeat", "text STRING, times INT -> STRING", "The text over and over.", {repeat}},
    {"space", "count INT -> STRING", "So many spaces.", .means = "repeat(' ', count)"},
    {"reverse", "text STRING -> STRING", "The characters backwards.", {reverse}},
    {"concat", "[text STRING...] -> STRING", "`a || b`. Null when any is null.", {concat}},
    {"concat", "bytes BINARY... -> BINARY", "The same for bytes.", {concat}},
    {"concat_ws",
     "separator STRING, [part ANY...] -> STRING",
     "Joins texts and arrays of them, leaving out nulls.",
     {concat_ws, .nulls = NULL_SEEN},
     bind_concat_ws},
    {"elt",
     "number INT, choice STRING... -> STRING",
     "The choice with this number, from 1.",
     {elt, .nulls = NULL_SEEN}},
    {"startswith",
     "text STRING, part STRING -> BOOLEAN",
     "Whether the text starts with the part.",
     {.select = has_part, .variant = LEFT}},
    {"endswith",
     "text STRING, part STRING -> BOOLEAN",
     "Whether the text ends with the part.",
     {.select = has_part, .variant = RIGHT}},
    {"contains", "text STRING, part STRING -> BOOLEAN", "Whether the part is in the text.", {.select = has_part}},
    {"locate position",
     "part STRING, text STRING, start INT = 1 -> INT",
     "`position(part IN text)`: from 1, or 0 when it is absent.",
     {locate, .nulls = NULL_SEEN}},
    {"instr", "text STRING, part STRING -> INT", "As locate, with the text first.", .means = "locate(part, text)"},
    {"replace", "text STRING, old STRING, new STRING = '' -> STRING", "Replaces every occurrence.", {replace}},
    {"translate",
     "text STRING, from STRING, to STRING -> STRING",
     "Replaces characters by position; one with no counterpart is dropped.",
     {translate}},
    {"substring_index",
     "text STRING, delimiter STRING, count INT -> STRING",
     "What is before that many delimiters, or after them from the end when negative.",
     {substring_index}},
    {"split_part",
     "text STRING, delimiter STRING, number INT -> STRING",
     "One part, from 1, or from the end when negative.",
     {split_part}},
    {"find_in_set", "item STRING, list STRING -> INT", "The item's place in a list with commas, or 0.", {find_in_set}},
    {"ascii", "text STRING -> INT", "The code point of the first character.", {first_code_point}},
    {"chr char", "code BIGINT -> STRING", "The character with this code, modulo 256.", {character}},
    {"levenshtein",
     "a STRING, b STRING, [most INT] -> INT",
     "The edit distance, or -1 when it is above `most`.",
     {levenshtein}},
    {"soundex", "text STRING -> STRING", "A letter and three digits for how it sounds in English.", {soundex}},
    {0},
};

const struct function_family string_functions = {"Text", functions};
