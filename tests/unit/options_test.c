/* Option tables: values, defaults, and the words for each mistake. */
#include "config/options.h"
#include "tests/unit/unit.h"

struct retry {
    int64_t tries;
};

struct sample {
    const char *path, *pin;
    bool header;
    int64_t count, delay_us, limit_bytes;
    int mode;
    struct snippet_list columns;
    const struct node *properties;
    const struct retry *section;
    struct retry group;
};

static const struct option_def retry_defs[] = {
    {.name = "tries", .type = OPT_INT, .offset = offsetof(struct retry, tries), .fallback = "3"},
    {0},
};

#define AT(field) .offset = offsetof(struct sample, field)
static const struct option_def sample_defs[] = {
    {.name = "path", .type = OPT_PATH, AT(path), .required = true},
    {.name = "pin", .type = OPT_STRING, AT(pin), .secret = true},
    {.name = "header", .type = OPT_BOOL, AT(header), .fallback = "true"},
    {.name = "count", .type = OPT_INT, AT(count), .min = 1},
    {.name = "delay", .type = OPT_DURATION, AT(delay_us), .max = US_PER_HOUR},
    {.name = "limit", .type = OPT_SIZE, AT(limit_bytes), .fallback = "1 GiB", .min = 1024},
    {.name = "mode",
     .type = OPT_CHOICE,
     AT(mode),
     .choices = (const char *const[]){"append", "update", "complete", NULL}},
    {.name = "columns", .type = OPT_LIST, AT(columns)},
    {.name = "properties", .type = OPT_MAP, AT(properties)},
    {.name = "retry", .type = OPT_SECTION, AT(section), .table = retry_defs, .size = sizeof(struct retry)},
    {.name = "Retries", .type = OPT_GROUP, AT(group), .table = retry_defs},
    {0},
};

static struct arena *arena;
static struct sample sample;

static void set_up(void) { arena = arena_new(); }
static void tear_down(void) { arena_free(arena); }

/* Returns what the user would be told. */
static const char *read_sample(const char *yaml) {
    struct diagnostics *diagnostics = diagnostics_new();
    const struct node *root = config_parse("/no/where/t.yaml", yaml, strlen(yaml), arena, diagnostics);
    sample = (struct sample){0};
    bool good = options_read(root, "source 'in'", &(struct option_set){sample_defs, &sample}, 1, arena, diagnostics);
    ck_assert(good == (diagnostics_error_count(diagnostics) == 0));
    struct buffer out = {.arena = arena};
    diagnostics_render(diagnostics, &out);
    diagnostics_free(diagnostics);
    return buffer_text(&out);
}

START_TEST(reads_every_type) {
    ck_assert_str_eq(read_sample("path: ../a//b/./\nheader: no\ncount: 1,000,000\ndelay: 1 minute 30s\nlimit: 1.5kB\n"
                                 "mode: Update\nproperties: {a: b}\nretry: {tries: 7}\ntries: 9"),
                     "");
    ck_assert_str_eq(sample.path, "/no/a/b");
    ck_assert(!sample.header);
    ck_assert_int_eq(sample.count, 1000000);
    ck_assert_int_eq(sample.delay_us, 90 * US_PER_SECOND);
    ck_assert_int_eq(sample.limit_bytes, 1500);
    ck_assert_int_eq(sample.mode, 1);
    ck_assert_str_eq(node_get(sample.properties, "a")->scalar.text, "b");
    ck_assert_int_eq(sample.section->tries, 7);
    ck_assert_int_eq(sample.group.tries, 9);
}
END_TEST

START_TEST(fills_defaults) {
    ck_assert_str_eq(read_sample("path: /"), "");
    ck_assert_str_eq(sample.path, "/");
    ck_assert(sample.header);
    ck_assert_int_eq(sample.limit_bytes, 1 << 30);
    ck_assert_ptr_null(sample.section);
    ck_assert_int_eq(sample.group.tries, 3);
}
END_TEST

static const struct {
    const char *yaml, *want;
} lists[] = {
    {"a, f(b, c) AS d,m['x,y'] ", "a@10|f(b, c) AS d@13|m['x,y']@26|"},
    {"x 'it\\'s,', `a,b`", "x 'it\\'s,'@10|`a,b`@22|"},
    {"[a, \"b, c\", NULL]", "a@11|b, c@15|NULL@22|"},
    {"|\n  a, -- it's, so\n  b", "a@3|-- it's, so\nb@6|"},
    {"''", ""},
};

START_TEST(splits_lists) {
    ck_assert_str_eq(read_sample(arena_printf(arena, "path: a\ncolumns: %s", lists[_i].yaml)), "");
    struct buffer out = {.arena = arena};
    for (size_t i = 0; i < sample.columns.count; i++)
        buffer_printf(&out, "%s@%d|", sample.columns.items[i].text, snippet_pos(sample.columns.items[i], 0).column);
    ck_assert_str_eq(buffer_text(&out), lists[_i].want);
}
END_TEST

static const struct {
    const char *yaml, *want;
} mistakes[] = {
    {"pth: a", "1:1: unknown option 'pth' in source 'in'; did you mean 'path'?"},
    {"path: a\n\xC2\xA0pin: b",
     "2:1: there is a no-break space here, which YAML takes for a letter; type an ordinary space"},
    {"count: 1", "1:1: source 'in' needs 'path'"},
    {"path:in", "1:1: source 'in' must be a mapping of options, such as `path: ...`, not a single value; a key needs a "
                "space after its colon"},
    {"path:", "1:6: path needs a value"},
    {"path: s3://a", "1:7: path must be a local path, not 's3://a'"},
    {"path: ${NO_SUCH}", "1:7: the variable NO_SUCH is not set; set it, or give a default: ${NO_SUCH:-value}"},
    {"path: a\nretry: {zzz: 1}", "2:9: unknown option 'zzz' in 'retry'; it takes tries"},
    {"{path: a, columns: x, y}",
     "1:23: this is no 'key: value'; inside {...} a comma ends a value, so put a value with commas in quotes"},
    {"path: a\nheader: 1", "2:9: header must be true or false, not '1'"},
    {"path: a\ncount: 0", "2:8: count must be at least 1, not 0"},
    {"path: a\ncount: 1,5", "2:8: count must be a whole number, not '1,5'"},
    {"path: a\ncount: 9223372036854775808",
     "2:8: count must be a whole number that fits 64 bits, not '9223372036854775808'"},
    {"path: a\ndelay: 2h", "2:8: delay must be at most 1 hour, not 2h"},
    {"path: a\nlimit: 1M", "2:8: limit must be a size such as 64 MiB or 1 GB, not '1M'"},
    {"path: a\nlimit: 5", "2:8: limit must be at least 1 KiB, not 5"},
    {"path: a\nmode: apend", "2:7: mode must be append, update or complete, not 'apend'; did you mean 'append'?"},
    {"path: a\ncolumns: a,, b", "2:12: columns has an empty item here; remove the comma"},
    {"path: a\ncolumns:\n- cast(a AS STRUCT<b: INT>)", "3:3: an item of columns must be a single value, not a mapping; "
                                                       "if ': ' is part of the value, put the value in quotes"},
    {"path: a\nproperties: [a]", "2:13: properties must be a mapping of 'name: value' entries, not a list"},
};

START_TEST(explains_mistake) {
    const char *message = read_sample(mistakes[_i].yaml) + strlen("/no/where/t.yaml:");
    ck_assert_str_eq(arena_strndup(arena, message, strcspn(message, "\n")), mistakes[_i].want);
    ck_assert_msg(!strstr(message, "t.yaml"), "one mistake, several messages: %s", message);
}
END_TEST

START_TEST(hides_an_option_declared_secret) {
    ck_assert_str_eq(read_sample("{pin: 123456, path: a, count: x}"),
                     "/no/where/t.yaml:1:31: count must be a whole number, not 'x'\n"
                     "    1 | {pin: ***, path: a, count: x}\n"
                     "      |                            ^\n");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    tcase_add_test(tests, reads_every_type);
    tcase_add_test(tests, fills_defaults);
    tcase_add_test(tests, hides_an_option_declared_secret);
    ADD_TABLE_TEST(tests, splits_lists, lists);
    ADD_TABLE_TEST(tests, explains_mistake, mistakes);
}
