/* Every option of a pipeline file, as Markdown or as a man page. */
#include "config/size_text.h"
#include "connectors/list.h"
#include "core/base/memory.h"
#include "core/time/interval_text.h"
#include "daemon/cli/reference/pages.h"
#include "daemon/cli/reference/roff.h"
#include "engine/pipeline.h"
#include "engine/plan/plan.h"

#include <inttypes.h>
#include <stdio.h>

struct row {
    const char *name, *value, *fallback, *doc;
};

struct markup {
    void (*heading)(const char *text, bool is_minor);
    void (*paragraph)(const char *text);
    void (*group)(const char *name, const char *doc);
    void (*row)(struct row row, bool is_first);
};

static const char *const type_names[] = {
    [OPT_BOOL] = "true or false", [OPT_INT] = "number",       [OPT_DURATION] = "duration",
    [OPT_SIZE] = "size",          [OPT_CHOICE] = "",          [OPT_STRING] = "text",
    [OPT_PATH] = "path",          [OPT_SNIPPET] = "text",     [OPT_LIST] = "list",
    [OPT_MAP] = "mapping",        [OPT_NODE] = "see meaning", [OPT_SECTION] = "mapping",
    [OPT_VARIANT] = "",
};

static void append_bound(struct buffer *out, const struct option_def *def, const char *words, int64_t bound) {
    if (def->type == OPT_DURATION)
        buffer_printf(out, ", %s %s", words, duration_text(bound).text);
    else if (def->type == OPT_SIZE)
        buffer_printf(out, ", %s %s", words, size_text(bound).text);
    else
        buffer_printf(out, ", %s %" PRId64, words, bound);
}

static void append_value(struct buffer *out, const struct option_def *def) {
    buffer_append_text(out, type_names[def->type]);
    AUTO_ARENA struct arena *arena = arena_new();
    const char *const *choices = option_choices(def, NULL, arena);
    for (size_t i = 0; choices && choices[i]; i++) buffer_printf(out, "%s`%s`", i ? ", " : "", choices[i]);
    if (def->min > (def->type != OPT_INT)) append_bound(out, def, "at least", def->min);
    if (def->max) append_bound(out, def, "at most", def->max);
    if (def->secret) buffer_append_text(out, ", secret");
}

void append_option_doc(struct buffer *out, const struct option_def *def) {
    if (def->doc) buffer_append_text(out, def->doc);
    struct option_variant variant;
    for (size_t i = 0; def->variant && (variant = def->variant(i)).name; i++)
        if (variant.doc && !*variant.refusal) buffer_printf(out, "%s%s", out->length ? " " : "", variant.doc);
}

static void print_rows(const struct markup *markup, const struct option_def *table, const char *prefix) {
    bool is_first = !*prefix;
    for (const struct option_def *def = table; def && def->name; def++) {
        if (def->type == OPT_GROUP) continue;
        AUTO_BUFFER struct buffer value = {0};
        AUTO_BUFFER struct buffer doc = {0};
        append_value(&value, def);
        append_option_doc(&doc, def);
        AUTO_FREE char *name = mem_printf("`%s%s`", prefix, def->name);
        AUTO_FREE char *fallback =
            def->fallback ? mem_printf("`%s`", def->fallback) : mem_printf("%s", def->required ? "required" : "");
        markup->row((struct row){name, buffer_text(&value), fallback, buffer_text(&doc)}, is_first);
        is_first = false;
        if (def->type != OPT_SECTION) continue;
        AUTO_FREE char *inner = mem_printf("%s%s.", prefix, def->name);
        print_rows(markup, def->table, inner);
    }
}

static void print_table(const struct markup *markup, const struct option_def *table);

/* Variants share groups, so each is printed with the first variant that has it. */
static void print_variant_groups(const struct markup *markup, const struct option_def *def) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct option_variant variant;
    for (size_t i = 0; (variant = def->variant(i)).name; i++) {
        for (const struct option_def *group = variant.table; !*variant.refusal && group && group->name; group++) {
            const char *option = group->table->name;
            if (strcmp(option_choices(def, option, arena)[0], variant.name) != 0) continue;
            markup->group(group->name,
                          arena_printf(arena, "For `%s` %s.", def->name, option_choices_text(def, option, arena)));
            print_table(markup, group->table);
        }
    }
}

static void print_table(const struct markup *markup, const struct option_def *table) {
    print_rows(markup, table, "");
    for (const struct option_def *def = table; def && def->name; def++) {
        if (def->variant) print_variant_groups(markup, def);
        if (def->type != OPT_GROUP) continue;
        markup->group(def->name, def->doc);
        print_table(markup, def->table);
    }
}

static void print_type_heading(const struct markup *markup, const char *name, const char *kind, const char *doc) {
    AUTO_FREE char *heading = mem_printf("`%s`%s", name, kind);
    markup->heading(heading, true);
    if (doc) markup->paragraph(doc);
}

static void print_sources(const struct markup *markup, const char *kind, const struct source_type *const *types) {
    for (; *types; types++) {
        print_type_heading(markup, (*types)->name, kind, (*types)->doc);
        print_table(markup, (*types)->options);
    }
}

static void print_sink(const struct markup *markup, const struct sink_type *type) {
    print_type_heading(markup, type->name, " sink", type->doc);
    AUTO_BUFFER struct buffer modes = {0};
    for (size_t mode = 0; mode_names[mode]; mode++)
        if (type->modes & 1U << mode)
            buffer_printf(&modes, "%s`%s`", modes.length ? ", " : "Modes: ", mode_names[mode]);
    buffer_append_text(&modes, ".");
    markup->paragraph(buffer_text(&modes));
    print_table(markup, type->options);
}

static void print_all(const struct markup *markup) {
    for (const struct option_topic *topic = pipeline_file_topics(); topic->name; topic++) {
        markup->heading(topic->name, false);
        markup->paragraph(topic->doc);
        print_table(markup, topic->options);
    }
    markup->heading("Step types", false);
    for (size_t i = 0; pipeline_step_topic(i).name; i++) {
        struct option_topic step = pipeline_step_topic(i);
        print_type_heading(markup, step.name, "", step.doc);
        print_table(markup, step.options);
    }
    markup->heading("Source types", false);
    print_sources(markup, " source", all_connectors.sources);
    markup->heading("Table types", false);
    print_sources(markup, " table", all_connectors.tables);
    markup->heading("Sink types", false);
    for (const struct sink_type *const *type = all_connectors.sinks; *type; type++) print_sink(markup, *type);
}

static void markdown_heading(const char *text, bool is_minor) { printf("\n%s %s\n", is_minor ? "###" : "##", text); }
static void markdown_paragraph(const char *text) { printf("\n%s\n", text); }

static void markdown_group(const char *name, const char *doc) {
    printf("\n**%s**%s%s\n", name, doc ? ". " : "", doc ? doc : "");
}

static void markdown_row(struct row row, bool is_first) {
    if (is_first) puts("\n| option | value | default | meaning |\n| --- | --- | --- | --- |");
    const char *cells[] = {row.name, row.value, row.fallback, row.doc};
    for (size_t i = 0; i < COUNT_OF(cells); i++) {
        printf("| ");
        for (const char *at = cells[i]; *at; at++) {
            if (*at == '|') putchar('\\');
            putchar(*at == '\n' ? ' ' : *at);
        }
        putchar(' ');
    }
    puts("|");
}

void print_options_markdown(void) {
    puts("# Pipeline reference\n\n"
         "Every option of a pipeline file, as `weir reference` prints it; `make docs` rewrites this page.\n"
         "[pipeline-file.md](pipeline-file.md) says how durations, sizes, lists, variables and secrets are written.");
    print_all(&(struct markup){markdown_heading, markdown_paragraph, markdown_group, markdown_row});
}

static void man_heading(const char *text, bool is_minor) { roff_request(is_minor ? "SS" : "SH", text); }
static void man_paragraph(const char *text) { roff_request("PP", text); }

static void man_group(const char *name, const char *doc) {
    AUTO_FREE char *text = mem_printf("`%s.` %s", name, doc ? doc : "");
    man_paragraph(text);
}

static void man_row(struct row row, bool is_first) {
    (void)is_first;
    const char *separator = *row.fallback == '`' ? "; by default " : *row.fallback ? "; " : "";
    AUTO_FREE char *term = mem_printf("%s (%s%s%s)", row.name, row.value, separator, row.fallback);
    roff_entry("TP", term, row.doc);
}

void print_options_man_page(void) {
    roff_title("weir.yaml", 5, "the options of a weir pipeline file");
    man_heading("Description", false);
    man_paragraph("A duration is written `10 minutes` or `250ms`, and a size `64 MiB`. A relative path starts at the "
                  "file's folder. A list may be one string with commas. Schemas and expressions are Spark SQL. "
                  "`${NAME}`, `${NAME:-default}` and `${file:PATH}` are expanded inside values.");
    print_all(&(struct markup){man_heading, man_paragraph, man_group, man_row});
    man_heading("See also", false);
    man_paragraph("`weir`(1), and the manual in `share/doc/weir` under the installation's prefix.");
}
