#include "connectors/list.h"
#include "core/fs.h"
#include "core/memory.h"
#include "daemon/catalog.h"
#include "daemon/foreground.h"
#include "daemon/log.h"
#include "daemon/replay_input.h"

#include <inttypes.h>

enum { FLAG_SOURCE, FLAG_AGAIN };

/* The other sources are given nothing, so their positions stay and their systems are not reached. */
struct replay {
    struct stand_ins stand_ins;
    const char *id;
    struct replay_input input;
    struct gift nothing;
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
    if (strcmp(id, replay->id) != 0) return given_records_bind(binding, real, &replay->nothing);
    replay->type = type;
    replay->input.source = arena_strdup(replay->input.arena, binding->name);
    return given_records_bind(binding, real, &replay->input.gift);
}

static void tell_count(size_t count, const char *what) {
    if (count) printf("%zu %s\n", count, what);
}

static bool tell_outcome(const struct replay *replay, const struct foreground *run, struct error *err) {
    const struct replay_input *input = &replay->input;
    tell_count(input->late, "left out: late, as they would be again");
    tell_count(input->foreign, "left out: from another source or pipeline");
    tell_count(input->without_record, "left out: they hold no record of a source");
    tell_count(input->gift.repeated, "left out: records or files that were replayed before; --again replays them too");
    if (!input->gift.taken) {
        if (input->gift.repeated && !input->gift.count) return true;
        return error_set(err, ERR_FATAL, "nothing was replayed: %s",
                         input->gift.count ? "a source has no schema yet; run the pipeline first"
                                           : "there is no record for this source in what was given");
    }
    if (!input->gift.repeated)
        tell_count(input->past_source, "had been rejected after the source: a sink that took one then has it twice");
    printf("Replayed %" PRId64 " record%s: %" PRId64 " row%s out, %" PRId64 " rejected.\n", run->rows_in,
           run->rows_in == 1 ? "" : "s", run->rows_out, run->rows_out == 1 ? "" : "s", run->rows_rejected);
    return true;
}

static bool feed(struct replay *replay, const struct catalog_entry *entry, const struct arguments *arguments,
                 struct error *err) {
    const char *checkpoint = pipeline_checkpoint_path(entry->pipeline);
    if (!replay->type)
        return error_set(err, ERR_FATAL, "%s has no source with the id '%s'; it has%s", entry->path, replay->id,
                         buffer_text(&replay->ids));
    if (!replay->type->open_given)
        return error_set(err, ERR_FATAL, "source '%s' is of type %s, which decodes no records", replay->id,
                         replay->type->name);
    if (!fs_exists(checkpoint))
        return error_set(
            err, ERR_FATAL,
            "there is no checkpoint at %s; the pipeline has not run yet, or it runs with another --state-dir",
            checkpoint);
    replay->input.pipeline = pipeline_name(entry->pipeline);
    replay->input.gift.once = !arguments->values[FLAG_AGAIN];
    struct foreground run = {.diagnostics = entry->diagnostics};
    if (!replay_input_read(&replay->input, arguments->operands + 1, arguments->operand_count - 1, err)) return false;
    return foreground_run(&run, entry->pipeline, err) && tell_outcome(replay, &run, err);
}

static enum exit_status replay(const struct arguments *arguments) {
    if (arguments->operand_count < 2 || !arguments->values[FLAG_SOURCE])
        return usage_error(arguments->command, "name the pipeline file, its --source, and the records to replay");
    struct arguments file_alone = *arguments;
    file_alone.operand_count = 1;
    AUTO_CATALOG struct catalog catalog = {0};
    enum exit_status status = catalog_load_one(&file_alone, &catalog);
    if (status != EXIT_OK) return status;

    struct replay replay = {{.bind_source = bind_source}, arguments->values[FLAG_SOURCE], {catalog.arena}};
    replay.ids.arena = catalog.arena;
    struct connector_list connectors = all_connectors;
    connectors.stand_ins = &replay.stand_ins;
    AUTO_FREE char *state_dir = path_folder(pipeline_checkpoint_path(catalog.entries->pipeline));
    struct catalog_entry entry = {.path = catalog.entries->path, .diagnostics = diagnostics_new()};
    entry.pipeline = pipeline_load(entry.path, state_dir, &connectors, entry.diagnostics);

    struct error err;
    log_start(LOG_TEXT, REPORT_INFO);
    if (!entry.pipeline) {
        log_diagnostics(NULL, entry.diagnostics);
        status = EXIT_CONFIG;
    } else if (!feed(&replay, &entry, arguments, &err)) {
        (void)fflush(stdout);
        status = catalog_print_error(&entry, &err);
    }
    pipeline_free(entry.pipeline);
    diagnostics_free(entry.diagnostics);
    return status;
}

const struct command replay_command = {
    .name = "replay",
    .operands = "FILE --source ID PATH...",
    .summary = "feed corrected records back through a source",
    .details = "Runs records through the source's decoder and the whole pipeline, as one batch. PATH is a file or\n"
               "a folder: rows of `rejects` with a corrected `record`, or files in the source's own format.\n"
               "What was replayed before is left out. The pipeline must be stopped or paused.",
    .example = "weir replay clicks.yaml --source clicks corrected.json",
    .flags =
        {
            [FLAG_SOURCE] = {"source", "ID", "the source whose records these are"},
            [FLAG_AGAIN] = {"again", NULL, "also replay what was replayed before"},
        },
    .run = replay,
};
