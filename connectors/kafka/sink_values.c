#include "connectors/kafka/sink_values.h"

#include "connectors/common/formats/registry/format.h"
#include "core/base/name_index.h"
#include "core/os/wait.h"

#include <pthread.h>

/* One schema under which values are written. */
struct value_form {
    const struct encoder *encoder;
    const struct fit *fit;
};

struct value_maker {
    struct connector_binding binding; /* Its schema is the columns that a value has. */
    const struct option_choice *format;
    const size_t *sources; /* For each of those, its place in a batch. */
    struct rescuer *rescuer;
    struct value_form own;
    const struct registry_format *registry; /* NULL for a format that has none. */
    const struct cancel *stopping;

    pthread_mutex_t lock;            /* Guards the rest, which lasts from one `open` to the next. */
    struct name_index topics;        /* Those for which the registry has taken a schema, */
    const struct value_form **forms; /* and that schema for each. */
};

static void release(void *object) {
    struct value_maker *maker = object;
    arena_free(maker->topics.arena);
    pthread_mutex_destroy(&maker->lock);
}

struct value_maker *value_maker_bind(const struct connector_binding *binding, const struct option_choice *format,
                                     const bool *written) {
    struct arena *arena = binding->arena;
    struct field *fields = ARENA_ARRAY(arena, struct field, binding->schema->field_count);
    size_t *sources = ARENA_ARRAY(arena, size_t, binding->schema->field_count), count = 0;
    for (size_t i = 0; i < binding->schema->field_count; i++) {
        if (!written[i]) continue;
        fields[count] = binding->schema->fields[i];
        sources[count++] = i;
    }
    struct value_maker *maker = ARENA_NEW(arena, struct value_maker);
    *maker = (struct value_maker){*binding, format, sources, rescuer_bind(binding), .lock = PTHREAD_MUTEX_INITIALIZER};
    arena_on_free(arena, release, maker);
    maker->binding.schema = type_struct(arena, fields, count);

    struct connector_binding held = maker->binding;
    maker->own.fit = encoder_fit(maker->rescuer, format->type, NULL, &held);
    maker->own.encoder = encoder_bind(&held, format, NULL, FRAMING_MESSAGES);
    if (!maker->own.encoder) return NULL;
    maker->registry = maker->own.encoder->format->registry;
    return maker;
}

void value_maker_open(struct value_maker *maker, const struct connector_context *context) {
    rescuer_open(maker->rescuer, context);
    maker->stopping = context->stopping;
    if (maker->registry) maker->registry->open_encoder(maker->own.encoder, context->stopping);
    arena_free(maker->topics.arena);
    maker->topics = (struct name_index){.arena = arena_new()};
    maker->forms = NULL;
}

/* Choosing a topic's schema */

static const char *advise(const void *context, struct arena *arena, const struct misfit *misfit) {
    const struct target_rules *rules = context;
    if (!misfit->held && (rules->may_add || !rules->takes_name(misfit->field->name, false)))
        return advise_renaming(arena, misfit);
    return "write to a new topic, or restart once the subject's compatibility level lets its schema change";
}

/* NULL, with an ERR_FATAL, if the columns cannot be made to agree with `latest`. */
static const struct value_form *form_under(struct value_maker *maker, const struct type *latest, bool may_add,
                                           struct error *err) {
    struct arena *arena = maker->topics.arena;
    const struct type *input = maker->binding.schema;
    struct target_rules rules = {maker->rescuer->inferred_columns, .may_add = may_add,
                                 .takes_name = maker->own.encoder->format->takes_name};
    const struct type *held = target_columns(arena, &rules, input, latest);
    bool is_valid = true;
    for (size_t i = 0; !may_add && i < held->field_count; i++)
        is_valid &= type_find_field(latest, held->fields[i].name) >= 0;

    struct connector_binding binding = maker->binding;
    binding.arena = arena;
    binding.diagnostics = diagnostics_new();
    binding.schema = may_add ? held : latest;
    struct value_form form = {is_valid ? encoder_bind(&binding, maker->format, NULL, FRAMING_MESSAGES) : NULL};
    diagnostics_free(binding.diagnostics);
    if (!form.encoder) {
        error_set(err, ERR_FATAL, "the subject's schema does not suit the columns");
        return NULL;
    }
    maker->registry->open_encoder(form.encoder, maker->stopping);
    form.fit =
        fit_new(arena, &(struct fit_rules){maker->rescuer, input, binding.schema, .advise = advise, .context = &rules});
    return arena_copy(arena, &form, sizeof form);
}

static bool is_taken(const struct value_form *form, struct str topic, uint32_t *id, struct error *err) {
    return form && form->encoder->format->registry->register_schema(form->encoder, topic, id, err);
}

/* The columns as they are; else with the subject's types; else the subject's schema as it is. */
static const struct value_form *negotiate(struct value_maker *maker, struct str topic, uint32_t *id,
                                          struct error *err) {
    if (is_taken(&maker->own, topic, id, err)) return &maker->own;
    if (!maker->rescuer || err->kind != ERR_FATAL) return NULL;
    struct error later;
    const struct type *latest = maker->registry->latest_schema(maker->own.encoder, topic, maker->topics.arena, &later);
    for (int may_add = 1; latest && may_add >= 0; may_add--) {
        const struct value_form *form = form_under(maker, latest, may_add, &later);
        if (is_taken(form, topic, id, &later)) return form;
        if (later.kind != ERR_FATAL) break;
    }
    if (later.kind == ERR_TRANSIENT || later.kind == ERR_CANCELLED) *err = later;
    return NULL;
}

static const struct value_form *form_for(struct value_maker *maker, struct str topic, uint32_t *id, struct error *err) {
    if (!maker->registry) return &maker->own;
    wait_lock(&maker->lock);
    const struct value_form *form;
    if (name_index_has(&maker->topics, topic)) {
        form = maker->forms[name_index_add(&maker->topics, topic)];
        if (!is_taken(form, topic, id, err)) form = NULL;
    } else if ((form = negotiate(maker, topic, id, err))) {
        size_t count = name_index_add(&maker->topics, topic);
        ARENA_PUSH(maker->topics.arena, maker->forms, count, form);
    }
    pthread_mutex_unlock(&maker->lock);
    return form;
}

/* Encoding */

struct encoded_rows {
    const struct value_form *form;
    struct str *values;  /* By slot. */
    const char **faults; /* Likewise; or NULL. */
};

static struct encoded_rows encode_values(struct batch_values *values, const struct value_form *form) {
    const struct value_maker *maker = values->maker;
    struct batch *rows = batch_reshape(values->arena, values->batch, maker->binding.schema);
    for (size_t i = 0; i < rows->schema->field_count; i++) rows->columns[i] = values->batch->columns[maker->sources[i]];
    struct encoded_rows encoded = {form};
    if (form->fit) rows = fit_rows(form->fit, values->arena, rows, NULL, &encoded.faults);
    encoded.values = encode_messages(form->encoder, values->arena, rows, rows->selection);
    values->size = 0;
    for (uint32_t i = 0; i < rows->selection.count; i++) values->size += encoded.values[i].length;
    if (rows->selection.count == rows->size) return encoded;
    const struct str *dense = encoded.values;
    encoded.values = ARENA_ARRAY(values->arena, struct str, rows->size);
    FOR_EACH_ROW (row, rows->selection) encoded.values[row] = dense[row_index];
    return encoded;
}

static bool turn_to(struct batch_values *values, struct str topic, struct error *err) {
    const struct value_form *form = form_for(values->maker, topic, &values->schema_id, err);
    if (!form) return false;
    values->topic = topic;
    values->encoding = 0;
    while (values->encoding < values->encoding_count && values->encodings[values->encoding].form != form)
        values->encoding++;
    if (values->encoding == values->encoding_count)
        ARENA_PUSH(values->arena, values->encodings, values->encoding_count, encode_values(values, form));
    return true;
}

bool batch_value(struct batch_values *values, struct str topic, uint32_t row, struct str *value, const char **fault,
                 struct error *err) {
    if (!str_equal(topic, values->topic) && !turn_to(values, topic, err)) return false;
    const struct encoded_rows *encoded = &values->encodings[values->encoding];
    *fault = encoded->faults ? encoded->faults[row] : NULL;
    *value = encoded->values[row];
    if (!*fault && values->maker->registry) registry_set_id((char *)value->data, values->schema_id);
    return true;
}
