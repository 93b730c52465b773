/* Where the records of a JSON file end. Files are written with ' for ", to be easier on the eye. */
#include "tests/unit/format_rig.h"

#define JSON "format: json\nschema: n INT\n"

static struct str with_quotes(const char *text) {
    char *copy = arena_strdup(arena, text);
    for (char *at = copy; (at = strchr(at, '\''));) *at = '"';
    return str_of(copy);
}

/* "2 5 " for rejects on those lines. */
static const char *lines_of(const char *rejects) {
    struct buffer lines = {.arena = arena};
    for (const char *at = rejects; *at; at = strchr(at, '\n') + 1)
        buffer_printf(&lines, "%.*s ", (int)strcspn(at, "!"), at);
    return buffer_text(&lines);
}

/* No row may have n = 0: that marks inner objects. */
static const struct {
    const char *file, *rows, *rejected;
} files[] = {
    {"{\n  'n': 1\n}\n\n{\r\n  'n': 2\r\n}\r\n{\r'n':\r3}", "1 [1]\n5 [2]\n8 [3]\n", ""},
    {"{'n':1}{'n':2} {'n':3}\n{'n':4}\n{'n':5}{\n'n':6}", "1 [1]\n1 [2]\n1 [3]\n2 [4]\n3 [5]\n3 [6]\n", ""},
    {"{'n':1}{'n':'x'}\n{'n':'y'}\n{'n':2}\xef\xbb\xbf{'n':3}\n\x1e{'n':4}", "1 [1]\n3 [2]\n3 [3]\n4 [4]\n", "1 2 "},
    {"[{'n':1},{'n':2,'s':'],\\'}{\\\\'}]", "1 [1]\n1 [2]\n", ""},
    {"[\n  {\n    'n': 1\n  },\n  {'n': 2},\n]\n[]\n[{'n':3}]\n{'n':4}", "2 [1]\n5 [2]\n8 [3]\n9 [4]\n", ""},
    {"[{'n':1}, 7, null,[{'n':0}],\n{'n':2}]", "1 [1]\n2 [2]\n", "1 1 1 "},
    {"{'n':1}\n{'n':2,'x':[\n{'n':0}\n]}\n{'n':3,'x':{}\n,'y':\n{'n':0}\n}", "1 [1]\n2 [2]\n5 [3]\n", ""},
    /* A truncated line costs that line, wherever it was cut. */
    {"{\n{'n':1}\n{'n\n{'n':2}\n{'n':\n{'n':3}\n{'n':4}\n{'x':[\n{'n':5}\n{'x':{}\n{'x':[1,\n{'n':6}\n",
     "2 [1]\n4 [2]\n6 [3]\n7 [4]\n9 [5]\n12 [6]\n", "1 3 5 8 10 11 "},
    {"{'n':\n{'x':\n{'n':1}\n{'n': 2\nnot json\n{'s':'a\\\n{'n':2}", "3 [1]\n7 [2]\n", "1 2 4 5 6 "},
    {"[INFO] up\n{'n':1}\n[1, 2]\n{'n':0} x\n// note {\n{'n':2}\n[\n", "2 [1]\n6 [2]\n", "1 3 4 5 7 "},
    /* A broken document takes its inner lines with it. */
    {"{\n  'x': [\n    {'n':0}\n", "", "1 "},
    {"{\n  'x': [\n    {'n':0}\n{\n  'x':\n{\n  'n': 1\n}\n{'n':2}", "6 [1]\n9 [2]\n", "1 4 "},
    {"{\n'x': [\n{\n'n': 0\n},\n{'n':0}\n", "", "1 "},
    {"{'x':[\n{'n':0},\n{'n':0}\n", "", "1 "},
    {"{\n  'a': oops,\n  'x': [\n    {'n':0}\n  ]\n}\n{'n':1}", "7 [1]\n", "1 "},
    {"  'x': [\n    {'n':0}\n  ]\n}\n{'n':1}", "5 [1]\n", "1 4 "},
    {"[\n  {\n    'x': {'n':0,\n  },\n  {\n    'n': 1\n  }\n]", "5 [1]\n", "2 "},
    /* A truncated array is reported once. */
    {"\n[{'n':1},\n{'n':2},\n", "2 [1]\n3 [2]\n", "2 "},
    {"[{'n':1},{'n\n{'n':2}\n[{'n':3}\n[{'n':4}]", "1 [1]\n2 [2]\n3 [3]\n4 [4]\n", "1 3 "},
};

START_TEST(frames_files_however_cut) {
    const struct decoder *decoder = decoder_of(JSON, FRAMING_STREAM);
    struct str file = with_quotes(files[_i].file);
    for (size_t size = file.length + 1; size; size--) {
        struct transcript got = read_in_ranges(decoder, file, size, RANGE_LAST);
        ck_assert_str_eq(got.rows, files[_i].rows);
        ck_assert_str_eq(lines_of(got.rejects), files[_i].rejected);
    }
}
END_TEST

START_TEST(says_that_an_array_is_open) {
    ck_assert_str_eq(read_whole(decoder_of(JSON, FRAMING_STREAM), STR("[{},")).rejects,
                     "1! the array that opens on this line is never closed, so the file may have been cut short; its "
                     "whole elements were read\n");
}
END_TEST

START_TEST(any_cut_of_a_line_costs_that_line) {
    const struct decoder *decoder = decoder_of(JSON, FRAMING_STREAM);
    struct str line = with_quotes("{'n': 0, 'x': [{'n': 0}, [], {'s': 'a\\'}'}], 'y': {'n': 0}}");
    for (int length = 1; length < (int)line.length; length++) {
        const char *file = arena_printf(arena, "%.*s\n{\"n\":1}\n%.*s\n{\"n\":2}\n{\"n\":3}\n%.*s", length, line.data,
                                        length, line.data, length, line.data);
        struct transcript got = read_whole(decoder, str_of(file));
        ck_assert_str_eq(got.rows, "2 [1]\n4 [2]\n5 [3]\n");
        ck_assert_str_eq(lines_of(got.rejects), "1 3 6 ");
    }
}
END_TEST

START_TEST(no_cut_of_a_document_gives_an_inner_row) {
    const struct decoder *decoder = decoder_of(JSON, FRAMING_STREAM);
    struct str document = with_quotes("{\n 'x': [\n  {'n': 0},\n  {\n   'n': 0\n  }\n ],\n 'y':\n  {'n': 0}\n}");
    for (int length = 1; length < (int)document.length; length++) {
        const char *file = arena_printf(arena, "%.*s\n{\n \"n\": 1\n}\n", length, document.data);
        struct transcript got = read_whole(decoder, str_of(file));
        ck_assert_str_eq(got.rows + strcspn(got.rows, " "), " [1]\n");
        ck_assert_str_eq(lines_of(got.rejects), "1 ");
    }
}
END_TEST

START_TEST(passes_over_a_document_that_is_too_long) {
    struct buffer file = {.arena = arena};
    buffer_append_text(&file, "[{\"x\": [\r\n");
    for (int i = 0; i < 2000; i++) buffer_append_text(&file, "{\"n\":0},\r\n");
    buffer_append_text(&file, "{\"n\":0}\r\n]}, {\"n\":1}]");
    const struct decoder *decoder = decoder_of(JSON "max_record_size: 100", FRAMING_STREAM);
    for (size_t size = 1; size < 100000; size *= 7) {
        struct transcript got = read_in_ranges(decoder, buffer_str(&file), size, RANGE_LAST);
        ck_assert_str_eq(got.rows, "2003 [1]\n");
        ck_assert_str_eq(got.rejects,
                         "1! the record is longer than max_record_size (100 bytes); raise that if it is meant to be\n");
    }
}
END_TEST

START_TEST(cuts_change_nothing_in_any_jumble) {
    static const char *const parts[] = {"{'n':1}\n", "{'n':2}\r\n", "{'n':3}", "{'x':", "{", "}",  "[", "]",
                                        ",",         "\n",          "\r",      " ",     "'", "\\", "7"};
    const struct decoder *decoder = decoder_of(JSON "max_record_size: 40", FRAMING_STREAM);
    for (uint64_t seed = 0; seed < 1000; seed++) {
        uint64_t random = seed;
        struct buffer text = {.arena = arena};
        for (int i = 0; i < 40; i++) buffer_append_text(&text, RANDOM_OF(&random, parts));
        struct str file = with_quotes(buffer_text(&text));
        struct transcript want = read_whole(decoder, file);
        struct transcript got = read_in_ranges(decoder, file, 1 + random_below(&random, 60), RANGE_LAST);
        ck_assert_msg(!strcmp(got.rows, want.rows) && !strcmp(got.rejects, want.rejects) &&
                          !strcmp(got.kept, want.kept),
                      "seed %d", (int)seed);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, frames_files_however_cut, files);
    tcase_add_test(tests, says_that_an_array_is_open);
    tcase_add_test(tests, any_cut_of_a_line_costs_that_line);
    tcase_add_test(tests, no_cut_of_a_document_gives_an_inner_row);
    tcase_add_test(tests, passes_over_a_document_that_is_too_long);
    tcase_add_test(tests, cuts_change_nothing_in_any_jumble);
}
