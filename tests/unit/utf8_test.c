#include "core/text/utf8.h"
#include "tests/unit/value_rig.h"

#include <utf8proc.h>

START_TEST(round_trips_every_character) {
    for (uint32_t code_point = 0; code_point <= 0x110000; code_point++) {
        char bytes[UTF8_MAX_SIZE], *end = utf8_encode(bytes, code_point);
        uint32_t back, want = utf8proc_codepoint_valid((int32_t)code_point) ? code_point : UTF8_REPLACEMENT;
        REQUIRE(utf8_decode(bytes, end, &back) == end && back == want, "U+%X", code_point);
        REQUIRE(utf8_next(bytes, end) == end && utf8_previous(bytes, end) == bytes, "U+%X", code_point);
    }
}
END_TEST

START_TEST(agrees_with_utf8proc) {
    static const char *const pieces[] = {"a",        "0123456789abcde",
                                         "1234567",  "é",
                                         "€",        "😀",
                                         "\xc0",     "\xc2",
                                         "\xe0",     "\xed",
                                         "\xf0",     "\xf4",
                                         "\xf5",     "\x80",
                                         "\x8f\x80", "\x90\x80\x80",
                                         "\x9f\xbf", "\xa0\x80",
                                         "\xbf"};
    for (int i = 0; i < 30000; i++) {
        char bytes[128], *end = bytes;
        for (int count = i % 8; count; count--)
            end = stpcpy(end, pieces[seeded_bits() % (count > 2 ? 6 : COUNT_OF(pieces))]);
        struct str text = bare_bytes((struct str){bytes, (size_t)(end - bytes)});
        size_t valid = 0, characters = 0;
        for (int32_t code_point; valid < text.length; characters++) {
            REQUIRE(utf8_offset(text, characters) == valid, "offset in round %d", i);
            ssize_t size =
                utf8proc_iterate((const uint8_t *)bytes + valid, (ssize_t)(text.length - valid), &code_point);
            if (size < 0) break;
            valid += (size_t)size;
        }
        REQUIRE(utf8_valid_length(text) == valid, "validity in round %d", i);
        REQUIRE(utf8_is_ascii(text) == (characters == text.length), "ASCII in round %d", i);
        REQUIRE(valid < text.length ? utf8_length(text) > characters : utf8_length(text) == characters,
                "length in round %d", i);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, round_trips_every_character);
    tcase_add_test(tests, agrees_with_utf8proc);
}
