/* Upper, lower and title case by Unicode's full mappings, which may change the number of characters; and mask(). */
#include "engine/expr/functions/text.h"

#include <strings.h>
#include <utf8proc.h>

enum letter_case { UPPER, LOWER, TITLE };
enum {
    CAPITAL_DOTTED_I = 0x130,
    DOT_ABOVE = 0x307,
    CAPITAL_SIGMA = 0x3A3,
    FINAL_SIGMA = 0x3C2,
    CAPITAL_SHARP_S = 0x1E9E
};

static bool is_cased(int32_t code) {
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_LU || category == UTF8PROC_CATEGORY_LL || category == UTF8PROC_CATEGORY_LT ||
           utf8proc_toupper(code) != utf8proc_tolower(code) || code == 0xAA || code == 0xBA;
}

static bool is_case_ignorable(int32_t code) {
    static const int32_t inside_words[] = {'\'',   '.',    ':',    0xB7,   0x387,  0x55F,  0x5F4,  0x2018, 0x2019,
                                           0x2024, 0x2027, 0xFE13, 0xFE52, 0xFE55, 0xFF07, 0xFF0E, 0xFF1A};
    for (size_t i = 0; i < COUNT_OF(inside_words); i++)
        if (code == inside_words[i]) return true;
    utf8proc_category_t category = utf8proc_category(code);
    return category == UTF8PROC_CATEGORY_MN || category == UTF8PROC_CATEGORY_ME || category == UTF8PROC_CATEGORY_CF ||
           category == UTF8PROC_CATEGORY_LM || category == UTF8PROC_CATEGORY_SK;
}

static bool cased_follows(const char *at, const char *end) {
    while (at < end) {
        uint32_t code;
        at = utf8_decode(at, end, &code);
        if (!is_case_ignorable((int32_t)code)) return is_cased((int32_t)code);
    }
    return false;
}

/* The letters that become several, such as ß and ﬁ, are those that case folding expands. */
static void append_capital(struct buffer *out, int32_t code, enum letter_case wanted) {
    int32_t parts[4];
    ssize_t count = utf8proc_decompose_char(code, parts, COUNT_OF(parts), UTF8PROC_CASEFOLD, NULL);
    bool has_title = wanted == TITLE && utf8proc_category(utf8proc_totitle(code)) == UTF8PROC_CATEGORY_LT;
    if (count < 2 || count > (ssize_t)COUNT_OF(parts) || code == CAPITAL_DOTTED_I || code == CAPITAL_SHARP_S ||
        has_title) {
        buffer_append_code_point(out, (uint32_t)(wanted == UPPER ? utf8proc_toupper(code) : utf8proc_totitle(code)));
        return;
    }
    for (ssize_t i = 0; i < count; i++)
        buffer_append_code_point(
            out, (uint32_t)(wanted == UPPER || i == !is_cased(parts[0]) ? utf8proc_toupper(parts[i]) : parts[i]));
}

static struct str convert_unicode(struct arena *arena, struct str text, enum letter_case wanted) {
    struct buffer out = {.arena = arena};
    bool after_cased = false, word_starts = true;
    for (const char *at = text.data, *end = str_end(text); at < end;) {
        uint32_t read;
        at = utf8_decode(at, end, &read);
        int32_t code = (int32_t)read;
        if (wanted == UPPER || (wanted == TITLE && word_starts)) {
            append_capital(&out, code, wanted);
        } else if (code == CAPITAL_SIGMA && after_cased && !cased_follows(at, end)) {
            buffer_append_code_point(&out, FINAL_SIGMA);
        } else {
            buffer_append_code_point(&out, (uint32_t)utf8proc_tolower(code));
            if (code == CAPITAL_DOTTED_I) buffer_append_code_point(&out, DOT_ABOVE);
        }
        word_starts = code == ' ';
        if (wanted != UPPER && !is_case_ignorable(code)) after_cased = is_cased(code);
    }
    return buffer_str(&out);
}

struct str text_in_upper_case(struct arena *arena, struct str text) {
    return convert_unicode(arena, text, UPPER);
}

#define EACH_BYTE UINT64_C(0x0101010101010101)

/* Flips the case of the 26 letters from `first` on, in `size` bytes at once. Returns the bytes as they were. */
static inline uint64_t flip_word(char *out, const char *in, size_t size, uint64_t first) {
    uint64_t word = 0;
    memcpy(&word, in, size);
    uint64_t letters = (word + EACH_BYTE * (0x80 - first)) & ~(word + EACH_BYTE * (0x80 - first - 26));
    uint64_t flipped = word ^ (letters & EACH_BYTE * 0x80) >> 2;
    memcpy(out, &flipped, size);
    return word;
}

/* False when the text is not ASCII. The last word overlaps the one before it, so nothing outside is read. */
static inline bool flip_ascii(char *out, struct str text, uint64_t first) {
    uint64_t seen = 0;
    if (text.length >= 8) {
        for (size_t i = 0; i + 8 < text.length; i += 8) seen |= flip_word(out + i, text.data + i, 8, first);
        seen |= flip_word(out + text.length - 8, str_end(text) - 8, 8, first);
    } else if (text.length >= 4) {
        seen = flip_word(out, text.data, 4, first) | flip_word(out + text.length - 4, str_end(text) - 4, 4, first);
    } else {
        for (size_t i = 0; i < text.length; i++) seen |= flip_word(out + i, text.data + i, 1, first);
    }
    return !(seen & EACH_BYTE * 0x80);
}

static void convert(const struct call *call) {
    enum letter_case wanted = call_variant(call);
    size_t total = 0;
    FOR_EACH_ROW (row, call->rows) total += arg_str(call, 0, row).length;
    char *out = arena_alloc(call->arena, total);
    FOR_EACH_ROW (row, call->rows) {
        struct str text = arg_str(call, 0, row), result = {out, text.length};
        if (UNLIKELY(!flip_ascii(out, text, wanted == UPPER ? 'a' : 'A')))
            result = convert_unicode(call->arena, text, wanted);
        column_set_str(call->out, row, result);
        out += text.length;
    }
}

/* Spark drops the inner of two conversions, so lower(upper('ß')) stays 'ß'. */
static bool bind_conversion(struct binding *binding) {
    const struct expr **text = &binding->expr->args[0];
    if ((*text)->kind == EXPR_CALL && (*text)->kernel->loop == convert) *text = (*text)->args[0];
    return true;
}

static void initcap(const struct call *call, uint32_t row) {
    column_set_str(call->out, row, convert_unicode(call->arena, arg_str(call, 0, row), TITLE));
}

/* Replaces a character by the argument for its class, unless that is null. */
static void mask(const struct call *call, uint32_t row) {
    if (!arg_valid(call, 0, row)) return;
    struct str text = arg_str(call, 0, row);
    struct buffer out = {.arena = call->arena};
    for (const char *at = text.data, *next; at < str_end(text); at = next) {
        uint32_t code;
        next = utf8_decode(at, str_end(text), &code);
        utf8proc_category_t category = code > 0xFFFF ? UTF8PROC_CATEGORY_CN : utf8proc_category((int32_t)code);
        size_t arg = category == UTF8PROC_CATEGORY_LU   ? 1
                     : category == UTF8PROC_CATEGORY_LL ? 2
                     : category == UTF8PROC_CATEGORY_ND ? 3
                                                        : 4;
        bool replaced = arg_valid(call, arg, row);
        buffer_append_str(&out, replaced ? arg_str(call, arg, row) : str_between(at, next));
        if (replaced && code > 0xFFFF)
            buffer_append_str(&out, arg_str(call, arg, row)); /* Java counts it as two characters. */
    }
    column_set_str(call->out, row, buffer_str(&out));
}

static bool bind_mask(struct binding *binding) {
    for (size_t i = 1; i < binding->expr->arg_count; i++) {
        const struct expr *arg = binding->expr->args[i];
        if (!expr_is_null(arg) && !(expr_is_constant(arg) && utf8_length(arg->value->str[0]) == 1))
            return binding_error(binding, "each replacement must be one constant character, or NULL,");
    }
    return true;
}

static const struct function functions[] = {
    {"upper ucase", "text STRING -> STRING", "In upper case.", {.loop = convert, .variant = UPPER}, bind_conversion},
    {"lower lcase", "text STRING -> STRING", "In lower case.", {.loop = convert, .variant = LOWER}, bind_conversion},
    {"initcap", "text STRING -> STRING", "In lower case, with a capital at the start and after each space.", {initcap}},
    {"mask",
     "text STRING, upper STRING = 'X', lower STRING = 'x', digit STRING = 'n', other STRING = NULL -> STRING",
     "Replaces each character by its class; NULL keeps a class.",
     {mask, .nulls = NULL_SEEN},
     bind_mask},
    {0},
};

const struct function_family letter_case_functions = {"Letter case", functions};
