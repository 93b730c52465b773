/*
 * The `exec` sink, and the one to copy for a new sink. The program gets a committed batch as a file, not a pipe: if
 * weir died while writing to a pipe, the program would take the part that it got for the whole batch.
 */
#include "config/program.h"
#include "connectors/common/formats/encoder.h"
#include "connectors/common/staging/spooled_sink.h"
#include "core/base/crash_point.h"
#include "core/os/temp_file.h"
#include "core/os/wait.h"
#include "core/time/interval_text.h"

#include <inttypes.h>

extern const struct sink_type exec_sink;

struct exec_options {
    struct program_options program;
    int64_t timeout_us;
    struct option_choice format;
};

static const struct option_def option_defs[] = {
    {"The program", OPT_GROUP, offsetof(struct exec_options, program), .table = program_option_defs},
    {"timeout", OPT_DURATION, offsetof(struct exec_options, timeout_us), .fallback = "5 minutes", .min = US_PER_MS,
     .doc = "A program that has not ended by then is killed, and gets the batch again."},
    {"format", OPT_VARIANT, offsetof(struct exec_options, format), .fallback = "json",
     .variant = formats_to_write_lines},
    {0},
};

struct exec {
    struct spooled_sink spooled;
    const char *name;
    struct program program;
    int64_t timeout_us;
    const struct fit *fit;
    const struct encoder *encoder;
};

static struct sink *exec_bind(const struct connector_binding *binding) {
    const struct exec_options *options = binding->options;
    struct exec *exec = ARENA_NEW(binding->arena, struct exec);
    /* It keeps no commit marker outside, so the command may be edited. */
    exec->spooled.base = (struct sink){.type = &exec_sink,
                                       .identity = "a program",
                                       .delivery = "at least once: a repeat has the same WEIR_BATCH_ID and rows"};
    exec->name = binding->name;
    exec->timeout_us = options->timeout_us;
    bool good = program_bind(&options->program, &exec->program, binding->arena, binding->diagnostics);
    struct connector_binding held = *binding;
    exec->spooled.rescuer = rescuer_bind(binding);
    exec->fit = encoder_fit(exec->spooled.rescuer, options->format.type, NULL, &held);
    exec->encoder = encoder_bind(&held, &options->format, NULL, FRAMING_STREAM);
    if (!good || !exec->encoder) return NULL;
    exec->spooled.header = &exec->encoder->header;
    exec->spooled.publishes_empty = binding->mode == MODE_COMPLETE;
    return &exec->spooled.base;
}

static bool exec_encode(struct sink *base, struct piece *piece, const struct batch *batch, void **chunk) {
    const struct exec *exec = (struct exec *)base;
    struct buffer lines = {.arena = piece->arena};
    batch = fit_or_reject(exec->fit, piece, batch);
    encode_lines(exec->encoder, batch, batch->selection, &lines);
    *chunk = arena_copy(piece->arena, &(struct str){lines.data, lines.length}, sizeof(struct str));
    return true;
}

struct input {
    struct temp_file file;
    const struct cancel *stopping;
};

static void input_close(struct input *input) { temp_file_close(&input->file); }

static bool write_record(void *context, struct str record, struct error *err) {
    struct input *input = context;
    return cancel_is_set(input->stopping) ? error_cancelled(err) : temp_file_append(&input->file, record, err);
}

static bool write_input(const struct spool *spool, struct commit_marker marker, struct str receipt, struct input *input,
                        struct error *err) {
    return temp_file_open(&input->file, spool->context->checkpoint_path, err) &&
           spool_read(spool, marker, receipt, write_record, input, err);
}

static struct program program_for(const struct exec *exec, struct commit_marker marker, struct arena *arena) {
    const char **variables = NULL;
    size_t count = 0;
    ARENA_PUSH(arena, variables, count, arena_printf(arena, "WEIR_BATCH_ID=%" PRId64, marker.batch_id));
    ARENA_PUSH(arena, variables, count, arena_printf(arena, "WEIR_CHECKPOINT_ID=%s", marker.checkpoint_id));
    for (const char *const *variable = exec->program.environment; *variable; variable++)
        ARENA_PUSH(arena, variables, count, *variable);
    ARENA_PUSH(arena, variables, count, NULL);
    return (struct program){exec->program.words, variables, exec->program.folder};
}

static bool await_success(const struct exec *exec, struct child *child, struct commit_marker marker,
                          struct error *err) {
    const struct connector_context *context = exec->spooled.spool.context;
    if (!child_wait(child, context->stopping, exec->timeout_us) && cancel_is_set(context->stopping))
        return error_cancelled(err);

    AUTO_BUFFER struct buffer outcome = {0};
    buffer_printf(&outcome, "'%s', given batch %" PRId64 ", ", exec->program.words[0], marker.batch_id);
    if (child->ended)
        child_append_ending(child, &outcome);
    else
        buffer_printf(&outcome, "did not end within its timeout of %s", duration_text(exec->timeout_us).text);
    child_append_tail(child, &outcome);
    if (!child->ended || child->status != 0) return error_set(err, ERR_TRANSIENT, "%s", buffer_text(&outcome));
    report(context->reporter, REPORT_DEBUG, "sink '%s': %s", exec->name, buffer_text(&outcome));
    return true;
}

static bool exec_publish(struct sink *base, struct commit_marker marker, struct str receipt, struct error *err) {
    const struct exec *exec = (struct exec *)base;
    AUTO_ARENA struct arena *arena = arena_new();
    CLEANUP(input_close) struct input input = {.stopping = exec->spooled.spool.context->stopping};
    struct program program = program_for(exec, marker, arena);
    struct child child;
    if (!write_input(&exec->spooled.spool, marker, receipt, &input, err) ||
        !child_start(&child, &program, input.file.fd, err))
        return false;
    CRASH_POINT("exec_started");
    bool succeeded = await_success(exec, &child, marker, err);
    child_stop(&child, 0);
    if (!succeeded) return false;
    CRASH_POINT("exec_ended");
    return true;
}

const struct sink_type exec_sink = {
    .name = "exec",
    .doc = "Runs a [program](calls.md#exec) for each batch, with the rows on its standard input, at least once.",
    .options = option_defs,
    .options_size = sizeof(struct exec_options),
    .modes = 1U << MODE_APPEND | 1U << MODE_UPDATE | 1U << MODE_COMPLETE,
    .bind = exec_bind,
    .open = spooled_open,
    .begin = spooled_begin,
    .encode = exec_encode,
    .append = spooled_append,
    .stage = spooled_stage,
    .publish = exec_publish,
    .release = spooled_release,
    .close = spooled_close,
};
