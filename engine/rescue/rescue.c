#include "engine/rescue/rescue.h"

#include "core/base/name_index.h"
#include "core/data/unavailable.h"
#include "core/json/json_write.h"
#include "core/text/ddl.h"
#include "engine/refusals.h"
#include "engine/rescue/rescued_json.h"

#include <pthread.h>

struct rescuer *rescuer_bind(const struct connector_binding *binding) {
    if (!binding->schema_is_inferred) return NULL;
    struct rescuer rescuer = {binding->name, binding->schema, binding->inferred_columns, binding->zone,
                              binding->after_aggregate && binding->mode != MODE_COMPLETE};
    return arena_copy(binding->arena, &rescuer, sizeof rescuer);
}

void rescuer_open(struct rescuer *rescuer, const struct connector_context *context) {
    if (!rescuer) return;
    rescuer->checkpoint_path = context->checkpoint_path;
    rescuer->reporter = context->reporter;
}

const struct type *rescuer_annotate(const struct rescuer *rescuer, struct arena *arena, const struct type *schema) {
    struct field *fields = arena_copy(arena, schema->fields, schema->field_count * sizeof *fields);
    for (size_t i = 0; i < schema->field_count; i++) {
        int place = type_find_field(rescuer->schema, fields[i].name);
        if (place < 0) continue;
        const struct type *type = fields[i].type;
        fields[i] = rescuer->schema->fields[place];
        fields[i].name = schema->fields[i].name;
        if (!type_equal(type, fields[i].type)) fields[i].type = type;
    }
    return type_struct(arena, fields, schema->field_count);
}

/* Planning */

enum step { SHARE, NULLS, CONVERT, DESCEND, LEAVE_OUT };

/* A column of the stream, or a part of one. */
struct part {
    const char *name;
    const struct type *held;
    enum step step;
    int place;             /* Among the fields of its parent's `held`, or -1. */
    struct part *children; /* DESCEND: for each field of the stream's type. */
    bool has_work;         /* Its values have to be converted or rescued one by one. */
    bool is_key;
    const char *fault;   /* Why a value that is not held rejects its row; NULL when it does not. */
    const char *warning; /* For the first such value. */
    atomic_bool has_warned;
};

struct fit {
    struct fit_rules rules;
    struct exactness exactness;
    struct part *columns;
    int rescued; /* The place of the rescued data in the target, or -1. */
};

/* The column that is being planned. */
struct planning {
    struct arena *arena;
    const struct fit *fit;
    const struct field *column;
    enum column_need need;
};

static bool rejects(const struct planning *planning, const struct misfit *misfit) {
    /* A null in place of [] loses too little to be worth the row. */
    if (!misfit->held && type_is_unknown(misfit->field->type)) return false;
    return planning->fit->rescued < 0 || planning->column->from_secret ||
           (misfit->held && (planning->fit->rules.merges || planning->need != NEED_NOTHING));
}

static void describe(const struct planning *planning, const struct misfit *misfit, struct part *part) {
    struct arena *arena = planning->arena;
    const struct fit *fit = planning->fit;
    const char *input = ddl_type_text(arena, misfit->field->type), *path = misfit->path;
    const char *held = misfit->held ? ddl_type_text(arena, misfit->held) : NULL;
    bool is_unknown = !held && type_is_unknown(misfit->field->type);
    const char *problem =
        is_unknown
            ? arena_printf(arena, "column '%s' has had only empty values, so it has no type to be written as", path)
        : !held ? arena_printf(arena, "the destination has no place for column '%s'", path)
        : misfit->held->id == TYPE_VOID
            ? arena_printf(arena, "the destination cannot take column '%s' as %s", path, input)
            : arena_printf(arena, "column '%s' is %s in the destination, which does not take every %s", path, held,
                           input);
    if (rejects(planning, misfit)) part->fault = problem;

    const char *consequence = part->fault        ? "rows with a value that it cannot hold go to rejects"
                              : fit->rescued < 0 ? "they read as null there"
                                                 : arena_printf(arena, "values that it cannot hold are kept in %s",
                                                                fit->rules.target->fields[fit->rescued].name);
    const char *remedy =
        fit->rules.advise ? fit->rules.advise(fit->rules.context, arena, misfit) : advise_renaming(arena, misfit);
    const char *advice = is_unknown ? "Its first value gives it one, as does `schema_hints`"
                         : part->fault && misfit->held && fit->rules.rescuer->loses_groups
                             ? "Their groups are then missing or out of date there. To adopt it, " START_OVER_ADVICE
                             : arena_printf(arena, "To adopt it, %s%s", remedy,
                                            part->fault && strcmp(remedy, START_OVER_ADVICE) != 0
                                                ? "; `weir replay` brings back rejects that have the source's text"
                                                : "");
    part->warning =
        arena_printf(arena, "sink '%s': %s; %s. %s", fit->rules.rescuer->sink, problem, consequence, advice);
}

static void plan(const struct planning *planning, const char *path, const struct field *field, const struct type *held,
                 struct part *part) {
    const struct type *input = field->type;
    part->name = field->name;
    part->held = held;
    part->step = held && type_equal(input, held)                  ? SHARE
                 : input->id == TYPE_VOID                         ? NULLS
                 : !held                                          ? LEAVE_OUT
                 : type_is_nested(input) && input->id == held->id ? DESCEND
                                                                  : CONVERT;
    part->has_work = part->step == CONVERT || part->step == LEAVE_OUT;
    if (part->has_work)
        describe(planning,
                 &(struct misfit){path, planning->column, field, held, planning->need, planning->fit->rules.merges},
                 part);
    if (!held || part->step != DESCEND) return;
    part->children = ARENA_ARRAY(planning->arena, struct part, input->field_count);
    for (size_t i = 0; i < input->field_count; i++) {
        const struct field *inner = &input->fields[i];
        struct part *child = &part->children[i];
        child->place = input->id != TYPE_STRUCT                        ? (int)i
                       : type_find_field(input, inner->name) == (int)i ? type_find_field(held, inner->name)
                                                                       : -1;
        plan(planning, arena_printf(planning->arena, "%s.%s", path, inner->name), inner,
             child->place < 0 ? NULL : held->fields[child->place].type, child);
        part->has_work |= child->has_work;
    }
}

static int find_rescued(const struct fit_rules *rules) {
    for (size_t i = 0; i < rules->input->field_count; i++) {
        const struct field *field = &rules->input->fields[i];
        int place = field->is_rescued_data ? type_find_field(rules->target, field->name) : -1;
        if (place >= 0 && rules->target->fields[place].type->id == TYPE_STRING) return place;
    }
    return -1;
}

const struct fit *fit_new(struct arena *arena, const struct fit_rules *rules) {
    if (type_equal(rules->input, rules->target)) return NULL;
    struct fit *fit = ARENA_NEW(arena, struct fit);
    *fit = (struct fit){*rules,
                        {rules->rescuer->zone, rules->floats_are_digits},
                        ARENA_ARRAY(arena, struct part, rules->input->field_count),
                        find_rescued(rules)};
    for (size_t i = 0; i < rules->input->field_count; i++) {
        const struct field *field = &rules->input->fields[i];
        struct planning planning = {arena, fit, field, rules->needs ? rules->needs[i] : NEED_NOTHING};
        struct part *part = &fit->columns[i];
        part->place = rules->is_left_out && rules->is_left_out[i] ? -1 : type_find_field(rules->target, field->name);
        part->is_key = planning.need == NEED_KEY;
        plan(&planning, field->name, field, part->place < 0 ? NULL : rules->target->fields[part->place].type, part);
    }
    return fit;
}

static void warn_in_advance(const struct part *parts, const struct type *input, struct pos pos,
                            struct diagnostics *diagnostics) {
    for (size_t i = 0; i < input->field_count; i++) {
        const struct type *type = input->fields[i].type;
        if (parts[i].warning && !type_is_unknown(type)) diagnose_warning(diagnostics, pos, "%s", parts[i].warning);
        if (parts[i].step == DESCEND) warn_in_advance(parts[i].children, type, pos, diagnostics);
    }
}

void fit_warn_in_advance(const struct fit *fit, struct pos pos, struct diagnostics *diagnostics) {
    warn_in_advance(fit->columns, fit->rules.input, pos, diagnostics);
}

/* Fitting */

/* The column under its held type. It shares what it can with `input`; converted values are still null. */
static struct column *reshape(struct arena *arena, const struct part *part, struct column *input) {
    if (part->step == SHARE) return input;
    if (part->step != DESCEND) return column_new(arena, part->held, input->size);
    struct column *held = arena_copy(arena, input, sizeof *input);
    held->type = part->held;
    held->children = ARENA_ARRAY(arena, struct column, part->held->field_count);
    for (size_t i = 0; i < input->type->field_count; i++)
        if (part->children[i].place >= 0)
            held->children[part->children[i].place] = *reshape(arena, &part->children[i], &input->children[i]);
    for (size_t i = 0; i < part->held->field_count; i++)
        if (!held->children[i].type) held->children[i] = *column_new(arena, part->held->fields[i].type, input->size);
    if (part->has_work && input->type->layout == LAYOUT_SPAN) {
        held->valid = arena_copy(arena, input->valid, input->size);
        held->spans = arena_copy(arena, input->spans, input->size * sizeof(struct span));
    }
    return held;
}

/* The state of fitting one row. */
struct fitting {
    const struct fit *fit;
    struct arena *arena;
    struct buffer json; /* The members that are rescued. */
    const char *fault;
};

/* In rising order of loss. */
enum outcome { HELD, PARTLY_HELD, NULLED };

/* A schema change binds the pipeline again, so the set of logged warnings lives as long as the process. */
static void warn(const struct rescuer *rescuer, struct part *part) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct name_index logged;
    if (part->has_warned || atomic_exchange(&part->has_warned, true)) return;
    AUTO_BUFFER struct buffer key = {0};
    buffer_printf(&key, "%s %s", rescuer->checkpoint_path ? rescuer->checkpoint_path : "", part->warning);
    pthread_mutex_lock(&lock);
    if (!logged.arena) logged.arena = arena_new();
    size_t known = logged.count;
    bool is_new = name_index_add(&logged, buffer_str(&key)) == known;
    pthread_mutex_unlock(&lock);
    if (is_new) report(rescuer->reporter, REPORT_WARNING, "%s", part->warning);
}

static enum outcome fit_member(struct fitting *fitting, struct part *part, struct column *held,
                               const struct column *input, uint32_t slot, struct buffer *json);

/* `json` gets what is rescued of a STRUCT's fields. It is NULL inside an ARRAY or a MAP, which is rescued whole. */
static enum outcome fit_value(struct fitting *fitting, struct part *part, struct column *held,
                              const struct column *input, uint32_t slot, struct buffer *json) {
    if (!held || part->step != DESCEND) {
        if (part->step == CONVERT && value_convert_exactly(fitting->arena, fitting->fit->exactness, held, input, slot))
            return HELD;
        warn(fitting->fit->rules.rescuer, part);
        if (!fitting->fault) fitting->fault = part->fault;
        return part->step == CONVERT ? NULLED : PARTLY_HELD;
    }
    bool is_struct = input->type->id == TYPE_STRUCT;
    struct span span = is_struct ? (struct span){slot, 1} : input->spans[slot];
    enum outcome worst = HELD;
    for (size_t i = 0; i < input->type->field_count; i++) {
        struct part *child = &part->children[i];
        for (uint32_t at = span.start; child->has_work && at < span.start + span.count; at++) {
            enum outcome outcome = fit_member(fitting, child, child->place < 0 ? NULL : &held->children[child->place],
                                              &input->children[i], at, is_struct ? json : NULL);
            worst = MAX(worst, outcome);
        }
    }
    if (worst == NULLED && !is_struct) {
        held->valid[slot] = 0;
        held->spans[slot] = (struct span){0};
    }
    return worst;
}

static enum outcome fit_member(struct fitting *fitting, struct part *part, struct column *held,
                               const struct column *input, uint32_t slot, struct buffer *json) {
    if (!input->valid[slot]) return HELD;
    bool by_fields = json && part->step == DESCEND && input->type->id == TYPE_STRUCT;
    struct buffer fields = {.arena = fitting->arena};
    enum outcome outcome = fit_value(fitting, part, held, input, slot, by_fields ? &fields : NULL);
    if (outcome == HELD || !json) return outcome;
    rescued_append_key(json, str_of(part->name));
    if (by_fields)
        buffer_printf(json, "%s}", buffer_text(&fields));
    else
        json_append_value(json, input, slot, (struct json_style){.zone = fitting->fit->exactness.zone});
    return outcome;
}

static void fit_column(struct fitting *fitting, struct part *part, struct column *held, const struct column *input,
                       uint32_t row) {
    const struct fit *fit = fitting->fit;
    fit_member(fitting, part, held, input, row, fit->rescued < 0 ? NULL : &fitting->json);
    if (fit->rules.merges && value_is_unavailable(input, row) && !(held && value_is_unavailable(held, row)))
        fitting->fault = arena_printf(fitting->arena,
                                      "column '%s' has Debezium's placeholder for an unchanged value, but the "
                                      "destination has no column of its type that could keep the value",
                                      part->name);
}

static struct batch *reshape_batch(const struct fit *fit, struct arena *arena, const struct batch *batch) {
    const struct type *target = fit->rules.target;
    struct batch *held = batch_reshape(arena, batch, target);
    for (size_t i = 0; i < fit->rules.input->field_count; i++)
        if (fit->columns[i].place >= 0)
            held->columns[fit->columns[i].place] = reshape(arena, &fit->columns[i], batch->columns[i]);
    for (size_t i = 0; i < target->field_count; i++)
        if (!held->columns[i]) held->columns[i] = column_new(arena, target->fields[i].type, batch->size);
    return held;
}

struct batch *fit_rows(const struct fit *fit, struct arena *arena, const struct batch *batch, const int64_t *deletes,
                       const char ***faults) {
    struct batch *held = reshape_batch(fit, arena, batch);
    *faults = ARENA_ARRAY(arena, const char *, batch->size);
    size_t *converted = NULL, converted_count = 0;
    for (size_t i = 0; i < fit->rules.input->field_count; i++)
        if (fit->columns[i].has_work) ARENA_PUSH(arena, converted, converted_count, i);
    if (!converted_count) return held;

    struct column *rescued = NULL; /* A copy, since other sinks read the batch too. */
    struct fitting fitting = {fit, arena, .json.arena = arena};
    uint32_t *kept = arena_alloc(arena, batch->selection.count * sizeof *kept), count = 0;
    FOR_EACH_ROW (row, batch->selection) {
        fitting.json.length = 0;
        fitting.fault = NULL;
        for (size_t i = 0; i < converted_count; i++) {
            struct part *part = &fit->columns[converted[i]];
            if (deletes && deletes[row] && !part->is_key) continue;
            fit_column(&fitting, part, part->place < 0 ? NULL : held->columns[part->place],
                       batch->columns[converted[i]], row);
        }
        (*faults)[row] = fitting.fault;
        if (fitting.fault) continue;
        kept[count++] = row;
        if (!fitting.json.length) continue;
        if (!rescued)
            rescued = held->columns[fit->rescued] =
                column_gather(arena, held->columns[fit->rescued], selection_all(arena, batch->size).rows, batch->size);
        struct str added = str_of(arena_printf(arena, "%s}", buffer_text(&fitting.json)));
        column_set_str(rescued, row, rescued_json_add(arena, rescued->str[row], added));
    }
    held->selection = (struct selection){kept, count};
    return held;
}

void fit_reject(struct piece *piece, const struct batch *batch, const char *const *faults) {
    FOR_EACH_ROW (row, batch->selection)
        if (faults[row]) refusals_reject_drifted(piece, batch, row, faults[row]);
}

const struct batch *fit_or_reject(const struct fit *fit, struct piece *piece, const struct batch *batch) {
    if (!fit) return batch;
    const char **faults;
    const struct batch *held = fit_rows(fit, piece->arena, batch, NULL, &faults);
    fit_reject(piece, batch, faults);
    return held;
}
