/* Bytes as text and back: base64, hexadecimal, other bases, and character sets. */
#include "engine/expr/functions/text.h"

#include "core/text/base64.h"
#include "core/text/byte_order_mark.h"
#include "core/text/hex.h"
#include "core/text/number_text.h"

#include <errno.h>
#include <iconv.h>

static const char capital_digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZ";

int digit_value(char digit) {
    int lower = digit | 0x20;
    return is_digit(digit) ? digit - '0' : lower >= 'a' && lower <= 'z' ? lower - 'a' + 10 : 36;
}

/* In lines of 76 characters, as Spark writes it. */
static void to_base64(const struct call *call, uint32_t row) {
    enum { LINE_BYTES = 57 };
    struct str bytes = arg_str(call, 0, row);
    char *start = arena_alloc(call->arena, base64_encoded_size(bytes.length) + bytes.length / LINE_BYTES * 2),
         *out = start;
    for (size_t done = 0; done < bytes.length; done += LINE_BYTES)
        out = base64_encode(bytes_put(out, "\r\n", done ? 2 : 0),
                            (struct str){bytes.data + done, MIN(LINE_BYTES, bytes.length - done)});
    column_set_str(call->out, row, str_between(start, out));
}

enum { FORGIVING, STRICT };

static void fail_conversion(const struct call *call, uint32_t row, const char *format) {
    call_fail(call, row, "CONVERSION_INVALID_INPUT", "try_to_binary gives null instead", "%s is not %s",
              arg_shown(call, 0, row), format);
}

static void from_base64(const struct call *call, uint32_t row) {
    struct str text = arg_str(call, 0, row);
    char *out = arena_alloc(call->arena, base64_decoded_max_size(text.length));
    const char *end = (call_variant(call) == STRICT ? base64_decode : base64_decode_lenient)(out, text);
    if (end)
        column_set_str(call->out, row, str_between(out, end));
    else
        fail_conversion(call, row, "base64");
}

static void to_hex(const struct call *call, uint32_t row) {
    column_set_str(call->out, row, hex_text(call->arena, arg_str(call, 0, row), HEX_UPPER));
}

static void from_hex(const struct call *call, uint32_t row) {
    struct str bytes = hex_decode(call->arena, arg_str(call, 0, row));
    if (bytes.data)
        column_set_str(call->out, row, bytes);
    else if (call_variant(call) == STRICT)
        fail_conversion(call, row, "hexadecimal");
}

static bool bind_to_binary(struct binding *binding) {
    static const struct kernel hex = {from_hex, .variant = STRICT}, base64 = {from_base64, .variant = STRICT};
    const char *format = binding_constant_text(binding, 1, "the format");
    if (!format) return false;
    struct str word = str_of(format);
    binding->expr->kernel = str_is_word(word, "hex") ? &hex : &base64;
    if (str_is_word(word, "hex") || str_is_word(word, "base64")) return true;
    if (str_is_word(word, "utf-8") || str_is_word(word, "utf8"))
        return binding_replace(binding, BIND_FUNCTION(binding, "binary", binding->expr->args[0]));
    if (ast_is_call(binding->ast, "try_to_binary"))
        return binding_replace(binding, literal_null(binding->arena, type_of(TYPE_BINARY)));
    return binding_error(binding, "unknown format '%s'; use 'hex', 'base64' or 'utf-8'", format);
}

static struct str digits_in_base(struct arena *arena, uint64_t value, uint64_t base, bool minus) {
    char text[65], *end = text + sizeof text, *at = end;
    do *--at = capital_digits[value % base];
    while (value /= base);
    if (minus) *--at = '-';
    return (struct str){arena_copy(arena, at, (size_t)(end - at)), (size_t)(end - at)};
}

/* The variant is the base. */
static void to_base(const struct call *call, uint32_t row) {
    column_set_str(call->out, row,
                   digits_in_base(call->arena, (uint64_t)arg_i64(call, 0, row), (uint64_t)call_variant(call), false));
}

/* Numbers are unsigned 64 bits, unless the new base is negative. Reading stops at what is no digit. */
static void convert_base(const struct call *call, uint32_t row) {
    struct str text = str_trim_blanks(arg_str(call, 0, row));
    int64_t from = arg_i64(call, 1, row), to = arg_i64(call, 2, row), size = to < 0 ? -to : to;
    if (!text.length || from < 2 || from > 36 || size < 2 || size > 36) return;
    bool negative = *text.data == '-';
    uint64_t value = 0;
    for (size_t i = negative; i < text.length && digit_value(text.data[i]) < from; i++) {
        if (!__builtin_mul_overflow(value, from, &value) &&
            !__builtin_add_overflow(value, digit_value(text.data[i]), &value))
            continue;
        call_fail(call, row, "ARITHMETIC_OVERFLOW", NULL, "%s does not fit 64 bits", arg_shown(call, 0, row));
        return;
    }
    bool high = value > INT64_MAX;
    if (to > 0 && negative) value = high ? UINT64_MAX : -value;
    if (to < 0 && high) value = -value;
    column_set_str(call->out, row, digits_in_base(call->arena, value, (uint64_t)size, to < 0 && (negative || high)));
}

/* Java writes UTF-16 big-endian after a byte-order mark, and reads UTF-16 and UTF-32 as big-endian without one. */
static const struct charset {
    const char *name;
    const char *unmarked;     /* iconv's name for text without a mark. NULL when no mark is looked for. */
    const char *written_mark; /* Or NULL. */
} charsets[] = {
    {"UTF-8"},
    {"US-ASCII"},
    {"ISO-8859-1"},
    {"UTF-16BE"},
    {"UTF-16LE"},
    {"UTF-16", "UTF-16BE", "\xFE\xFF"},
    {"UTF-32", "UTF-32BE"},
};

/* Returns 0, EILSEQ for text that does not convert, or the errno of a converter that cannot be opened. */
static int append_converted(struct buffer *out, struct str bytes, const char *from, const char *to) {
    if (strcmp(from, to) == 0) {
        buffer_append_str(out, bytes);
        return utf8_is_valid(bytes) ? 0 : EILSEQ;
    }
    size_t room = 4 * bytes.length;
    char *in = (char *)bytes.data, *end = buffer_reserve(out, room); /* First, since it may end the kernel. */
    iconv_t converter = iconv_open(to, from);
    if ((intptr_t)converter == -1) return errno;
    bool converted = iconv(converter, &in, &bytes.length, &end, &room) == 0;
    iconv_close(converter);
    out->length = (size_t)(end - out->data);
    return converted ? 0 : EILSEQ;
}

static void recode(const struct call *call, uint32_t row) {
    const struct charset *charset = call->expr->prepared;
    bool encodes = call->expr->type->id == TYPE_BINARY;
    struct str bytes = arg_str(call, 0, row);
    struct buffer out = {.arena = call->arena};
    if (encodes && charset->written_mark && bytes.length) buffer_append_text(&out, charset->written_mark);
    const char *other = !encodes && charset->unmarked ? byte_order_mark_take(&bytes, charset->name) : NULL;
    if (!other) other = charset->unmarked ? charset->unmarked : charset->name;
    int failure = append_converted(&out, bytes, encodes ? "UTF-8" : other, encodes ? other : "UTF-8");
    if (!failure)
        column_set_str(call->out, row, buffer_str(&out));
    else if (failure == EILSEQ)
        call_fail(call, row, "MALFORMED_CHARACTER_CODING", NULL, "%s cannot be %s as %s", arg_shown(call, 0, row),
                  encodes ? "written" : "read", charset->name);
    else
        call_fail(call, row, "UNSUPPORTED_FEATURE", "the row is good, so replay it once that is put right",
                  "this system's iconv cannot open %s: %s", other, strerror(failure));
}

static bool bind_charset(struct binding *binding) {
    const char *name = binding_constant_text(binding, 1, "the character set");
    for (size_t i = 0; name && i < COUNT_OF(charsets); i++)
        if (str_is_word(str_of(name), charsets[i].name)) binding->expr->prepared = &charsets[i];
    return name &&
           (binding->expr->prepared ||
            binding_error(
                binding,
                "unknown character set '%s'; use UTF-8, US-ASCII, ISO-8859-1, UTF-16, UTF-16BE, UTF-16LE or UTF-32",
                name));
}

/* The decode of three or more arguments is another function: a CASE in which null matches null. */
static bool bind_lookup(struct binding *binding) {
    const struct expr **args = binding->expr->args;
    size_t count = binding->expr->arg_count;
    for (size_t i = 1; i + 1 < count; i += 2)
        if (!(args[i] = BIND_FUNCTION(binding, "<=>", args[0], args[i]))) return false;
    return binding_replace(binding, bind_function(binding, "case", args + 1, count - 1));
}

static void is_valid_utf8(const struct call *call, uint32_t row) {
    column_set_i64(call->out, row, utf8_is_valid(arg_str(call, 0, row)));
}

static const struct function functions[] = {
    {"base64", "bytes BINARY -> STRING", "In lines of 76 characters.", {to_base64}},
    {"unbase64", "text STRING -> BINARY", "Skips characters that are not base64.", {from_base64, .variant = FORGIVING}},
    {"hex", "bytes BINARY -> STRING", "Two digits for each byte.", {to_hex}},
    {"hex", "n BIGINT -> STRING", "The number in base 16.", {to_base, .variant = 16}},
    {"unhex", "text STRING -> BINARY", "Null when the text is not hexadecimal.", {from_hex, .variant = FORGIVING}},
    {"bin", "n BIGINT -> STRING", "The number in base 2.", {to_base, .variant = 2}},
    {"conv",
     "digits STRING, from INT, to INT -> STRING",
     "From one base to another, each from 2 to 36.",
     {convert_base}},
    {"to_binary",
     "text STRING, format STRING = 'hex' -> BINARY",
     "From 'hex', 'base64' or 'utf-8'.",
     {0},
     bind_to_binary},
    {"try_to_binary",
     "text STRING, format STRING = 'hex' -> BINARY",
     "Null for text that does not fit the format.",
     {0},
     bind_to_binary,
     true},
    {"encode", "text STRING, charset STRING -> BINARY", "Text as bytes.", {recode}, bind_charset},
    {"decode", "bytes BINARY, charset STRING -> STRING", "Bytes as text.", {recode}, bind_charset},
    {"decode",
     "x ANY, search ANY, result ANY... -> a result",
     "The result after the first search that equals x; an odd last one is the default.",
     {0},
     bind_lookup},
    {"is_valid_utf8", "text STRING -> BOOLEAN", "Whether the bytes are UTF-8.", {is_valid_utf8}},
    {0},
};

const struct function_family encoding_functions = {"Encodings", functions};
