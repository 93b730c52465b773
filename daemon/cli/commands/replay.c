#include "connectors/list.h"
#include "core/base/memory.h"
#include "core/os/fs.h"
#include "daemon/cli/foreground.h"
#include "daemon/cli/pipeline_operand.h"
#include "daemon/cli/replay_input.h"
#include "daemon/service/log.h"

#include <inttypes.h>

enum { FLAG_SOURCE, FLAG_STEP, FLAG_AGAIN };

/* The other sources are given nothing, so their positions stay and their systems are not reached. */
struct replay {
    struct stand_ins stand_ins;
    const char *id;
    struct replay_input input;
    struct replay_group group; /* The one that is being replayed. */
    struct replay_batch nothing;
    size_t taken, repeated;         /* Items of all groups so far. */
    const struct source_type *type; /* Of the source with that id. */
    struct buffer ids;
};

static struct source *bind_source(struct stand_ins *self, const struct source_type *type,
                                  const struct connector_binding *binding) {
    struct replay *replay = (struct replay *)self;
    struct source *real = type->bind(binding);
    if (!real || binding->is_table) return real;
    const struct node *own_id = node_get(binding->node, "id");
    const char *id = own_id && own_id->kind == NODE_SCALAR ? own_id->scalar.text : binding->name;
    const char *listed = arena_printf(binding->arena, " '%s'", id);
    if (!strstr(buffer_text(&replay->ids), listed)) buffer_append_text(&replay->ids, listed);
    if (strcmp(id, replay->id) != 0) return replay_source_bind(binding, real, &replay->nothing);
    replay->type = type;
    replay->input.source = arena_strdup(replay->input.arena, binding->name);
    return replay_source_bind(binding, real, &replay->group.replay_batch);
}

static const char *route(struct stand_ins *self, int64_t *rows) {
    const struct replay_group *group = &((struct replay *)self)->group;
    *rows = group->has_files ? INT64_MAX : (int64_t)(group->replay_batch.count + group->further_rows);
    return group->replay_batch.count ? group->step : NULL;
}

/* The source's own group goes last, since its rows alone are new to the watermark. */
static bool run_groups(struct replay *replay, struct foreground *run, struct pipeline *pipeline, struct error *err) {
    for (size_t i = replay->input.group_count; i-- > 0;) {
        replay->group = replay->input.groups[i];
        const struct replay_batch *replay_batch = &replay->group.replay_batch;
        if (replay_batch->count && !foreground_run(run, pipeline, err)) return false;
        if (replay_batch->count && !replay_batch->taken)
            return error_set(err, ERR_FATAL,
                             "nothing was replayed: a source has no schema yet; run the pipeline first");
        replay->taken += replay_batch->count;
        replay->repeated += replay_batch->repeated;
    }
    return true;
}

static void print_count(size_t count, const char *what) {
    if (count) printf("%zu %s\n", count, what);
}

static bool print_outcome(const struct replay *replay, const struct foreground *run, struct error *err) {
    const struct replay_input *input = &replay->input;
    print_count(input->late, "left out: late, as they would be again");
    print_count(input->foreign, "left out: from another source or pipeline");
    print_count(input->without_record, "left out: they hold no record of a source");
    print_count(input->cut, "left out: too long, so only their start was kept; copy each from its `origin` into a file "
                            "of the source's format, and replay that");
    print_count(replay->repeated, "left out: records or files that were replayed before; --again replays them too");
    if (!replay->taken)
        return replay->repeated ||
               error_set(err, ERR_FATAL, "nothing was replayed: there is no record for this source in what was given");
    printf("Replayed %" PRId64 " record%s: %" PRId64 " row%s out, %" PRId64 " rejected.\n", run->rows_in,
           plural(run->rows_in), run->rows_out, plural(run->rows_out), run->rows_rejected);
    return true;
}

static bool feed(struct replay *replay, const struct pipeline_file *file, const struct arguments *arguments,
                 struct error *err) {
    const char *checkpoint = pipeline_checkpoint_path(file->pipeline);
    if (!replay->type)
        return error_set(err, ERR_FATAL, "%s has no source with the id '%s'; it has%s", file->path, replay->id,
                         buffer_text(&replay->ids));
    if (!replay->type->open_replay)
        return error_set(err, ERR_FATAL, "source '%s' is of type %s, which decodes no records", replay->id,
                         replay->type->name);
    if (!fs_exists(checkpoint))
        return error_set(
            err, ERR_FATAL,
            "there is no checkpoint at %s; the pipeline has not run yet, or it runs with another --state-dir",
            checkpoint);
    replay->input.pipeline = pipeline_name(file->pipeline);
    replay->input.step = arguments->values[FLAG_STEP];
    replay->input.once = !arguments->values[FLAG_AGAIN];
    struct foreground run = {.diagnostics = file->diagnostics};
    if (!replay_input_read(&replay->input, arguments->operands + 1, arguments->operand_count - 1, err)) return false;
    return run_groups(replay, &run, file->pipeline, err) && print_outcome(replay, &run, err);
}

/* `checked` is the file as it is. It is loaded again, with stand-ins for its sources. */
static enum exit_status replay_file(const struct pipeline_file *checked, const struct arguments *arguments) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct replay replay = {{.bind_source = bind_source, .route = route}, arguments->values[FLAG_SOURCE], {arena}};
    replay.ids.arena = arena;
    struct connector_list connectors = all_connectors;
    connectors.stand_ins = &replay.stand_ins;
    AUTO_FREE char *state_dir = path_folder(pipeline_checkpoint_path(checked->pipeline));
    CLEANUP(pipeline_file_clear) struct pipeline_file file = {.path = checked->path, .diagnostics = diagnostics_new()};
    file.pipeline = pipeline_load(file.path, state_dir, &connectors, file.diagnostics);

    struct error err;
    log_start(LOG_TEXT, REPORT_INFO);
    if (!file.pipeline) {
        log_diagnostics(NULL, file.diagnostics);
        return EXIT_CONFIG;
    }
    if (feed(&replay, &file, arguments, &err)) return EXIT_OK;
    (void)fflush(stdout);
    return print_file_error(&file, &err);
}

static enum exit_status replay(const struct arguments *arguments) {
    if (arguments->operand_count < 2 || !arguments->values[FLAG_SOURCE])
        return usage_error(arguments->command, "name the pipeline file, its --source, and the records to replay");
    return with_pipeline_file(arguments, 0, replay_file);
}

const struct command replay_command = {
    .name = "replay",
    .operands = "FILE --source ID PATH...",
    .summary = "feed corrected records back through a source",
    .details = "Runs records through the source's decoder and the pipeline. PATH is a file or a folder: rows of\n"
               "`rejects` with a corrected `record`, or files in the source's own format. A record that a step or\n"
               "a sink rejected goes only there, since the other branches have had it.\n"
               "What was replayed before is left out. The pipeline must be stopped or paused.",
    .example = "weir replay clicks.yaml --source clicks corrected.json",
    .flags =
        {
            [FLAG_SOURCE] = {"source", "ID", "the source whose records these are"},
            [FLAG_STEP] = {"step", "NAME", "the step or sink that alone gets files in the source's format",
                           .once = true},
            [FLAG_AGAIN] = {"again", NULL, "also replay what was replayed before"},
        },
    .takes_more_operands = true,
    .run = replay,
};
