#include "connectors/console/table_text.h"
#include "tests/unit/unit.h"

static const struct {
    const char *text;
    size_t max_width;
    const char *want;
} cells[] = {
    {"", 5, "l\n"},
    {"abcde", 5, "labcde\n"},
    {"abcdef", 5, "labcd…\n"},
    {"ab", 1, "l…\n"},
    {"日本語", 6, "l日本語\n"},
    {"日本語", 4, "l日…\n"},
    {"e\xcc\x81", 1, "le\xcc\x81\n"},
    {"a\tb\r\n", 80, "la\\tb\\r\\n\n"},
    {"\x1b[2J\x7f", 80, "l\\u001b[2J\\u007f\n"},
    {"\xc2\x9b\xe2\x80\xa8", 80, "l\\u009b\\u2028\n"},
    {"\xff\xe6\x97", 80, "l\\xff\\xe6\\x97\n"},
};

START_TEST(makes_a_cell_printable) {
    AUTO_BUFFER struct buffer line = {0};
    cell_append(&line, str_of(cells[_i].text), false, cells[_i].max_width, true);
    ck_assert_str_eq(buffer_text(&line), cells[_i].want);
}
END_TEST

START_TEST(aligns_by_width_on_the_screen) {
    const struct str lines = STR("l日本\tr1\nle\xcc\x81\tr100\nl\tr\n");
    CLEANUP(table_layout_free) struct table_layout layout = {0};
    AUTO_BUFFER struct buffer out = {0};
    table_measure(&layout, lines);
    table_draw_rule(&layout, &out);
    table_draw_rows(&layout, lines, &out);
    ck_assert_str_eq(buffer_text(&out), "+------+-----+\n"
                                        "| 日本 |   1 |\n"
                                        "| e\xcc\x81    | 100 |\n"
                                        "|      |     |\n");
}
END_TEST

void add_tests(TCase *tests) {
    ADD_TABLE_TEST(tests, makes_a_cell_printable, cells);
    tcase_add_test(tests, aligns_by_width_on_the_screen);
}
