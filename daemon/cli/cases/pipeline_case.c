/* A case with a pipeline: runs on one checkpoint, each with its input and the rows that must come out. */
#include "core/text/suggest.h"
#include "daemon/cli/cases/inputs.h"
#include "daemon/cli/cases/rows.h"
#include "daemon/cli/foreground.h"

#include <stdlib.h>

struct case_options {
    const char *about, *refused, *mentions;
    const struct node *pipeline, *env, *schemas, *runs;
    bool ordered;
};

#define CASE_OPTION(name, type) #name, type, offsetof(struct case_options, name)
static const struct option_def case_option_defs[] = {
    {CASE_OPTION(about, OPT_STRING)},
    {CASE_OPTION(pipeline, OPT_NODE), .required = true},
    {CASE_OPTION(env, OPT_MAP)},
    {CASE_OPTION(schemas, OPT_MAP)},
    {CASE_OPTION(runs, OPT_NODE)},
    {CASE_OPTION(ordered, OPT_BOOL)},
    {CASE_OPTION(refused, OPT_STRING)},
    {CASE_OPTION(mentions, OPT_STRING)},
    {0},
};

struct case_run {
    const struct node *rows, *records, *files, *expect, *batches;
    bool flush;
};

#define RUN_OPTION(name, type) #name, type, offsetof(struct case_run, name)
static const struct option_def run_option_defs[] = {
    {RUN_OPTION(rows, OPT_NODE)},
    {RUN_OPTION(records, OPT_MAP)},
    {RUN_OPTION(files, OPT_MAP)},
    {RUN_OPTION(flush, OPT_BOOL)},
    {RUN_OPTION(expect, OPT_NODE)},
    {RUN_OPTION(batches, OPT_NODE)},
    {0},
};

struct case_runner {
    struct case_inputs inputs;
    struct case_file *file;
    struct case_options options;
    struct case_run *runs;
    size_t number; /* Of the run, from 1. */
};

static bool has_kind(struct case_file *file, const struct node *node, enum node_kind kind, const char *wanted) {
    return !node || node->kind == kind ||
           diagnose(file->diagnostics, node->pos, "%s, not %s", wanted, node_kind_name(node));
}

static bool read_case(struct case_runner *runner) {
    struct case_file *file = runner->file;
    const struct case_options *options = &runner->options;
    if (!options_read(file->root, "the case", &(struct option_set){case_option_defs, &runner->options}, 1, file->arena,
                      file->diagnostics) ||
        !has_kind(file, options->runs, NODE_LIST, "runs must be a list"))
        return false;
    size_t count = options->runs ? options->runs->count : 0;
    runner->runs = ARENA_ARRAY(file->arena, struct case_run, count + 1);
    bool expects = options->refused || options->mentions;
    for (size_t i = 0; i < count; i++) {
        struct case_run *run = &runner->runs[i];
        options_read(options->runs->entries[i].value, "a run", &(struct option_set){run_option_defs, run}, 1,
                     file->arena, file->diagnostics);
        has_kind(file, run->rows, NODE_MAP, "rows must be a mapping of sources to their rows");
        has_kind(file, run->expect, NODE_MAP, "expect must be a mapping of sinks to their rows");
        has_kind(file, run->batches, NODE_LIST, "batches must be a list");
        expects |= run->batches || (run->expect && run->expect->count);
    }
    if (options->pipeline->kind != NODE_SCALAR)
        has_kind(file, options->pipeline, NODE_MAP, "pipeline must be a file's path, or the pipeline itself");
    if (!expects && !diagnostics_error_count(file->diagnostics))
        diagnose(file->diagnostics, node_pos(file->root, "runs"),
                 "this case expects nothing, so it cannot fail; add `expect` to one of its `runs`");
    return !diagnostics_error_count(file->diagnostics);
}

/* The variables hold only while the file is read. */
static bool load_with_variables(struct case_runner *runner, const char *path) {
    const struct node *env = runner->options.env;
    size_t count = env ? env->count : 0;
    const char **before = ARENA_ARRAY(runner->file->arena, const char *, count + 1);
    for (size_t i = 0; i < count; i++) {
        const char *name = env->entries[i].key->scalar.text, *value = getenv(name);
        before[i] = value ? arena_strdup(runner->file->arena, value) : NULL;
        (void)setenv(name, env->entries[i].value->scalar.text, 1);
    }
    bool loaded = trial_load(&runner->inputs.trial, path);
    for (size_t i = 0; i < count; i++) {
        const char *name = env->entries[i].key->scalar.text;
        (void)(before[i] ? setenv(name, before[i], 1) : unsetenv(name));
    }
    return loaded;
}

static bool an_error_mentions(const struct diagnostics *diagnostics, const char *word) {
    for (size_t i = 0; i < diagnostics_count(diagnostics); i++) {
        AUTO_BUFFER struct buffer text = {0};
        if (!diagnostics_render_one(diagnostics, i, &text)) continue;
        text.length = strcspn(buffer_text(&text), "\n");
        const char *message = strstr(buffer_text(&text), ": ");
        if (message && strcasestr(message, word)) return true;
    }
    return false;
}

static void check_refusal(struct case_runner *runner, bool loaded) {
    struct case_file *file = runner->file;
    const char *word = runner->options.mentions ? runner->options.mentions : "";
    if (loaded) {
        case_fail(file, runner->options.pipeline->pos, "the pipeline should be refused, but it is valid\n");
    } else if (!an_error_mentions(runner->inputs.trial.diagnostics, word)) {
        case_fail(file, node_pos(file->root, "mentions"), "the pipeline is refused, but no error mentions '%s':\n",
                  word);
        diagnostics_render(runner->inputs.trial.diagnostics, &file->failures);
    }
}

static const struct capture *sink_named(const struct trial *trial, const struct node *key, struct error *err) {
    const char *name = key->scalar.text;
    const struct capture *capture = *name ? trial_capture(trial, name) : NULL;
    if (!capture && strcmp(name, "rejects") == 0) capture = trial_capture(trial, TRIAL_REJECTS);
    if (capture) return capture;
    struct suggestion suggestion = {.wanted = name};
    suggestion_offer(&suggestion, "rejects");
    for (size_t i = 0; i < trial->capture_count; i++)
        if (trial_is_users(trial->captures[i])) suggestion_offer(&suggestion, trial->captures[i]->name);
    error_at(err, key->pos, "the pipeline has no sink '%s'%s", name, suggestion_hint(&suggestion));
    return NULL;
}

static bool check_sink(struct case_runner *runner, const struct node_entry *entry, struct error *err) {
    struct case_file *file = runner->file;
    const struct capture *capture = sink_named(&runner->inputs.trial, entry->key, err);
    struct rows want = {0};
    if (!capture || !rows_from_node(entry->value, file->arena, &want, err)) return false;
    struct rows got = rows_of_capture(capture, file->arena);
    if (!rows_align(&want, &got, capture, entry->key->pos, file->arena, err)) return false;
    struct buffer diff = {.arena = file->arena};
    if (rows_differ(want, got, runner->options.ordered, capture->schema, &diff))
        case_fail(file, entry->key->pos, "run %zu, '%s': %s", runner->number, entry->key->scalar.text,
                  buffer_text(&diff));
    return true;
}

/* The rows that the first batch from `*id` on with any gave to all sinks. */
static struct rows next_batch(const struct trial *trial, int64_t *id, int64_t end_id, struct arena *arena) {
    struct rows rows = {0};
    for (; *id < end_id && !rows.count; ++*id)
        for (size_t i = 0; i < trial->capture_count; i++)
            for (size_t j = 0; trial_is_users(trial->captures[i]) && j < trial->captures[i]->batch_count; j++)
                if (trial->captures[i]->batches[j].id == *id)
                    rows_add_captured(&rows, &trial->captures[i]->batches[j], arena);
    return rows;
}

static bool check_batches(struct case_runner *runner, const struct node *batches, const struct foreground *run,
                          struct error *err) {
    struct case_file *file = runner->file;
    int64_t id = run->first_batch_id;
    for (size_t i = 0;; i++) {
        struct rows want = {0},
                    got = next_batch(&runner->inputs.trial, &id, run->first_batch_id + run->batches, file->arena);
        if (i >= batches->count && !got.count) return true;
        const struct node *node = i < batches->count ? batches->entries[i].value : batches;
        if (i < batches->count && !rows_from_node(node, file->arena, &want, err)) return false;
        struct buffer diff = {.arena = file->arena};
        if (!rows_differ(want, got, runner->options.ordered, NULL, &diff)) continue;
        case_fail(file, node->pos, "run %zu, output %zu: %s", runner->number, i + 1, buffer_text(&diff));
        return true;
    }
}

static bool check_run(struct case_runner *runner, const struct case_run *run, const struct foreground *outcome,
                      struct error *err) {
    const char *schemaless = case_inputs_without_schema(&runner->inputs);
    if (!runner->inputs.trial.capture_count && (run->expect || schemaless))
        return error_at(err, node_pos(runner->file->root, "runs"),
                        "nothing ran, since %s has no schema and nothing to infer one from; give it rows, or add "
                        "`schemas: {%s: DDL}` to the case",
                        schemaless ? schemaless : "a source", schemaless ? schemaless : "NAME");
    for (size_t i = 0; run->expect && i < run->expect->count; i++)
        if (!check_sink(runner, &run->expect->entries[i], err)) return false;
    return !run->batches || check_batches(runner, run->batches, outcome, err);
}

/* False when the runs after it would tell nothing more. */
static bool execute_run(struct case_runner *runner, size_t index) {
    struct case_file *file = runner->file;
    struct trial *trial = &runner->inputs.trial;
    const struct case_run *run = &runner->runs[index];
    runner->number = index + 1;
    for (size_t i = 0; i < trial->capture_count; i++) {
        trial->captures[i]->batches = NULL;
        trial->captures[i]->batch_count = 0;
    }
    struct error err;
    AUTO_BUFFER struct buffer warnings = {0};
    struct foreground outcome = {trial->diagnostics, run->flush, &warnings, true};
    if (!case_inputs_give(&runner->inputs, runner->options.runs->entries[index].value, &err))
        return diagnose_error(file->diagnostics, &err);
    if (!foreground_run(&outcome, trial->pipeline, &err))
        case_fail_with(file, trial->diagnostics, &err);
    else if (!check_run(runner, run, &outcome, &err))
        return diagnose_error(file->diagnostics, &err);
    if (!file->failures.length) return true;
    for (struct str rest = buffer_str(&warnings), line; str_take_line(&rest, &line);)
        buffer_printf(&file->failures, "warning: %.*s\n", STR_ARGS(line));
    return false;
}

static void execute(struct case_runner *runner) {
    struct case_file *file = runner->file;
    const struct case_options *options = &runner->options;
    static const struct node no_runs = {.kind = NODE_LIST};
    bool is_inline = options->pipeline->kind == NODE_MAP;
    runner->inputs.file = file;
    runner->inputs.pipeline = is_inline ? options->pipeline : NULL;
    runner->inputs.runs = options->runs ? options->runs : &no_runs;
    runner->inputs.schemas = options->schemas;
    case_inputs_attach(&runner->inputs);
    bool loaded = load_with_variables(
        runner, is_inline ? file->path : config_path(options->pipeline->scalar.text, file->path, file->arena));
    if (options->refused || options->mentions)
        check_refusal(runner, loaded);
    else if (!loaded)
        diagnostics_render(runner->inputs.trial.diagnostics, &file->failures);
    else
        for (size_t i = 0; i < runner->inputs.runs->count && execute_run(runner, i); i++) continue;
}

void pipeline_case_run(struct case_file *file) {
    struct case_runner runner = {.file = file};
    struct error err;
    if (!read_case(&runner)) return;
    if (trial_open(&runner.inputs.trial, &err))
        execute(&runner);
    else
        diagnose_error(file->diagnostics, &err);
    trial_close(&runner.inputs.trial);
}
