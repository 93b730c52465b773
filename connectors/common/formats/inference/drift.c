/* The options of inference and evolution, and the step from the noted changes to the next schema. */
#include "connectors/common/formats/inference/drift.h"

#include "connectors/common/formats/envelope.h"
#include "connectors/common/formats/inference/growth.h"
#include "connectors/common/formats/notices.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"

#define AT(member) offsetof(struct evolution_options, member)
#define CHANGES_LOGGED 20
#define MOST_COLUMNS 20000

const struct option_def evolution_option_defs[] = {
    {"schema_hints", OPT_SNIPPET, AT(hints),
     .doc = "Without `schema`: the types of some columns, as in `ts TIMESTAMP, user.id STRING`. A hinted column exists "
            "even if the data lacks it, and never widens."},
    {"schema_evolution", OPT_CHOICE, AT(mode),
     .choices = (const char *const[]){"none", "add_new_columns", "rescue", "fail_on_new_columns", NULL},
     .doc = "What a column that the schema lacks does. By default `add_new_columns`, which also widens numbers; with "
            "`schema`, `none`."},
    {"rescued_data_column", OPT_STRING, AT(rescued_column),
     .doc = "A column that holds, as JSON, whatever did not fit the schema. A source of JSON or CSV without `schema`, "
            "or any in mode `rescue`, has `_rescued_data`; `''` leaves it out."},
    {"max_columns", OPT_INT, AT(max_columns), .fallback = "1000", .min = 1, .max = MOST_COLUMNS,
     .doc = "The most columns, nested ones too, of an inferred schema. Data that needs more stops the pipeline. For "
            "Avro and Parquet the default is 20000."},
    {0},
};

static size_t count_columns(const struct outline *outline) {
    size_t count = outline->field_count + (outline->element ? count_columns(outline->element) : 0);
    for (size_t i = 0; i < outline->field_count; i++) count += count_columns(outline->fields[i]);
    return count;
}

static bool states_types(const struct decoder *decoder) { return decoder->format->capabilities & FORMAT_STATES_TYPES; }

static bool check_declared(const struct connector_binding *binding, const struct node *node,
                           enum schema_evolution mode) {
    bool good = true;
    for (const char *const *name = (const char *const[]){"schema_hints", "max_columns", NULL}; *name; name++)
        if (node_get(node, *name))
            good = DIAGNOSE_OPTION(binding, *name, "%s is for a schema that is inferred; remove it or `schema`", *name);
    if (mode != EVOLUTION_ADD_NEW_COLUMNS) return good;
    return DIAGNOSE_OPTION(
        binding, "schema_evolution",
        "a declared schema cannot grow; to start from these columns, rename `schema` to `schema_hints`");
}

/* NULL after a diagnostic. */
static struct outline *inferred_outline(const struct connector_binding *binding, struct snippet hints,
                                        const struct decoder *decoder) {
    struct error err;
    const struct type *stored = type_struct(binding->arena, NULL, 0);
    if (binding->inferred_schema.length)
        stored = ddl_parse_schema((struct snippet){.text = binding->inferred_schema.data}, binding->arena, &err);
    if (!stored) {
        DIAGNOSE_OPTION(binding, "format", "the checkpoint's schema of '%s' cannot be read (%s); declare `schema`",
                        binding->name, err.message);
        return NULL;
    }
    struct outline *outline = outline_of_stored(binding->arena, stored, !states_types(decoder));
    if (hints.text && !outline_hint(outline, hints, binding->arena, &err)) {
        diagnose_error(binding->diagnostics, &err);
        return NULL;
    }
    outline_hint_times(outline, &decoder->rules);
    outline_mark_inferred(outline, states_types(decoder), binding->arena);
    return outline;
}

static bool add_rescued_column(const struct connector_binding *binding, const char *name, struct decoder *decoder) {
    const struct type *schema = decoder->schema;
    if (type_find_field(schema, name) >= 0 || name_equal(name, "_metadata"))
        return DIAGNOSE_OPTION(binding, "rescued_data_column",
                               "'%s' already has a column '%s'; give rescued_data_column another name", binding->name,
                               name);
    decoder->output =
        type_with_field(binding->arena, schema, (struct field){name, type_of(TYPE_STRING), .is_rescued_data = true});
    return true;
}

static void release_drift(void *drift) { drift_reset(drift); }

bool drift_bind(const struct connector_binding *binding, const struct read_options *all, struct decoder *decoder) {
    const struct evolution_options *options = &all->evolution;
    bool inferred = !decoder->schema;
    enum schema_evolution mode = options->mode;
    if (inferred && !node_get(all->node, "schema_evolution")) mode = EVOLUTION_ADD_NEW_COLUMNS;
    if (!inferred && !check_declared(binding, all->node, mode)) return false;
    const char *rescued = options->rescued_column;
    bool rescues_by_default = inferred && !binding->is_table && !states_types(decoder);
    if (!rescued && (rescues_by_default || mode == EVOLUTION_RESCUE)) rescued = DEFAULT_RESCUED_COLUMN;
    if (rescued && !*rescued) rescued = NULL;
    if (!rescued && mode == EVOLUTION_RESCUE)
        return DIAGNOSE_OPTION(binding, "rescued_data_column",
                               "schema_evolution: rescue needs a column to rescue into; remove rescued_data_column");
    if (!inferred && !rescued && mode == EVOLUTION_NONE) return true;

    struct outline *known = inferred ? inferred_outline(binding, options->hints, decoder)
                                     : outline_of_declared(binding->arena, decoder->schema);
    if (!known) return false;
    decoder->schema = outline_type(binding->arena, known);
    /* The default limit guards against JSON keys that are data, which a writer's schema does not have. */
    bool is_unlimited = states_types(decoder) && !node_get(all->node, "max_columns");
    decoder->drift = ARENA_NEW(binding->arena, struct drift);
    *decoder->drift = (struct drift){.mode = mode,
                                     .inferred = inferred,
                                     .sampling = inferred && !binding->inferred_schema.length,
                                     .ignores_case = !(decoder->format->capabilities & FORMAT_CASE_SENSITIVE),
                                     .has_pending = inferred && type_contains(decoder->schema, TYPE_VOID),
                                     .rescued_column = rescued,
                                     .rescues_new = rescued && (mode != EVOLUTION_NONE || options->rescued_column),
                                     .known = known,
                                     .node_count = outline_number(known, 0),
                                     .max_columns = is_unlimited ? MOST_COLUMNS : (size_t)options->max_columns,
                                     .column_count = inferred ? count_columns(known) : 0,
                                     .stored_schema = binding->inferred_schema,
                                     .wanted = ARENA_ARRAY(binding->arena, bool, known->field_count),
                                     .lock = PTHREAD_MUTEX_INITIALIZER};
    memset(decoder->drift->wanted, true, known->field_count);
    arena_on_free(binding->arena, release_drift, decoder->drift);
    return !rescued || add_rescued_column(binding, rescued, decoder);
}

void drift_reset(struct drift *drift) {
    arena_free(drift->changes.arena);
    drift->changes = (struct notes){0};
}

struct notes drift_new_notes(const struct drift *drift, struct arena *arena) {
    return (struct notes){.arena = arena,
                          .root = {.known = drift->known},
                          .reserved = drift->rescued_column,
                          .adds = drift->sampling || drift->mode == EVOLUTION_ADD_NEW_COLUMNS ||
                                  drift->mode == EVOLUTION_FAIL_ON_NEW_COLUMNS,
                          .ignores_case = drift->ignores_case,
                          .room = drift->max_columns - MIN(drift->column_count, drift->max_columns)};
}

static struct growth growth_for(const struct decoder *decoder, struct arena *arena) {
    return (struct growth){.arena = arena,
                           .rules = &decoder->rules,
                           .is_delimited = decoder->format->capabilities & FORMAT_DELIMITED,
                           .widens = decoder->drift->mode == EVOLUTION_ADD_NEW_COLUMNS,
                           .marks_small = !states_types(decoder),
                           .first = decoder->drift->sampling};
}

bool drift_submit_notes(const struct record_set *job, const struct notes *notes) {
    struct drift *drift = job->decoder->drift;
    struct growth growth = growth_for(job->decoder, job->arena);
    bool has_change = drift->sampling ? notes->root.field_count > 0 : notes_change_schema(notes, &growth);
    if (!has_change && !notes->overflowed) return false;
    const char *place = origin_text(job->origin, job->arena); /* A piece's arena may wait, so not under the lock. */
    pthread_mutex_lock(&drift->lock);
    if (!drift->changes.arena) drift->changes = drift_new_notes(drift, arena_new());
    notes_add(&drift->changes, notes, job->origin.piece, place);
    pthread_mutex_unlock(&drift->lock);
    return !drift->sampling;
}

void rescued_store(const struct record_set *job, uint32_t row, struct buffer *members, struct str earlier) {
    if (earlier.length) column_set_str(job->rescued, row, earlier);
    if (!members->length) return;
    if (notice_is_due(job->decoder, STR("")))
        report(job->decoder->reporter, REPORT_WARNING,
               "%s: %s has data that does not fit the schema, such as %s; that goes to column '%s'",
               job->decoder->owner, origin_text(job->origin, job->arena),
               value_excerpt(job->arena, (struct str){members->data + 1, members->length - 1}),
               job->decoder->drift->rescued_column);
    if (job->origin.file) {
        rescued_append_key(members, STR("_file_path"));
        json_append_string(members, str_of(job->origin.file));
    }
    buffer_append_char(members, '}');
    struct str own = str_of(buffer_text(members));
    column_set_str(job->rescued, row, earlier.length ? rescued_json_add(job->arena, earlier, own) : own);
}

static const char *shown_type(const struct growth *growth, const struct type *stored) {
    return ddl_type_text(growth->arena,
                         outline_type(growth->arena, outline_of_stored(growth->arena, stored, growth->marks_small)));
}

static bool refuse_overflow(const struct drift *drift, struct arena *arena, struct error *err) {
    const char *widest = notes_widest(&drift->changes, arena);
    const char *remedy = *widest ? arena_printf(arena,
                                                "most are fields of '%.200s'; if its keys are data, add "
                                                "`schema_hints: %.200s MAP<STRING, STRING>`, or else",
                                                widest, widest)
                                 : "to go on,";
    return error_set(err, ERR_DATA, "the data has more columns than max_columns (%zu): %s raise max_columns or %s",
                     drift->max_columns, remedy,
                     drift->sampling ? "declare `schema`" : "set `schema_evolution: rescue`");
}

/* Fails if the changes include a new column. */
static bool refuse_new_column(const struct drift *drift, const struct growth *growth, struct error *err) {
    const struct column_change *first = NULL;
    size_t count = 0;
    for (size_t i = growth->change_count; i-- > 0;)
        if (!growth->changes[i].before) first = &growth->changes[i], count++;
    if (!first) return true;
    const char *others = count > 1 ? arena_printf(growth->arena, ", and %zu more", count - 1) : "";
    return error_set(err, ERR_DATA,
                     "%.300s has the new column '%.200s' (%.200s)%s, and schema_evolution is fail_on_new_columns; add "
                     "it to `%s`, remove that input, or choose another mode",
                     first->place, first->path, shown_type(growth, first->after), others,
                     drift->inferred ? "schema_hints" : "schema");
}

static void report_changes(const struct decoder *decoder, const struct growth *growth) {
    for (size_t i = 0; i < MIN(growth->change_count, CHANGES_LOGGED); i++) {
        const struct column_change *change = &growth->changes[i];
        const char *type = shown_type(growth, change->after);
        if (change->before && change->before->id == TYPE_VOID)
            report(decoder->reporter, REPORT_INFO, "%s: column '%s' has its first value, in %s, and is now %s",
                   decoder->owner, change->path, change->place, type);
        else if (change->before)
            report(decoder->reporter, REPORT_INFO, "%s: column '%s' widens from %s to %s", decoder->owner, change->path,
                   ddl_type_text(growth->arena, change->before), type);
        else
            report(decoder->reporter, REPORT_INFO, "%s: new column '%s' %s, first seen in %s", decoder->owner,
                   change->path, type, change->place);
    }
    if (growth->change_count > CHANGES_LOGGED)
        report(decoder->reporter, REPORT_INFO, "%s: %zu more columns are new or wider", decoder->owner,
               growth->change_count - CHANGES_LOGGED);
}

/* A stored INT stands for a small BIGINT, unless a hint made it an INT. This restores those, for the log. */
static void copy_hinted(struct outline *to, const struct outline *from) {
    if (from->fixed && from->type->id == TYPE_INT) to->type = from->type;
    if (to->element && from->element) copy_hinted(to->element, from->element);
    for (size_t i = 0; i < from->field_count; i++)
        copy_hinted(outline_find(to, from->fields[i]->name.data), from->fields[i]);
}

static void report_first(const struct decoder *decoder, const struct growth *growth, const struct type *stored) {
    struct outline *outline = outline_of_stored(growth->arena, stored, growth->marks_small);
    copy_hinted(outline, decoder->drift->known);
    report(decoder->reporter, REPORT_INFO, "%s: inferred the schema %s%s", decoder->owner,
           ddl_schema_text(growth->arena, outline_type(growth->arena, outline)),
           type_contains(stored, TYPE_VOID) ? "; a VOID takes its type from its first value" : "");
    if (!decoder->envelope && looks_like_envelope(stored->fields, stored->field_count))
        report(decoder->reporter, REPORT_WARNING, "%s: its columns look like an event's, not a row's; " ENVELOPE_ADVICE,
               decoder->owner);
}

bool drift_infer(const struct decoder *decoder, struct buffer *inferred, struct error *err) {
    const struct drift *drift = decoder->drift;
    if (!drift || !drift->changes.arena) return true;
    AUTO_ARENA struct arena *arena = arena_new();
    struct growth growth = growth_for(decoder, arena);
    const struct type *stored = notes_grow(&drift->changes, &growth);
    if (!drift->sampling && drift->mode == EVOLUTION_FAIL_ON_NEW_COLUMNS && !refuse_new_column(drift, &growth, err))
        return false;
    if (drift->changes.overflowed) return refuse_overflow(drift, arena, err);
    if (!stored->field_count) return true;

    struct str text = str_of(ddl_schema_text(arena, stored));
    /* Rows were held back, and would be lost if the engine saw no schema change. */
    if (str_equal(text, drift->stored_schema))
        return error_set(
            err, ERR_FATAL,
            "the schema cannot grow, because one of schema_hints undoes another; give each column one hint");
    buffer_append(inferred, text.data, text.length);
    if (drift->sampling)
        report_first(decoder, &growth, stored);
    else
        report_changes(decoder, &growth);
    return true;
}
