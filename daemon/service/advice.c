#include "daemon/service/advice.h"

#include "engine/description.h"
#include "engine/plan/plan.h"

#define PLAIN_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/:=@%"

/* Appends a space and one word for a POSIX shell. */
static void append_word(struct buffer *out, const char *word) {
    if (*word && !word[strspn(word, PLAIN_CHARACTERS)]) {
        buffer_printf(out, " %s", word);
        return;
    }
    buffer_append_text(out, " '");
    for (; *word; word++)
        if (*word == '\'')
            buffer_append_text(out, "'\\''");
        else
            buffer_append_char(out, *word);
    buffer_append_char(out, '\'');
}

static void append_flag(struct buffer *out, const char *name, const char *value) {
    if (!value || !*value) return;
    buffer_printf(out, " --%s", name);
    append_word(out, value);
}

static void begin_command(struct buffer *out, const char *verb, const struct pipeline_file *file) {
    buffer_printf(out, "`weir %s", verb);
    append_word(out, file->path);
}

/* Without its --state-dir, the command would act on another checkpoint. */
static void end_command(struct buffer *out, const struct pipeline_file *file) {
    AUTO_ARENA struct arena *arena = arena_new();
    const char *state_dir = file->pipeline->state_dir;
    if (strcmp(state_dir, default_state_dir(file->path, arena)) != 0) append_flag(out, "state-dir", state_dir);
    buffer_append_char(out, '`');
}

void advice_append_request(struct buffer *out, const struct pipeline_file *file, const char *verb,
                           const char *state_dir) {
    buffer_printf(out, "`weir %s", verb);
    append_word(out, pipeline_name(file->pipeline));
    if (strcmp(state_dir, SYSTEM_STATE_DIR) != 0) append_flag(out, "state-dir", state_dir);
    buffer_append_char(out, '`');
}

/* An option that would keep a source that was reset from reading all its input, or NULL. */
static const char *late_start(const struct node *source, bool has_failed) {
    /* A Delta source that starts at a given commit would again reach the commit on which it failed. */
    static const char *const commits[] = {"starting_version", "starting_timestamp"};
    for (size_t i = 0; i < COUNT_OF(commits); i++)
        if (option_is(source, commits[i], "latest") || (has_failed && node_get(source, commits[i]))) return commits[i];
    if (option_is(source, "starting_offsets", "latest")) return "starting_offsets";
    return option_is(source, "include_existing", "false") ? "include_existing" : NULL;
}

static void append_source_step(struct buffer *out, struct node_entry source, const char *failed_id) {
    const char *name = source.key->scalar.text;
    const struct node *id = node_get(source.value, "id");
    bool has_failed = failed_id && strcmp(id && id->kind == NODE_SCALAR ? id->scalar.text : name, failed_id) == 0;
    const char *option = late_start(source.value, has_failed);
    if (option) buffer_printf(out, "remove %s from source '%s', ", option, name);
    const struct node *after_read = node_get(source.value, "after_read");
    if (after_read && after_read->kind != NODE_NULL && !option_is(source.value, "after_read", "keep"))
        buffer_printf(out, "put back the files that source '%s' has read and removed, ", name);
}

/* Even a sink that merges has to be emptied: it would keep the keys that the input no longer has. */
static void append_sink_step(struct buffer *out, struct node_entry sink) {
    const char *name = sink.key->scalar.text;
    const struct node *options = sink.value;
    if (option_is(options, "type", "console") || option_is(options, "type", "memory")) return;
    if (option_is(options, "type", "kafka"))
        buffer_printf(out, "give sink '%s' a new topic, ", name);
    else if (option_is(options, "type", "http") || option_is(options, "type", "exec"))
        buffer_printf(out, "have the receiver of sink '%s' discard what it got, ", name);
    else if (node_get(options, "sql"))
        buffer_printf(out, "undo what the statements of sink '%s' have written, ", name);
    else if (option_is(options, "mode", "complete") && !node_get(options, "merge"))
        return;
    else if (node_get(options, "table"))
        buffer_printf(out, "empty the table of sink '%s', ", name);
    else
        buffer_printf(out, "move away the output of sink '%s', ", name);
}

/* This reads the options as written, because a pipeline that waits for a schema has no sinks bound. */
static void append_start_over(struct buffer *out, const struct pipeline_file *file, const struct remedy *remedy) {
    const struct node *sources = pipeline_source_nodes(file->pipeline), *sinks = pipeline_sink_nodes(file->pipeline);
    buffer_append_text(out, ". To compute everything again from what the sources hold now, ");
    size_t start = out->length;
    if (remedy->first) buffer_printf(out, "%s, ", remedy->first);
    for (size_t i = 0; sources && i < sources->count; i++) append_source_step(out, sources->entries[i], remedy->source);
    size_t before_sinks = out->length;
    for (size_t i = 0; sinks && i < sinks->count; i++) append_sink_step(out, sinks->entries[i]);
    bool writes_again = out->length > before_sinks;
    buffer_append_text(out, out->length > start ? "and then run " : "run ");
    begin_command(out, "reset", file);
    buffer_append_text(out, " --all");
    end_command(out, file);
    /* A pipeline that reads a folder or a topic would count the new output as more rows, without any error. */
    if (writes_again) buffer_append_text(out, "; a pipeline that reads this output has to start over too");
}

static void append_part_reset(struct buffer *out, const struct pipeline_file *file, const struct remedy *remedy) {
    buffer_printf(out, ". %s, run ", remedy->purpose);
    begin_command(out, "reset", file);
    append_flag(out, "source", remedy->source);
    append_flag(out, "to", remedy->to);
    append_flag(out, "step", remedy->step);
    append_flag(out, "sink", remedy->sink);
    end_command(out, file);
}

void advice_append(struct buffer *out, const struct pipeline_file *file, const struct remedy *remedy,
                   const char *running_in) {
    if (!file->pipeline) return; /* A preview has no checkpoint to act on. */
    if (remedy->needs_run) {
        buffer_append_text(out, ". Run ");
        begin_command(out, "run --available-now", file);
        end_command(out, file);
        buffer_append_text(out, " first");
    }
    if (remedy->starts_over) append_start_over(out, file, remedy);
    if (remedy->purpose) append_part_reset(out, file, remedy);
    if (!running_in || !(remedy->starts_over || remedy->purpose)) return;
    buffer_append_text(out, ". The pipeline is running, so begin with ");
    advice_append_request(out, file, "pause", running_in);
    buffer_append_text(out, " and end with ");
    advice_append_request(out, file, "resume", running_in);
}

bool advice_diagnose(const struct pipeline_file *file, const struct error *err, const char *running_in) {
    AUTO_BUFFER struct buffer advice = {0};
    advice_append(&advice, file, &err->remedy, running_in);
    return diagnose(file->diagnostics, err->pos, "%s%s", err->message, buffer_text(&advice));
}
