/* Prints the manual's generated pages from the tables that the parser itself reads, so the two cannot disagree. */
#include "config/size_text.h"
#include "connectors/list.h"
#include "core/interval_text.h"
#include "core/memory.h"
#include "daemon/command.h"
#include "engine/aggregates/functions.h"
#include "engine/expr/expr.h"
#include "engine/pipeline.h"

#include <inttypes.h>
#include <stdio.h>

static const char *const type_names[] = {
    [OPT_BOOL] = "true or false", [OPT_INT] = "number",       [OPT_DURATION] = "duration",
    [OPT_SIZE] = "size",          [OPT_CHOICE] = "",          [OPT_STRING] = "text",
    [OPT_PATH] = "path",          [OPT_SNIPPET] = "text",     [OPT_LIST] = "list",
    [OPT_MAP] = "mapping",        [OPT_NODE] = "see meaning", [OPT_SECTION] = "mapping",
};

static void print_cell(const char *text) {
    for (; text && *text; text++) {
        if (*text == '|') putchar('\\');
        putchar(*text == '\n' ? ' ' : *text);
    }
}

static void print_bound(const struct option_def *def, const char *words, int64_t bound) {
    if (def->type == OPT_DURATION)
        printf(", %s %s", words, duration_text(bound).text);
    else if (def->type == OPT_SIZE)
        printf(", %s %s", words, size_text(bound).text);
    else
        printf(", %s %" PRId64, words, bound);
}

static void print_row(const struct option_def *def, const char *prefix) {
    printf("| `%s%s` | %s", prefix, def->name, type_names[def->type]);
    for (size_t i = 0; def->type == OPT_CHOICE && def->choices[i]; i++)
        printf("%s`%s`", i ? ", " : "", def->choices[i]);
    if (def->min > (def->type != OPT_INT)) print_bound(def, "at least", def->min);
    if (def->max) print_bound(def, "at most", def->max);
    printf("%s | ", def->secret ? ", secret" : "");
    if (def->fallback) {
        putchar('`');
        print_cell(def->fallback);
        putchar('`');
    }
    printf("%s | ", def->required ? "required" : "");
    print_cell(def->doc);
    puts(" |");
}

static void print_rows(const struct option_def *table, const char *prefix) {
    for (const struct option_def *def = table; def->name; def++) {
        if (def->type != OPT_GROUP) print_row(def, prefix);
        if (def->type != OPT_SECTION) continue;
        AUTO_FREE char *inner = mem_printf("%s%s.", prefix, def->name);
        print_rows(def->table, inner);
    }
}

static void print_options(const struct option_def *table) {
    bool has_rows = false;
    for (const struct option_def *def = table; def && def->name; def++) has_rows |= def->type != OPT_GROUP;
    if (has_rows) {
        puts("\n| option | value | default | meaning |\n| --- | --- | --- | --- |");
        print_rows(table, "");
    }
    for (const struct option_def *def = table; def && def->name; def++) {
        if (def->type != OPT_GROUP) continue;
        printf("\n**%s**%s%s\n", def->name, def->doc ? ". " : "", def->doc ? def->doc : "");
        print_options(def->table);
    }
}

static void print_topic(const char *heading_format, struct option_topic topic) {
    printf(heading_format, topic.name);
    if (topic.doc) printf("\n%s\n", topic.doc);
    print_options(topic.options);
}

static void print_sources(const char *heading_format, const struct source_type *const *types) {
    for (; *types; types++)
        print_topic(heading_format, (struct option_topic){(*types)->name, (*types)->doc, (*types)->options});
}

static void print_sink(const struct sink_type *type) {
    static const char *const mode_names[] = {
        [MODE_APPEND] = "append", [MODE_UPDATE] = "update", [MODE_COMPLETE] = "complete"};
    printf("\n### `%s` sink\n\n%s\n\nModes:", type->name, type->doc);
    const char *separator = " ";
    for (size_t mode = 0; mode < COUNT_OF(mode_names); mode++) {
        if (!(type->modes & 1U << mode)) continue;
        printf("%s`%s`", separator, mode_names[mode]);
        separator = ", ";
    }
    puts(".");
    print_options(type->options);
}

static void print_pipeline_reference(void) {
    puts("# Pipeline reference\n\n"
         "Every option of a pipeline file, as `weir reference` prints it; `make docs` rewrites this page.\n"
         "[pipeline-file.md](pipeline-file.md) says how durations, sizes, lists, variables and secrets are written.");
    for (const struct option_topic *topic = pipeline_file_topics(); topic->name; topic++)
        print_topic("\n## %s\n", *topic);
    puts("\n## Step types");
    for (size_t i = 0; pipeline_step_topic(i).name; i++) print_topic("\n### `%s`\n", pipeline_step_topic(i));
    puts("\n## Source types");
    print_sources("\n### `%s` source\n", all_connectors.sources);
    puts("\n## Table types");
    print_sources("\n### `%s` table\n", all_connectors.tables);
    puts("\n## Sink types");
    for (const struct sink_type *const *type = all_connectors.sinks; *type; type++) print_sink(*type);
}

static void print_aggregate(const struct aggregate_function *function) {
    printf("- `%s`: %s", function->signature, function->doc);
    size_t other_names = 0;
    for (const struct aggregate_function *other = aggregate_functions; other->name; other++)
        if (other->same_as && strcmp(other->same_as, function->name) == 0)
            printf("%s `%s`", other_names++ ? "," : " Also", other->name);
    puts(other_names ? "." : "");
}

static void print_function_reference(void) {
    AUTO_BUFFER struct buffer text = {0};
    expr_append_reference(&text);
    printf("# Functions\n\n"
           "Expressions are Spark SQL in ANSI mode. These are its operators and functions that weir has, as\n"
           "`weir reference functions` prints them; `make docs` rewrites this page.\n\n%s",
           buffer_text(&text));
    puts("\n## Aggregate functions\n\nFor `compute` of an `aggregate` step.\n");
    for (const struct aggregate_function *function = aggregate_functions; function->name; function++)
        if (!function->same_as) print_aggregate(function);
}

static enum exit_status reference(const struct arguments *arguments) {
    if (arguments->operand_count == 0)
        print_pipeline_reference();
    else if (arguments->operand_count == 1 && strcmp(arguments->operands[0], "functions") == 0)
        print_function_reference();
    else
        return usage_error(arguments->command, "the only topic is 'functions'; without it, the options are printed");
    return EXIT_OK;
}

const struct command reference_command = {
    .name = "reference",
    .operands = "[functions]",
    .summary = "print every option of a pipeline file, or every function",
    .details = "Prints every option of a pipeline file, or every function of its expressions, as Markdown.",
    .example = "weir reference functions | grep date_trunc",
    .run = reference,
};
