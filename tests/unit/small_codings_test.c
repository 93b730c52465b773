/* Percent coding, hexadecimal, byte-order marks and varints. */
#include "core/base/varint.h"
#include "core/text/byte_order_mark.h"
#include "core/text/hex.h"
#include "core/text/percent.h"
#include "tests/unit/unit.h"

#include <ctype.h>

START_TEST(percent_encodes) {
    AUTO_BUFFER struct buffer ascii = {0}, utf8 = {0};
    struct str text = STR("azAZ09@[`{/:~ %\0é\xc3");
    percent_encode(&ascii, text, PERCENT_UNRESERVED "/");
    percent_encode_keeping_utf8(&utf8, text, " ");
    ck_assert_str_eq(buffer_text(&ascii), "azAZ09%40%5B%60%7B/%3A~%20%25%00%C3%A9%C3");
    ck_assert_str_eq(buffer_text(&utf8), "azAZ09%40%5B%60%7B%2F%3A%7E %25%00é%C3");
}
END_TEST

static const struct {
    const char *text;
    struct str want;
    enum percent_dialect dialect;
    bool is_valid;
} decodings[] = {
    {"", {"", 0}, PERCENT_BYTES, true},
    {"a+%c3%A9%2541", {"a+é%41", 7}, PERCENT_BYTES, true},
    {"a+%2B%00", {"a +\0", 4}, PERCENT_FORM, true},
    {"+%20%00", {"+ %00", 5}, PERCENT_PATH, false},
    {"%g0%%41%4", {"%g0%A%4", 7}, PERCENT_BYTES, false},
};

START_TEST(percent_decodes) {
    AUTO_BUFFER struct buffer out = {0};
    ck_assert(percent_decode(&out, str_of(decodings[_i].text), decodings[_i].dialect) == decodings[_i].is_valid);
    ck_assert(str_equal(buffer_str(&out), decodings[_i].want));
}
END_TEST

START_TEST(hex_goes_both_ways) {
    AUTO_ARENA struct arena *arena = arena_new();
    for (int byte = 0; byte < 256; byte++) ck_assert((hex_digit_value((char)byte) >= 0) == (isxdigit(byte) != 0));
    ck_assert_str_eq(hex_text(arena, STR("\0\x9f\xfa"), HEX_LOWER).data, "009ffa");
    ck_assert_str_eq(hex_text(arena, STR("\xab"), HEX_UPPER).data, "AB");
    ck_assert(str_equal(hex_decode(arena, STR("009fFA")), STR("\0\x9f\xfa")));
    ck_assert(str_equal(hex_decode(arena, STR("abc")), STR("\x0a\xbc")));
    ck_assert_ptr_nonnull(hex_decode(arena, STR("")).data);
    ck_assert_ptr_null(hex_decode(arena, STR("0g")).data);
    ck_assert_int_eq(hex_number("D83dx", 4), 0xd83d);
    ck_assert_int_eq(hex_number("1", 4), -1);
    char uuid[UUID_TEXT_LENGTH + 1] = {0};
    ck_assert_ptr_eq(hex_encode_uuid(uuid, "0123456789:;<=>?"), uuid + UUID_TEXT_LENGTH);
    ck_assert_str_eq(uuid, "30313233-3435-3637-3839-3a3b3c3d3e3f");
}
END_TEST

static const struct {
    struct str text;
    const char *family, *encoding;
    size_t left;
} marks[] = {
    {{"\xef\xbb\xbfx", 4}, "UTF", "UTF-8", 1},      {{"\xef\xbb", 2}, "UTF", NULL, 2},
    {{"\xff\xfe\0\0", 4}, "UTF", "UTF-32LE", 0},    {{"\xff\xfe\0\0", 4}, "UTF-16", "UTF-16LE", 2},
    {{"\0\0\xfe\xff", 4}, "UTF-32", "UTF-32BE", 0}, {{"\xfe\xff\0x", 4}, "UTF", "UTF-16BE", 2},
    {{"\xfe\xff\0x", 4}, "UTF-32", NULL, 4},        {{NULL, 0}, "UTF", NULL, 0},
};

START_TEST(takes_a_byte_order_mark) {
    struct str text = marks[_i].text;
    ck_assert_uint_eq(without_byte_order_mark(text).length, _i == 0 ? 1 : text.length);
    ck_assert_pstr_eq(byte_order_mark_take(&text, marks[_i].family), marks[_i].encoding);
    ck_assert_uint_eq(text.length, marks[_i].left);
}
END_TEST

static const struct {
    int64_t value;
    const char *bytes;
} varints[] = {{-1, "\x01"},
               {1, "\x02"},
               {-64, "\x7f"},
               {64, "\x80\x01"},
               {INT64_MAX, "\xfe\xff\xff\xff\xff\xff\xff\xff\xff\x01"},
               {INT64_MIN, "\xff\xff\xff\xff\xff\xff\xff\xff\xff\x01"}};

START_TEST(varints_go_both_ways) {
    AUTO_BUFFER struct buffer out = {0};
    varint_append(&out, zigzag_encode(varints[_i].value));
    ck_assert_str_eq(buffer_text(&out), varints[_i].bytes);
    uint64_t trusted, checked;
    const char *end = out.data + out.length;
    ck_assert_ptr_null(varint_read(out.data, end - 1, &checked));
    ck_assert(varint_get(out.data, &trusted) == end && varint_read(out.data, end, &checked) == end);
    ck_assert(trusted == checked && varint_size(checked) == out.length);
    ck_assert_int_eq(zigzag_decode(checked), varints[_i].value);
}
END_TEST

START_TEST(refuses_a_varint_past_64_bits) {
    struct str bytes = STR("\x05\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02");
    uint64_t value;
    ck_assert(varint_take(&bytes, &value) && value == 5);
    ck_assert(!varint_take(&bytes, &value) && bytes.length == 10);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, percent_encodes);
    ADD_TABLE_TEST(tests, percent_decodes, decodings);
    tcase_add_test(tests, hex_goes_both_ways);
    ADD_TABLE_TEST(tests, takes_a_byte_order_mark, marks);
    ADD_TABLE_TEST(tests, varints_go_both_ways, varints);
    tcase_add_test(tests, refuses_a_varint_past_64_bits);
}
