/* Binds the ends of the graph: sources, tables and sinks, through the daemon's list of connectors. */
#include "core/text/suggest.h"
#include "engine/operators/steps.h"
#include "engine/plan/planner.h"
#include "engine/rescue/twins.h"

/* The index among `names` of the connector that the entry's `type` names; -1 after a diagnostic. */
static int find_type(struct planner *planner, const char *what, struct text_list names) {
    const struct declaration *entry = planner->current;
    const struct node *options = entry->options.node, *type = node_get(options, "type");
    struct suggestion suggestion = {.wanted = type && type->kind == NODE_SCALAR ? type->scalar.text : ""};
    struct buffer all = {.arena = planner->arena};
    if (options->broken) return -1;
    for (size_t i = 0; i < names.count; i++) {
        if (strcmp(suggestion.wanted, names.items[i]) == 0) return (int)i;
        suggestion_offer(&suggestion, names.items[i]);
        buffer_printf(&all, "%s%s", i ? ", " : "", names.items[i]);
    }
    if (options->kind != NODE_MAP)
        diagnose(planner->diagnostics, entry->key->pos, "%s needs a mapping of options, starting with `type`, not %s",
                 what, node_kind_name(options));
    else if (!type || !*suggestion.wanted)
        diagnose(planner->diagnostics, entry->key->pos, "%s needs a `type`: one of %s", what, buffer_text(&all));
    else
        diagnose(planner->diagnostics, type->pos, "%s cannot have type '%s'; the types are %s%s", what,
                 suggestion.wanted, buffer_text(&all), suggestion_hint(&suggestion));
    return -1;
}

static bool read_options(struct planner *planner, const char *what, struct option_set common, struct option_set own) {
    struct bound_options *options = &planner->current->options;
    *options = (struct bound_options){options->node, {common, own}};
    return options_read(options->node, what, options->sets, 2, planner->arena, planner->diagnostics);
}

static struct connector_binding connector_binding(struct planner *planner, const char *name, const struct node *node,
                                                  const void *options) {
    return (struct connector_binding){.name = name,
                                      .node = node,
                                      .options = options,
                                      .zone = planner->pipeline->settings.zone,
                                      .real_time = planner->pipeline->settings.trigger == TRIGGER_REAL_TIME,
                                      .arena = planner->arena,
                                      .diagnostics = planner->diagnostics};
}

/* A table or a file that another pipeline wrote may have rescued data, whose nulls are no more real here. */
static const struct type *mark_earlier_rescue(struct arena *arena, const struct type *schema) {
    int place = type_find_field(schema, DEFAULT_RESCUED_COLUMN);
    if (place < 0 || schema->fields[place].type->id != TYPE_STRING) return schema;
    for (size_t i = 0; i < schema->field_count; i++)
        if (schema->fields[i].is_rescued_data) return schema;
    struct field *fields = arena_copy(arena, schema->fields, schema->field_count * sizeof(*fields));
    fields[place].is_rescued_data = true;
    return type_struct(arena, fields, schema->field_count);
}

static struct op *new_scan(struct planner *planner, struct source *source, const char *id) {
    struct declaration *entry = planner->current;
    struct step_binding binding = planner_binding(planner, entry->key);
    struct scan *scan = step_new_op(&binding, &scan_type, sizeof(*scan), NULL, 0);
    scan->name = entry->key->scalar.text;
    scan->source = source;
    if (id) scan->op.id = id;
    scan->op.is_table = entry->kind == PLAN_TABLE;
    /* A source with a `schema` may infer too, if only to stop at a new column. */
    const struct node *declared = node_get(entry->options.node, "schema");
    entry->infers_schema = source->infers_schema && !source->keeps_schema;
    scan->op.has_inferred_schema = entry->infers_schema && (!declared || declared->kind == NODE_NULL);
    if (source->infers_schema)
        ARENA_PUSH(planner->arena, planner->pipeline->plan->inferring, planner->pipeline->plan->inferring_count, scan);
    if (source->samples) scan->op.needed = ARENA_ARRAY(planner->arena, bool, source->schema->field_count);
    planner->pipeline->plan->unbound |= scan_lacks_schema(scan);
    if (scan_lacks_schema(scan)) return NULL;

    scan->op.schema = mark_earlier_rescue(planner->arena, source->schema);
    scan->op.traits = ARENA_ARRAY(planner->arena, struct column_trait, source->schema->field_count);
    size_t count = source->schema->field_count;
    if (count > 1 && source->adds_metadata)
        scan->op.traits[count - 1].hidden = strcmp(source->schema->fields[count - 1].name, "_metadata") == 0;
    entry->schema = op_visible_columns(&scan->op, planner->arena);
    return &scan->op;
}

struct op *bind_source(struct planner *planner) {
    struct declaration *entry = planner->current;
    bool is_table = entry->kind == PLAN_TABLE;
    const char *name = entry->key->scalar.text;
    const char *what = arena_printf(planner->arena, "%s '%s'", is_table ? "table" : "source", name);
    const struct source_type *const *type = is_table ? planner->connectors->tables : planner->connectors->sources;
    struct text_list names = {0};
    for (size_t i = 0; type[i]; i++) text_list_add(&names, type[i]->name, planner->arena);
    int index = find_type(planner, what, names);
    if (index < 0) return NULL;
    type += index;

    struct connector_options *common = ARENA_NEW(planner->arena, struct connector_options);
    void *options = arena_zalloc(planner->arena, (*type)->options_size);
    struct op *op = NULL;
    if (read_options(planner, what, (struct option_set){is_table ? table_option_defs : source_option_defs, common},
                     (struct option_set){(*type)->options, options})) {
        struct connector_binding binding = connector_binding(planner, name, entry->options.node, options);
        struct str inferred =
            buffer_str(&pipeline_inferred_schema(planner->pipeline, common->id ? common->id : name)->bytes);
        entry->inferred_schema = binding.inferred_schema =
            (struct str){arena_strndup(planner->arena, inferred.data, inferred.length), inferred.length};
        binding.is_table = is_table;
        struct stand_ins *stand_ins = planner->connectors->stand_ins;
        struct source *source = stand_ins && stand_ins->bind_source ? stand_ins->bind_source(stand_ins, *type, &binding)
                                                                    : (*type)->bind(&binding);
        if (source) op = new_scan(planner, source, common->id);
    }
    if (!common->watermark) return op;

    struct step_binding step = planner_binding(planner, entry->key);
    step.id = arena_printf(planner->arena, "%s.watermark", common->id ? common->id : name);
    step.pos = common->watermark->pos;
    step.node = common->watermark;
    step.input = op;
    return planner_bind_step(&watermark_step, node_find(entry->options.node, "watermark").key, step);
}

/* The visible columns of the sink's input, then the batch's number. */
static const struct type *sink_schema(struct planner *planner, const struct op *input,
                                      const struct connector_options *options) {
    const struct type *visible = op_visible_columns(input, planner->arena);
    if (!options->batch_id_column.text) return visible;
    struct field *fields = ARENA_ARRAY(planner->arena, struct field, visible->field_count + 1);
    bytes_put(fields, visible->fields, visible->field_count * sizeof *fields);
    fields[visible->field_count] = (struct field){options->batch_id_column.text, type_of(TYPE_BIGINT)};
    return type_struct(planner->arena, fields, visible->field_count + 1);
}

static bool check_names(struct planner *planner, const struct type *schema, const struct connector_options *options) {
    const struct field *fields = schema->fields;
    size_t count = schema->field_count;
    for (size_t i = 0; i < count; i++) {
        if (type_find_field(schema, fields[i].name) == (int)i) continue;
        if (options->batch_id_column.text && i == count - 1)
            diagnose(planner->diagnostics, snippet_pos(options->batch_id_column, 0),
                     "'%s' already has a column '%s'; choose another name", options->from.text, fields[i].name);
        else
            diagnose(planner->diagnostics, snippet_pos(options->from, 0),
                     "'%s' has two columns named '%s', which no reader could tell apart; rename one with AS in a "
                     "`select`, or drop it",
                     options->from.text, fields[i].name);
        return false;
    }
    return count || diagnose(planner->diagnostics, snippet_pos(options->from, 0), "'%s' has no column left to write",
                             options->from.text);
}

static bool check_mode(struct planner *planner, const struct node *node, const struct sink_type *type,
                       enum output_mode mode) {
    if (type->modes & (1U << mode)) return true;
    struct buffer modes = {.arena = planner->arena};
    for (unsigned i = 0; mode_names[i]; i++)
        if (type->modes & (1U << i)) buffer_printf(&modes, "%s%s", modes.length ? " or " : "", mode_names[i]);
    return diagnose(planner->diagnostics, node_pos(node, "mode"),
                    "a %s sink cannot change what it has written, so it has no %s mode; use %s (an aggregate then "
                    "needs a window and a watermark), or another type of sink",
                    type->name, mode_names[mode], buffer_text(&modes));
}

static const struct type *inferred_columns(const struct planner *planner) {
    struct field *fields = NULL;
    size_t count = 0;
    for (size_t i = 0; i < planner->pipeline->plan->inferring_count; i++) {
        const struct scan *scan = planner->pipeline->plan->inferring[i];
        if (scan->source->schema && scan->op.has_inferred_schema)
            ARENA_PUSH(planner->arena, fields, count, (struct field){"", scan->source->schema});
    }
    return type_struct(planner->arena, fields, count);
}

static struct sink *or_stand_in(const struct planner *planner, struct sink *sink,
                                const struct connector_binding *binding) {
    struct stand_ins *stand_ins = planner->connectors->stand_ins;
    if (!sink || !stand_ins || !stand_ins->replace_sink) return sink;
    struct sink *stand_in = stand_ins->replace_sink(stand_ins, sink, binding);
    stand_in->update_needs = sink->update_needs;
    stand_in->merges = sink->merges;
    stand_in->is_key = sink->is_key;
    return stand_in;
}

static struct sink_op *new_sink_op(const struct step_binding *binding, struct sink *sink, struct op *const *inputs,
                                   size_t input_count, const struct type *schema) {
    if (!sink) return NULL;
    struct sink_op *sink_op = step_new_op(binding, &sink_op_type, sizeof(*sink_op), inputs, input_count);
    sink_op->name = binding->id;
    sink_op->sink = sink;
    sink_op->sink_schema = schema;
    return sink_op;
}

struct sink_op *bind_sink(struct planner *planner) {
    const struct declaration *entry = planner->current;
    const char *name = entry->key->scalar.text, *what = arena_printf(planner->arena, "sink '%s'", name);
    const struct sink_type *const *type = planner->connectors->sinks;
    struct text_list names = {0};
    for (size_t i = 0; type[i]; i++) text_list_add(&names, type[i]->name, planner->arena);
    int index = find_type(planner, what, names);
    if (index < 0) return NULL;
    type += index;

    struct connector_options *common = ARENA_NEW(planner->arena, struct connector_options);
    void *options = arena_zalloc(planner->arena, (*type)->options_size);
    bool good = read_options(planner, what, (struct option_set){sink_option_defs, common},
                             (struct option_set){(*type)->options, options});
    good &= check_mode(planner, entry->options.node, *type, common->mode);
    struct step_binding step = planner_binding(planner, entry->key);
    struct op *input = common->from.text ? step_resolve(&step, common->from) : NULL;
    if (input && input->is_table)
        good = diagnose(planner->diagnostics, snippet_pos(common->from, 0),
                        "'%s' comes from a table, and a sink needs a stream; declare it under `sources`",
                        common->from.text);
    if (!input) return NULL;

    struct connector_binding binding = connector_binding(planner, name, entry->options.node, options);
    binding.schema = sink_schema(planner, input, common);
    binding.mode = common->mode;
    binding.after_aggregate = input->after_aggregate || input->type->aggregate;
    binding.schema_is_inferred = input->has_inferred_schema;
    binding.inferred_columns = inferred_columns(planner);
    struct twins *twins = twins_bind(&binding);
    if (!check_names(planner, binding.schema, common) || !good) return NULL;
    if (node_get(entry->options.node, "mode")) step.pos = node_pos(entry->options.node, "mode");
    struct sink_op *sink_op =
        new_sink_op(&step, or_stand_in(planner, (*type)->bind(&binding), &binding), &input, 1, binding.schema);
    if (!sink_op) return NULL;
    sink_op->twins = twins;
    if (twins) sink_op->sink->is_key = twins_spread(twins, planner->arena, sink_op->sink->is_key);
    if (common->id) sink_op->op.id = common->id;
    sink_op->op.mode = common->mode;
    sink_op->adds_batch_id = common->batch_id_column.text != NULL;
    return sink_op;
}

struct sink_op *bind_rejects_folder(struct planner *planner, const struct node *key, struct op *const *inputs,
                                    size_t input_count) {
    struct connector_binding binding = connector_binding(planner, key->scalar.text, NULL, NULL);
    binding.schema = inputs[0]->schema;
    struct step_binding step = planner_binding(planner, key);
    step.id = "_rejects"; /* A sink of the user's may well be called "rejects". */
    struct sink *sink = planner->connectors->bind_rejects(&binding, planner->pipeline->rejects_path);
    return new_sink_op(&step, or_stand_in(planner, sink, &binding), inputs, input_count, binding.schema);
}
