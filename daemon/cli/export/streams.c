/* Writes each name that leads to a sink, after those that it reads. */
#include "daemon/cli/export/job.h"

struct frame *frame_find(const struct job *job, const char *name) {
    for (size_t i = 0; i < job->frame_count; i++)
        if (name_equal(job->frames[i].key->scalar.text, name)) return &job->frames[i];
    return NULL;
}

const char *frame_visible(struct job *job, const struct frame *frame) {
    return frame->has_metadata ? arena_printf(job->arena, "%s.drop(\"_metadata\")", frame->variable) : frame->variable;
}

static struct frame *write_named(struct job *job, const struct node *name) {
    return frame_write(job, name->scalar.text, name->pos);
}

static bool write_step_inputs(struct job *job, const struct declaration *stream) {
    bool good = true;
    for (size_t i = 0; i < stream->step_count; i++) {
        const struct node *step = stream->steps[i].options.node;
        const char *type = stream->steps[i].key->scalar.text;
        struct items others = items_of(job, strcmp(type, "union") == 0 ? step : NULL);
        if (strcmp(type, "join") == 0) good &= write_named(job, node_get(step, "with")) != NULL;
        for (size_t j = 0; j < others.count; j++) good &= write_named(job, &others.nodes[j]) != NULL;
    }
    return good;
}

static void open_frame(struct job *job, const struct frame *frame) {
    job->owner = frame->key->scalar.text;
    py_open_chain(job, frame->variable);
}

/* After a stream's steps, or a source's watermark. */
static void close_frame(struct job *job, struct frame *frame) {
    for (size_t i = 0; i < frame->declaration->step_count; i++) write_step(job, frame, &frame->declaration->steps[i]);
    py_line(job, ".alias(%s)", py_string(job, plain_text(job, frame->key)));
    py_close_chain(job);
}

static void write_steps(struct job *job, struct frame *frame) {
    const struct frame *from = write_named(job, node_get(frame->node, "from"));
    if (!write_step_inputs(job, frame->declaration) || !from) return;
    frame->streams = from->streams;
    frame->watermarked = from->watermarked;
    frame->has_metadata = from->has_metadata;
    open_frame(job, frame);
    py_line(job, "%s", from->variable);
    close_frame(job, frame);
}

static void write_query(struct job *job, struct frame *frame, const struct node *sql) {
    bool reads_metadata = sql_has_word(job, sql, "_metadata");
    struct text_list names = frame->declaration->inputs;
    struct text_list views = {0};
    size_t stream_count = 0;
    for (size_t i = 0; i < names.count; i++) {
        const struct frame *input = frame_write(job, names.items[i], sql->pos);
        if (!input) continue;
        if (input->has_metadata && reads_metadata && sql_has_star(job, sql))
            diagnose(job->diagnostics, sql->pos,
                     "a query with both `_metadata` and * cannot be exported: Spark would count `_metadata` among all "
                     "columns; name the columns");
        stream_count += input->streams;
        frame->watermarked |= input->watermarked;
        const char *view = arena_printf(job->arena, "%s.createOrReplaceTempView(%s)",
                                        reads_metadata ? input->variable : frame_visible(job, input),
                                        py_string(job, name_sql(input->key->scalar.text, job->arena)));
        if (!words_have(views, view)) words_add(job, &views, view);
    }
    frame->streams = stream_count > 0;
    py_line(job, "%s", "");
    for (size_t i = 0; i < views.count; i++) py_line(job, "%s", views.items[i]);
    open_frame(job, frame);
    if (sql_has_word(job, sql, "GROUP") || sql_has_word(job, sql, "DISTINCT")) note_aggregate(job, frame);
    if (sql_has_word(job, sql, "JOIN") && stream_count > 1) note_stream_join(job);
    py_line(job, "spark.sql(%s)", sql_value(job, sql));
    close_frame(job, frame);
}

struct frame *frame_write(struct job *job, const char *name, struct pos pos) {
    struct frame *frame = frame_find(job, name);
    if (!frame) {
        diagnose(job->diagnostics, pos,
                 "`rejects` cannot be exported: Spark keeps no stream of rejected rows; remove what reads it");
        return NULL;
    }
    if (frame->variable) return frame;
    frame->variable = py_variable(job, frame->key->scalar.text);
    if (frame->declaration->kind != PLAN_STREAM) {
        frame->streams = frame->declaration->kind == PLAN_SOURCE;
        open_frame(job, frame);
        write_source(job, frame);
        close_frame(job, frame);
    } else if (node_get(frame->node, "sql")) {
        write_query(job, frame, node_get(frame->node, "sql"));
    } else {
        write_steps(job, frame);
    }
    return frame;
}
