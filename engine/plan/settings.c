/* The options of the file itself: its top level, and what every source, table, stream and sink takes. */
#include "config/connections.h"
#include "core/os/clock.h"
#include "core/os/fs.h"
#include "core/text/suggest.h"
#include "core/time/interval_text.h"
#include "core/time/time_zone.h"
#include "engine/operators/steps.h"
#include "engine/plan/plan.h"

#include <ctype.h>
#include <stdlib.h>

struct file_options {
    struct settings settings;
    const char *trigger, *time_zone, *max_rejects, *max_late;
    const struct node *connections;
    struct snippet_list include;
};

#define SETTING(field) offsetof(struct file_options, settings.field)

static const struct option_def file_option_defs[] = {
    {.name = "name",
     .type = OPT_STRING,
     .offset = SETTING(name),
     .doc = "Names the pipeline in the log and in its checkpoint. By default, the file's name without its extension."},
    {.name = "checkpoint",
     .type = OPT_PATH,
     .offset = SETTING(checkpoint),
     .doc = "The SQLite file that holds positions and state. By default, `NAME.db` in the state folder."},
    {.name = "enabled",
     .type = OPT_BOOL,
     .offset = SETTING(enabled),
     .fallback = "true",
     .doc = "When false, the pipeline is checked but not run."},
    {.name = "trigger",
     .type = OPT_STRING,
     .offset = offsetof(struct file_options, trigger),
     .fallback = "default",
     .doc = "`default` runs a batch as soon as there is data, but spaces a trickle's small batches by the files that "
            "they make, up to a minute apart. "
            "A duration runs batches at that interval, and `0 seconds` without a pause. `available_now` reads what is "
            "there, then "
            "stops. `real_time` runs rows as they arrive."},
    {.name = "checkpoint_interval",
     .type = OPT_DURATION,
     .offset = SETTING(checkpoint_interval_us),
     .fallback = "5 seconds",
     .min = US_PER_MS,
     .doc = "For `real_time`: how long a batch stays open before it commits."},
    {.name = "time_zone",
     .type = OPT_STRING,
     .offset = offsetof(struct file_options, time_zone),
     .fallback = "UTC",
     .doc = "For calendar functions, for text that names no zone, and for output."},
    {.name = "on_error",
     .type = OPT_CHOICE,
     .offset = SETTING(on_error),
     .fallback = "reject",
     .choices = (const char *const[]){"reject", "fail", NULL},
     .doc = "`reject` sends a malformed record, or a row for which an expression fails, to `rejects`. `fail` stops the "
            "pipeline at the first."},
    {.name = "max_rejects",
     .type = OPT_STRING,
     .offset = offsetof(struct file_options, max_rejects),
     .fallback = "50%",
     .doc = "A share or a count. A batch with more `malformed`, `error` and `sink` rows stops the pipeline. A share "
            "applies from 1,000 such rows, and lets one wholly bad file among good ones pass."},
    {.name = "max_late",
     .type = OPT_STRING,
     .offset = offsetof(struct file_options, max_late),
     .doc = "A share or a count. A batch with more late rows stops the pipeline before it commits."},
    {.name = "late_rows",
     .type = OPT_CHOICE,
     .offset = SETTING(late_rows),
     .fallback = "keep",
     .choices = (const char *const[]){"keep", "drop", NULL},
     .doc = "`keep` sends late rows to `rejects`, with a warning. `drop` only counts them."},
    {.name = "rejects_limit",
     .type = OPT_SIZE,
     .offset = SETTING(rejects_limit),
     .fallback = "1 GiB",
     .min = 1,
     .doc = "Once the default rejects folder is this large, a rejected row holds the pipeline until there is room."},
    {.name = "memory_limit",
     .type = OPT_SIZE,
     .offset = SETTING(memory_limit),
     .fallback = "1 GiB",
     .min = 1024,
     .doc = "Covers state, tables and buffers. State beyond it is read from the checkpoint as needed. The default is "
            "lower where [the machine](memory.md#the-default) has too little for all its pipelines."},
    {.name = "disk_reserve",
     .type = OPT_SIZE,
     .offset = SETTING(disk_reserve),
     .fallback = "64 MiB",
     .doc = "No batch starts while the disk of the checkpoint or of a sink has less than this free."},
    {.name = "sources",
     .type = OPT_NODE,
     .offset = SETTING(sources),
     .required = true,
     .doc = "Names, each with a source."},
    {.name = "tables",
     .type = OPT_NODE,
     .offset = SETTING(tables),
     .doc = "Names, each with a table for joins. Each batch sees a table's latest version."},
    {.name = "streams",
     .type = OPT_NODE,
     .offset = SETTING(streams),
     .doc = "Names, each with `from` and `steps`, or with `sql`."},
    {.name = "sinks", .type = OPT_NODE, .offset = SETTING(sinks), .required = true, .doc = "Names, each with a sink."},
    {.name = "connections",
     .type = OPT_NODE,
     .offset = offsetof(struct file_options, connections),
     .doc = "Names, each with options that sources, tables and sinks take up with `connection`."},
    {.name = "include",
     .type = OPT_LIST,
     .offset = offsetof(struct file_options, include),
     .doc = "Files that hold more `connections`, and nothing else."},
    {0},
};

#define CONNECTOR(field) offsetof(struct connector_options, field)
#define TYPE_OPTION                                                                                                    \
    {                                                                                                                  \
        .name = "type", .type = OPT_SNIPPET, .offset = CONNECTOR(type), .required = true,                              \
        .doc = "Which connector it is."                                                                                \
    }
#define CONNECTION_OPTION                                                                                              \
    {                                                                                                                  \
        .name = "connection", .type = OPT_STRING, .offset = CONNECTOR(connection),                                     \
        .doc = "An entry of `connections`, which gives the options that are not given here."                           \
    }
#define ID_OPTION                                                                                                      \
    {                                                                                                                  \
        .name = "id", .type = OPT_STRING, .offset = CONNECTOR(id),                                                     \
        .doc = "Under which the checkpoint knows it; by default its name. Set it to the old name when you rename."     \
    }

const char *const mode_names[] = {"append", "update", "complete", NULL};

const struct option_def source_option_defs[] = {
    TYPE_OPTION,
    CONNECTION_OPTION,
    ID_OPTION,
    {.name = "watermark",
     .type = OPT_NODE,
     .offset = CONNECTOR(watermark),
     .doc = "The options of a `watermark` step, such as `{column: ts, delay: 10 minutes}`."},
    {0},
};

const struct option_def table_option_defs[] = {TYPE_OPTION, CONNECTION_OPTION, {0}};

const struct option_def sink_option_defs[] = {
    TYPE_OPTION,
    CONNECTION_OPTION,
    ID_OPTION,
    {.name = "from",
     .type = OPT_SNIPPET,
     .offset = CONNECTOR(from),
     .required = true,
     .doc = "The source or stream that it writes, or `rejects`."},
    {.name = "mode",
     .type = OPT_CHOICE,
     .offset = CONNECTOR(mode),
     .fallback = "append",
     .choices = mode_names,
     .doc = "`append` writes each row once, when it is final. `update` writes the groups that a batch touched. "
            "`complete` writes all groups in every batch."},
    {.name = "batch_id_column",
     .type = OPT_SNIPPET,
     .offset = CONNECTOR(batch_id_column),
     .doc = "Adds a column of this name with the batch's number."},
    {0},
};

const struct option_def stream_option_defs[] = {
    {.name = "from",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct stream_options, from),
     .doc = "The source, table or stream that it starts from, or `rejects`."},
    {.name = "steps",
     .type = OPT_NODE,
     .offset = offsetof(struct stream_options, steps),
     .doc = "A list of steps, each a name with its arguments, applied in order."},
    {.name = "sql",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct stream_options, sql),
     .doc = "In place of `from` and `steps`: one Spark SQL query over the sources, tables and other streams."},
    {.name = "id",
     .type = OPT_LIST,
     .offset = offsetof(struct stream_options, ids),
     .doc = "With `sql`: the ids under which the checkpoint knows the query's stateful steps, the innermost first."},
    {0},
};

const struct option_topic *pipeline_file_topics(void) {
    static const struct option_topic topics[] = {
        {"The file", "One file is one pipeline with one checkpoint.", file_option_defs},
        {"Every source", "Sources, tables and streams share one set of names.", source_option_defs},
        {"Every table",
         "A table is held in memory, or in a temporary file if it is too large, and is brought up to date when it has "
         "changed.",
         table_option_defs},
        {"Every stream", "A stream is another's rows after some steps, or the rows of a query.", stream_option_defs},
        {"Every sink", "All sinks of a pipeline share its batches.", sink_option_defs},
        {0},
    };
    return topics;
}

struct option_topic pipeline_step_topic(size_t index) {
    for (size_t i = 0; all_steps[i]; i++)
        if (i == index)
            return (struct option_topic){all_steps[i]->name, all_steps[i]->doc, all_steps[i]->options,
                                         all_steps[i]->takes_id};
    return (struct option_topic){0};
}

static void read_trigger(struct settings *settings, const char *text, struct pos pos, struct diagnostics *diagnostics) {
    struct error err;
    if (strcmp(text, "default") == 0) return;
    if (strcmp(text, "available_now") == 0) {
        settings->trigger = TRIGGER_AVAILABLE_NOW;
    } else if (strcmp(text, "real_time") == 0) {
        settings->trigger = TRIGGER_REAL_TIME;
    } else if (strcmp(text, "once") == 0) {
        diagnose(diagnostics, pos, "Spark has replaced trigger 'once' with 'available_now'; use that");
    } else if (strcmp(text, "continuous") == 0) {
        diagnose(diagnostics, pos, "there is no trigger 'continuous'; use its successor 'real_time'");
    } else if (isalpha((unsigned char)*text)) {
        struct suggestion suggestion = {.wanted = text};
        suggestion_offer(&suggestion, "default");
        suggestion_offer(&suggestion, "available_now");
        suggestion_offer(&suggestion, "real_time");
        diagnose(diagnostics, pos,
                 "trigger must be default, available_now, real_time or a duration such as 10 seconds, not '%s'%s", text,
                 suggestion_hint(&suggestion));
    } else if (!duration_parse(str_of(text), pos, &settings->interval_us, &err)) {
        diagnose_error(diagnostics, &err);
    } else if (settings->interval_us < 0) {
        diagnose(diagnostics, pos, "a trigger's interval cannot be negative");
    } else {
        settings->trigger = settings->interval_us ? TRIGGER_INTERVAL : TRIGGER_AT_ONCE;
    }
}

/* Without `text` there is no limit. */
static struct row_limit read_row_limit(const struct node *root, const char *name, const char *text,
                                       struct diagnostics *diagnostics) {
    if (!text) return (struct row_limit){INT64_MAX};
    char *end;
    double number = strtod(text, &end);
    if (!isdigit((unsigned char)*text)) number = -1;
    if (number >= 0 && number <= 100 && strcmp(end + (*end == ' '), "%") == 0)
        return (struct row_limit){-1, number / 100};
    if (number >= 0 && number < 1e18 && !text[strspn(text, "0123456789")]) return (struct row_limit){(int64_t)number};
    diagnose(diagnostics, node_pos(root, name),
             "%s must be a share from 0%% to 100%% or a whole number of rows, not '%s'", name, text);
    return (struct row_limit){INT64_MAX};
}

/* `path` without its last extension. */
static const char *stem_of(struct arena *arena, const char *path) {
    const char *name = path_name(path), *dot = strrchr(name, '.');
    return dot && dot != name ? arena_strndup(arena, path, (size_t)(dot - path)) : path;
}

static bool fit_for_a_file_name(const char *name) {
    for (const char *at = name; *at; at++)
        if (*at == '/' || iscntrl((unsigned char)*at)) return false;
    return *name && *name != '.' && strlen(name) <= 200;
}

static void check_names(const struct node **map, const char *what, bool required, struct diagnostics *diagnostics) {
    if (!*map || ((*map)->kind == NODE_MAP && (*map)->count)) return;
    if ((*map)->kind == NODE_LIST || (*map)->kind == NODE_SCALAR)
        diagnose(diagnostics, (*map)->pos, "%s must be a mapping of names to their options, not %s", what,
                 node_kind_name(*map));
    else if (required)
        diagnose(diagnostics, (*map)->pos, "%s needs at least one entry: a name with its options", what);
    *map = NULL;
}

void settings_read(struct pipeline *pipeline, const struct node *root, const char *state_dir,
                   struct diagnostics *diagnostics) {
    struct arena *arena = pipeline->file_arena;
    struct file_options options = {0};
    options_read(root, "the pipeline", &(struct option_set){file_option_defs, &options}, 1, arena, diagnostics);
    struct settings *settings = &pipeline->settings;
    *settings = options.settings;

    settings->has_memory_limit = node_get(root, "memory_limit") != NULL;
    if (!settings->name) settings->name = stem_of(arena, path_name(pipeline->path));
    if (!fit_for_a_file_name(settings->name))
        diagnose(
            diagnostics, node_pos(root, "name"),
            "a pipeline's name also names its checkpoint, so it cannot be empty, start with a dot or hold a slash; "
            "set `name` to something like page_views");
    if (!settings->checkpoint) settings->checkpoint = arena_printf(arena, "%s/%s.db", state_dir, settings->name);
    pipeline->rejects_path = arena_printf(arena, "%s.rejects", stem_of(arena, settings->checkpoint));

    if (options.trigger) read_trigger(settings, options.trigger, node_pos(root, "trigger"), diagnostics);
    if (settings->trigger != TRIGGER_REAL_TIME && node_get(root, "checkpoint_interval"))
        diagnose(diagnostics, node_pos(root, "checkpoint_interval"),
                 "checkpoint_interval is for 'trigger: real_time'; with other triggers every batch commits at once");
    settings->max_rejects = read_row_limit(root, "max_rejects", options.max_rejects, diagnostics);
    settings->max_late = read_row_limit(root, "max_late", options.max_late, diagnostics);
    settings->max_late_pos = node_pos(root, "max_late");
    struct error err;
    settings->zone = time_zone_require(str_of(options.time_zone ? options.time_zone : "UTC"), ERR_CONFIG, &err);
    if (!settings->zone) {
        diagnose(diagnostics, node_pos(root, "time_zone"), "%s", err.message);
        settings->zone = time_zone_utc();
    }

    check_names(&settings->sources, "sources", true, diagnostics);
    check_names(&settings->tables, "tables", false, diagnostics);
    check_names(&settings->streams, "streams", false, diagnostics);
    check_names(&settings->sinks, "sinks", true, diagnostics);

    struct connections connections = connections_read(options.connections, options.include, arena, diagnostics);
    settings->sources = connections_apply(&connections, settings->sources, arena, diagnostics);
    settings->tables = connections_apply(&connections, settings->tables, arena, diagnostics);
    settings->sinks = connections_apply(&connections, settings->sinks, arena, diagnostics);
}
