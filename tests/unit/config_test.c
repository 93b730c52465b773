/* Loading a file: YAML's rules and traps, positions, variables and secrets. */
#include "config/node.h"
#include "core/os/fs.h"
#include "tests/unit/unit.h"

#include <stdlib.h>
#include <unistd.h>

static struct arena *arena;
static struct diagnostics *diagnostics;

static void set_up(void) {
    arena = arena_new();
    diagnostics = diagnostics_new();
    setenv("HOST", "db.test", 1);
    setenv("EMPTY", "", 1);
    setenv("SHAPE", "[a, b]: ${HOST}", 1);
    unsetenv("UNSET");
    unsetenv("CREDENTIALS_DIRECTORY");
}

static void tear_down(void) {
    diagnostics_free(diagnostics);
    arena_free(arena);
}

static const struct node *parse(const char *yaml) {
    return config_parse("t.yaml", yaml, strlen(yaml), arena, diagnostics);
}

static const char *rendered(void) {
    struct buffer out = {.arena = arena};
    diagnostics_render(diagnostics, &out);
    return buffer_text(&out);
}

static const char *first_line(const char *text) { return arena_strndup(arena, text, strcspn(text, "\n")); }

static void write_tree(const struct node *node, struct buffer *out) {
    if (node->scalar.text) {
        buffer_append_text(out, node->kind == NODE_NULL ? "~" : node->scalar.text);
        return;
    }
    buffer_append_char(out, node->kind == NODE_MAP ? '{' : '[');
    for (size_t i = 0; i < node->count; i++) {
        if (i) buffer_append_char(out, ' ');
        if (node->entries[i].key) buffer_printf(out, "%s=", node->entries[i].key->scalar.text);
        write_tree(node->entries[i].value, out);
    }
    buffer_append_char(out, node->kind == NODE_MAP ? '}' : ']');
}

static const struct {
    const char *yaml, *want;
} trees[] = {
    {"a: 1\nb: [x, {c: ~}]\nd:\ne: 'null'", "{a=1 b=[x {c=~}] d=~ e=null}"},
    {"\xEF\xBB\xBF---\r\na: 1\r\nb: 2\r\n...\r\n", "{a=1 b=2}"},
    {"x-d: &d {a: 1, b: 2}\nm: {z: 0, <<: *d, b: 3}", "{m={z=0 a=1 b=3}}"},
    {"x-d: &d {a: 1}\nx-e: &e {a: 2, b: 2}\nm: {<<: [*d, *e]}", "{m={a=1 b=2}}"},
    {"m: {x-kept: 1}\nx-unused: ${UNSET}", "{m={x-kept=1}}"},
    {"a: &v 1\nb: &v 2\nc: *v", "{a=1 b=2 c=2}"},
    {"a: ${HOST}:${UNSET:-5432}/${EMPTY:-x}${EMPTY}", "{a=db.test:5432/x}"},
    {"a: ${UNSET:-${HOST}}", "{a=db.test}"},
    {"a: &v $${HOST} $HOST $$ $\nb: *v", "{a=${HOST} $HOST $$ $ b=${HOST} $HOST $$ $}"},
    {"a: ${SHAPE}", "{a=[a, b]: ${HOST}}"},
    {"a: [f(x), \"g(x, y)\", a < b]", "{a=[f(x) g(x, y) a < b]}"},
};

START_TEST(builds_tree) {
    const struct node *root = parse(trees[_i].yaml);
    ck_assert_str_eq(rendered(), "");
    struct buffer out = {.arena = arena};
    write_tree(root, &out);
    ck_assert_str_eq(buffer_text(&out), trees[_i].want);
}
END_TEST

static const struct {
    const char *yaml, *want;
} mistakes[] = {
    {"# nothing\n", "1:1: the file is empty; a pipeline needs 'sources' and 'sinks'"},
    {"a: 1\nb: 2\na: 3", "3:1: 'a' is given twice; it is also on line 1"},
    {"filter: ! deleted", "1:9: YAML reads a leading ! as a tag and drops it; write NOT, or put the value in quotes"},
    {"a: 1\n---\nb: 2",
     "2:1: a second YAML document starts here; one file is one pipeline, so move it to a file of its own"},
    {"a: &a [*a]", "1:8: the alias *a stands inside its own anchor"},
    {"a: &common 1\nb: *comon", "2:4: no anchor &comon stands above this alias; did you mean 'common'?"},
    {"glob: *json", "1:7: no anchor stands above this alias; if the * is part of the value, put the value in quotes"},
    {"glob: *.json", "1:7: YAML reads a leading * as an alias; put the value in quotes, as in \"*\" or \"*.json\""},
    {"a: {<<: 3}", "1:9: << takes a mapping or a list of them, such as *defaults, not a single value"},
    {"a: {path: ${HOST}}", "1:12: inside {...} or [...], a value with ${...} must be in quotes, as in \"${NAME}\""},
    {"by: [a(b, c)]", "1:6: inside [...] YAML cuts this value at its first comma or colon; put it in quotes, or drop "
                      "the square brackets"},
    {"a: {by: window(ts, '1h')}", "1:9: inside {...} YAML cuts this value at its first comma or colon; put it in "
                                  "quotes, or drop the braces and give each key a line"},
    {"schema: s STRUCT<a: INT>",
     "1:19: YAML reads ': ' as the start of a mapping; write STRUCT<a INT>, or put the whole value in quotes"},
    {"a: b: c", "1:5: YAML reads ': ' as the start of a mapping; put the whole value in quotes, or start a new line"},
    {"a: 1\n  b: 2", "2:4: this key continues the value above it; check the indentation, and that the line above has "
                     "': ', with the space"},
    {"a:\n    b: 1\n  c: 2",
     "3:3: this line's indentation fits nothing above it; line it up with the entries beside it"},
    {"a:\xC2\xA0x\nb: 1", "1:3: there is a no-break space here, which YAML takes for a letter; type an ordinary space"},
    {"```yaml\na: 1", "1:1: this is Markdown's fence around the YAML; delete the line"},
    {"a:\n\tb: 1", "2:1: YAML does not allow tabs for indentation; use spaces"},
    {"a: 1\nb:2\nc: 3", "2:1: expected 'key: value' here, with a space after the colon"},
    {"filter: 'a' = b",
     "1:13: YAML ends a value at its closing quote; put the whole value in quotes of the other kind"},
    {"filter: `a b` > 1", "1:9: a YAML value cannot start with this character; put the whole value in quotes"},
    {"a: 'x\nb: 1", "1:4: this quote is never closed"},
    {"a: [x, y\nb: 1", "1:4: this [ is not closed, or a comma is missing inside it"},
    {"a: \"\\d+\"", "1:5: inside double quotes YAML reads \\ as an escape; write \\\\, or use single quotes"},
    {"a: \"x\\0y\"", "1:6: a value cannot hold a NUL character"},
    {"a: 1\nb: \xC3\xA9\xFF", "2:5: this is not UTF-8 text; save the file as UTF-8"},
    {"a: x ${UNSET}", "1:6: the variable UNSET is not set; set it, or give a default: ${UNSET:-value}"},
    {"a: ${HOST", "1:4: this ${ has no closing }; $${ gives a plain ${"},
    {"a: ${HOST:x}", "1:4: a variable is written ${NAME}, ${NAME:-default} or ${file:PATH}; $${ gives a plain ${"},
    {"a: ${file:/no/such}", "1:4: cannot open /no/such: No such file or directory"},
    {"password: abc #def",
     "1:11: warning: YAML reads ' #' as the start of a comment; if it is part of the secret, use quotes"},
};

START_TEST(explains_mistake) {
    parse(mistakes[_i].yaml);
    ck_assert_str_eq(first_line(rendered()), arena_printf(arena, "t.yaml:%s", mistakes[_i].want));
    ck_assert_uint_eq(diagnostics_count(diagnostics), 1);
}
END_TEST

/* Where the Z in the value of `v` stands. */
static const struct {
    const char *yaml;
    int line, column;
} places[] = {
    {"v: ab Z", 1, 7},
    {"v: &anchor ab\n   cd\n\n   Z", 4, 4},
    {"\xEF\xBB\xBF\xC3\xA9: 1\r\nv: \xC3\xA9\xE2\x82\xAC Z\r\n", 2, 7},
    {"v: 'it''s ''Z'", 1, 13},
    {"v: \"\\\"\\n \\u20ac\\x41\\\\Z\"", 1, 22},
    {"v: \"a\\\n   \\ Z\"", 2, 6},
    {"v: | # Z\n  a\n   # b\n  Z\n", 4, 3},
    {"v: >-\r\n  a\r\n\r\n  b Z\r\n", 4, 5},
    {"v: ${HOST} $${ Z", 1, 16},
    {"v: ${UNSET:-aZ}", 1, 14},
};

START_TEST(knows_where_each_byte_stood) {
    struct snippet value = node_get(parse(places[_i].yaml), "v")->scalar;
    struct pos pos = snippet_pos(value, (size_t)(strchr(value.text, 'Z') - value.text));
    ck_assert_int_eq(pos.line, places[_i].line);
    ck_assert_int_eq(pos.column, places[_i].column);
}
END_TEST

START_TEST(renders_all_errors_in_file_order) {
    const struct node *root = parse("a: ${UNSET:-\xC3\xA9} x\nb: 1\nb: 2\n");
    for (int repeat = 0; repeat < 2; repeat++) diagnose(diagnostics, node_get(root, "a")->scalar.where[3], "no\nx");
    ck_assert_str_eq(rendered(), "t.yaml:1:16: no x\n"
                                 "    1 | a: ${UNSET:-\xC3\xA9} x\n"
                                 "      |                ^\n"
                                 "t.yaml:3:1: 'b' is given twice; it is also on line 2\n"
                                 "    3 | b: 2\n"
                                 "      | ^\n");
}
END_TEST

static const char *const secrets[] = {
    "password: hunter2",
    "a: {sasl.password: 'hunter2', b: 1}",
    "api-key: |\n  x\n  hunter2",
    "url: postgres://me:hunter2@host/db",
    "url: postgres://me:a@/hunter2@host/db",
    "url: host=db password=hunter2 user=me",
    "password: ${UNSET:-hunter2}",
    "password: abc #hunter2",
    "x-a: &a hunter2\npassword: *a",
    "password: x\npassword: hunter2",
    "password: *hunter2",
    "password: hunter2: x",
    "a: {token: hunter2, b: ${HOST}}",
};

START_TEST(never_quotes_a_secret) {
    parse(secrets[_i]);
    for (int line = 1; line <= 3; line++) diagnose(diagnostics, (struct pos){"t.yaml", line, 12}, "look");
    ck_assert_msg(strstr(rendered(), "***") && !strstr(rendered(), "hunter2"), "%s", rendered());
}
END_TEST

START_TEST(reads_secret_files) {
    char folder[] = "/tmp/weir-config-XXXXXX";
    ck_assert_ptr_nonnull(mkdtemp(folder));
    const char *path = arena_printf(arena, "%s/key", folder);
    struct error err;
    ck_assert(fs_replace(path, STR("hunter2\n\n"), 0600, &err));

    const char *yaml = "a: <${file:key}>";
    const struct node *beside =
        config_parse(arena_printf(arena, "%s/t.yaml", folder), yaml, strlen(yaml), arena, diagnostics);
    setenv("CREDENTIALS_DIRECTORY", folder, 1);
    const struct node *credential = node_get(parse(yaml), "a");
    ck_assert_int_eq(unlink(path) + rmdir(folder), 0);

    ck_assert_str_eq(node_get(beside, "a")->scalar.text, "<hunter2\n>");
    ck_assert_str_eq(credential->scalar.text, "<hunter2\n>");
    ck_assert(credential->secret);
    struct buffer out = {.arena = arena};
    diagnostics_redact(diagnostics, "got hunter2\n from https://a:b@host/x@y", &out);
    ck_assert_str_eq(buffer_text(&out), "got *** from https://***@host/x@y");
}
END_TEST

START_TEST(check_only_warns_of_an_unread_secret) {
    diagnostics_excuse_unread_secrets(diagnostics);
    ck_assert(node_get(parse("a: ${file:/no/such}"), "a")->unread);
    ck_assert_uint_eq(diagnostics_error_count(diagnostics), 0);
    ck_assert_str_eq(first_line(rendered()), "t.yaml:1:4: warning: cannot open /no/such: No such file or directory; "
                                             "the pipeline will need this secret to run");
}
END_TEST

START_TEST(reads_utf16) {
    static const char text[] = "\xFF\xFE"
                               "a\0:\0 \0\xE9\0";
    const struct node *root = config_parse("t.yaml", text, sizeof text - 1, arena, diagnostics);
    ck_assert_str_eq(node_get(root, "a")->scalar.text, "\xC3\xA9");
}
END_TEST

START_TEST(limits_depth) {
    struct buffer yaml = {.arena = arena};
    for (int i = 0; i < 100; i++) buffer_append_text(&yaml, "- ");
    ck_assert_ptr_null(parse(buffer_text(&yaml)));
    ck_assert_str_eq(first_line(rendered()), "t.yaml:1:131: this is nested more than 64 levels deep");
}
END_TEST

START_TEST(limits_alias_expansion) {
    struct buffer yaml = {.arena = arena};
    buffer_append_text(&yaml, "- &a0 x\n");
    for (int i = 1; i < 40; i++) buffer_printf(&yaml, "- &a%d [*a%d, *a%d]\n", i, i - 1, i - 1);
    ck_assert_ptr_null(parse(buffer_text(&yaml)));
    ck_assert_ptr_nonnull(strstr(rendered(), "with its aliases written out, the file is too large or too deep"));
}
END_TEST

/* Whatever a slip of the keyboard does to a file, it gives a tree or a reason. The index is the seed. */
START_TEST(survives_typing_slips) {
    static const char keys[] = " \n\r\t:-,[]{}&*!|>'\"\\#$<@\xC3";
    unsigned seed = (unsigned)_i;
    for (int round = 0; round < 300; round++) {
        char yaml[] = "x-a: &a {p: \"q\\u00e9\", password: 'r''s'}\nb:\n  <<: *a\n  c: >\n    ${HOST}\n    u://v:w@x\n"
                      "d: [e(f), \"${UNSET:-g}\"]\n";
        for (int slip = 0; slip < 3; slip++)
            yaml[(size_t)rand_r(&seed) % (sizeof yaml - 1)] = keys[(size_t)rand_r(&seed) % (sizeof keys - 1)];
        diagnostics_clear(diagnostics);
        const struct node *root = parse(yaml);
        ck_assert_msg(*rendered() || root, "%s", yaml);
    }
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, builds_tree, trees);
    ADD_TABLE_TEST(tests, explains_mistake, mistakes);
    ADD_TABLE_TEST(tests, knows_where_each_byte_stood, places);
    ADD_TABLE_TEST(tests, never_quotes_a_secret, secrets);
    tcase_add_test(tests, renders_all_errors_in_file_order);
    tcase_add_test(tests, reads_secret_files);
    tcase_add_test(tests, check_only_warns_of_an_unread_secret);
    tcase_add_test(tests, reads_utf16);
    tcase_add_test(tests, limits_depth);
    tcase_add_test(tests, limits_alias_expansion);
    tcase_add_loop_test(tests, survives_typing_slips, 0, 5);
}
