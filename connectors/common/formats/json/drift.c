/*
 * JSON against a schema that may not fit. The ordinary reader goes first; only if it met something unusual are the
 * records walked, to take notes, and to part each into what fits, which is read again, and what is rescued.
 */
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/json/json.h"
#include "connectors/common/formats/json/members.h"
#include "core/json/json_read.h"
#include "core/json/json_write.h"
#include "core/values/time_advice.h"

static unsigned kind_wanted_by(const struct outline *known) {
    return known->type->id == TYPE_ARRAY ? KIND_ARRAY : type_is_nested(known->type) ? KIND_OBJECT : 0;
}

static void note_value(const struct value_rules *rules, struct notes *notes, struct note *note, struct str value,
                       unsigned depth) {
    unsigned kind = kind_of_json(rules, value);
    if (kind != KIND_OBJECT && kind != KIND_ARRAY) {
        note->kinds |= kind;
        return;
    }
    if (note->known && note->known->type->id != TYPE_VOID && kind != kind_wanted_by(note->known)) return;
    note->kinds |= depth < NOTE_MAX_DEPTH ? kind : KIND_TEXT;
    bool has_elements = kind == KIND_ARRAY || (note->known && note->known->element);
    for (struct json_members members = json_members_of(value);
         depth < NOTE_MAX_DEPTH && json_next_member(&members, notes->arena);) {
        struct note *member = has_elements ? note_element(notes, note) : note_field(notes, note, members.key);
        if (member)
            note_value(has_elements ? rules : value_rules_for(rules, member->name.data), notes, member, members.value,
                       depth + 1);
    }
}

/* Whether the reader has read a number that keeps its column from ever becoming a DOUBLE. */
static bool has_large_number(const struct outline *known, const struct column *column) {
    for (size_t i = 0; i < known->field_count; i++)
        if (has_large_number(known->fields[i], &column->children[i])) return true;
    if (known->element) return has_large_number(known->element, &column->children[column->type->field_count - 1]);
    bool found = false;
    for (uint32_t i = 0; known->is_small && i < column->size; i++)
        found |= column->i64[i] > LARGEST_SMALL || column->i64[i] < -LARGEST_SMALL;
    return found;
}

/* Tries single values of one column. */
struct trial {
    struct json_reader *reader;
    struct column *column;
};

struct misfit {
    const struct outline *column; /* NULL for none. */
    const struct value_rules *rules;
    struct str value, text; /* `text` is without a string's quotes. */
};

struct sifter {
    const struct record_set *job;
    struct trial *trials;     /* By the outline's numbers. */
    struct buffer kept;       /* The record with null for what does not fit, and without unknown keys. */
    struct misfit misfit;     /* The first that rejects the record at hand. */
    const char *twin_problem; /* Of the record at hand. */
    struct str earlier;       /* What an earlier pipeline rescued of it. */
};

static bool value_fits(struct sifter *sifter, const struct outline *known, const struct value_rules *rules,
                       struct str value) {
    if (known->type->id == TYPE_STRING) return true;
    struct arena *arena = sifter->job->arena;
    struct trial *trial = &sifter->trials[known->number];
    if (!trial->reader) {
        const struct type *type = outline_type(arena, known);
        *trial = (struct trial){json_reader_new(arena, type, &(struct json_read_options){.rules = rules}),
                                column_new(arena, type, 1)};
    }
    return json_read(trial->reader, value, trial->column, 0) == JSON_READ;
}

/* Without the space between tokens, and with every number as it was written. */
static void append_compact(struct buffer *out, struct str value) {
    struct json_scanner scanner = {.end = value.data + value.length};
    for (const char *at = value.data, *end; at < scanner.end; at = json_skip_space(&scanner, end)) {
        end = *at == '"' ? json_skip_value(&scanner, at, 0) : at + 1;
        buffer_append(out, at, (size_t)(end - at));
    }
}

static void keep_key(struct sifter *sifter, const struct json_members *members) {
    char last = sifter->kept.data[sifter->kept.length - 1];
    if (last != '{' && last != '[') buffer_append_char(&sifter->kept, ',');
    if (members->closer == ']') return;
    json_append_string(&sifter->kept, members->key);
    buffer_append_char(&sifter->kept, ':');
}

static const struct outline *field_spelled(const struct outline *parent, struct str name, size_t *next) {
    for (size_t left = parent->field_count; left--; ++*next) {
        if (*next >= parent->field_count) *next = 0;
        if (str_equal(parent->fields[*next]->name, name)) return parent->fields[(*next)++];
    }
    return NULL;
}

/* Names are looked up in any letter case, so a step that asks for `key` would get the value of `twin`. */
static void check_twin(struct sifter *sifter, const struct outline *twin, struct str key) {
    if (!inferred_has_spelling(twin->inferred, key)) return;
    const struct record_set *job = sifter->job;
    sifter->twin_problem = arena_printf(
        job->arena,
        "the record has the key '%.*s', and the pipeline uses that name, but the column is '%s', and names cannot "
        "differ in letter case alone; "
        "to make '%.*s' the column, spell it so in schema_hints, or read it with get_json_object(%s, '$.%.*s')",
        (int)key.length, key.data, twin->inferred->path, (int)key.length, key.data,
        job->rescued ? job->decoder->drift->rescued_column : DEFAULT_RESCUED_COLUMN, (int)key.length, key.data);
}

/* For a key that is no field's. */
static bool is_rescued(struct sifter *sifter, const struct outline *parent, const struct json_members *member) {
    const struct record_set *job = sifter->job;
    const struct outline *twin = outline_find(parent, arena_strndup(job->arena, member->key.data, member->key.length));
    if (twin) check_twin(sifter, twin, member->key);
    char first = member->value.data[0];
    if (first == 'n' || (first == '{' && json_members_of(member->value).closed)) return false;
    return job->decoder->drift->rescues_new || (job->rescued && twin);
}

static struct str sift(struct sifter *sifter, const struct outline *known, const struct value_rules *rules,
                       struct str value);

/* Returns the members that are rescued, without the closing brace. */
static struct buffer sift_fields(struct sifter *sifter, const struct outline *known, const struct value_rules *rules,
                                 struct str object) {
    const struct drift *drift = sifter->job->decoder->drift;
    struct buffer rescued = {.arena = sifter->job->arena};
    size_t next = 0;
    buffer_append_char(&sifter->kept, '{');
    for (struct json_members members = json_members_of(object); json_next_member(&members, rescued.arena);) {
        const struct outline *field = field_spelled(known, members.key, &next);
        struct misfit misfit = sifter->misfit;
        struct str rest = {0};
        if (field) {
            keep_key(sifter, &members);
            rest = sift(sifter, field, value_rules_for(rules, field->name.data), members.value);
            if (known == drift->known && !drift->wanted[next - 1]) sifter->misfit = misfit;
        } else if (known == drift->known && sifter->job->rescued && strncmp(members.value.data, "\"{", 2) == 0 &&
                   str_equal(members.key, str_of(drift->rescued_column))) {
            sifter->earlier = json_string_text(rescued.arena, members.value);
        } else if (is_rescued(sifter, known, &members)) {
            rest = members.value;
        }
        if (!rest.length) continue;
        rescued_append_key(&rescued, members.key);
        append_compact(&rescued, rest);
    }
    buffer_append_char(&sifter->kept, '}');
    return rescued;
}

static void note_misfit(struct sifter *sifter, const struct outline *known, const struct value_rules *rules,
                        struct str value) {
    struct arena *arena = sifter->job->arena;
    bool rescues = sifter->job->rescued != NULL;
    if (rescues && !type_is_datetime(known->type)) return;
    struct str text = json_kind_of(value) == JSON_STRING ? json_string_text(arena, value) : value;
    if (!rescues || time_needs_option(arena, rules, outline_type(arena, known), text))
        sifter->misfit = (struct misfit){known, rules, value, text};
}

/* Appends what fits to `kept`, and returns the rest: of an object its members, of anything else the whole. */
static struct str sift(struct sifter *sifter, const struct outline *known, const struct value_rules *rules,
                       struct str value) {
    unsigned kind = kind_of_json(rules, value), wanted = kind_wanted_by(known);
    if (!kind || (!wanted && value_fits(sifter, known, rules, value))) {
        buffer_append(&sifter->kept, value.data, value.length);
        return (struct str){0};
    }
    if (kind != wanted) {
        if (!sifter->misfit.column) note_misfit(sifter, known, rules, value);
        buffer_append_text(&sifter->kept, "null");
        return value;
    }
    if (!known->element) {
        struct buffer rescued = sift_fields(sifter, known, rules, value);
        if (rescued.length) buffer_append(&rescued, "}\n", 2);
        return (struct str){rescued.data, rescued.length - (rescued.length > 0)};
    }
    bool whole = true;
    struct json_members members = json_members_of(value);
    buffer_append_char(&sifter->kept, value.data[0]);
    while (json_next_member(&members, sifter->job->arena)) {
        keep_key(sifter, &members);
        whole &= !sift(sifter, known->element, rules, members.value).length;
    }
    buffer_append_char(&sifter->kept, members.closer);
    return whole ? (struct str){0} : value;
}

/* The path of `wanted` below `known`, whose own is `path`; NULL when it is not there. */
static const char *find_path(struct arena *arena, const struct outline *known, const char *path,
                             const struct outline *wanted) {
    if (known == wanted) return path;
    const char *found = known->element ? find_path(arena, known->element,
                                                   outline_path(arena, path, outline_element_name(known->type)), wanted)
                                       : NULL;
    for (size_t i = 0; !found && i < known->field_count; i++)
        found = find_path(arena, known->fields[i], outline_path(arena, path, known->fields[i]->name.data), wanted);
    return found;
}

static const char *misfit_message(const struct sifter *sifter) {
    const struct record_set *job = sifter->job;
    struct misfit misfit = sifter->misfit;
    const char *path = find_path(job->arena, job->decoder->drift->known, "", misfit.column);
    return value_misfit_message(job->arena, misfit.rules, path, outline_type(job->arena, misfit.column),
                                value_excerpt(job->arena, misfit.value), misfit.text, MISFIT_ADVICE);
}

static void sift_records(struct record_set *job, const struct str *objects) {
    const struct decoder *decoder = job->decoder;
    struct sifter sifter = {.job = job,
                            .trials = ARENA_ARRAY(job->arena, struct trial, decoder->drift->node_count),
                            .kept = {.arena = job->arena}};
    struct json_reader *reader =
        json_reader_new(job->arena, decoder->schema, &(struct json_read_options){.rules = &decoder->rules});
    job->rows = column_new(job->arena, decoder->schema, job->count);
    for (uint32_t i = 0; i < job->count; i++) {
        if (!objects[i].data) continue;
        sifter.kept.length = 0;
        sifter.misfit.column = NULL;
        sifter.twin_problem = NULL;
        sifter.earlier.length = 0;
        struct buffer rescued = sift_fields(&sifter, decoder->drift->known, &decoder->rules, objects[i]);
        bool has_no_column = sifter.kept.length == strlen("{}") && !decoder->drift->inferred;
        job->failures[i] =
            has_no_column ? json_unrelated_message(decoder, job->arena, objects[i]) : sifter.twin_problem;
        if (job->failures[i]) continue;
        if (sifter.misfit.column)
            job->failures[i] = misfit_message(&sifter);
        else if (json_read(reader, buffer_str(&sifter.kept), job->rows, i) != JSON_READ)
            job->failures[i] = json_reader_problem(reader);
        else if (job->rescued)
            rescued_store(job, i, &rescued, sifter.earlier);
    }
}

bool drift_decode_json(struct record_set *job) {
    const struct decoder *decoder = job->decoder;
    const struct drift *drift = decoder->drift;
    struct str *objects = ARENA_ARRAY(job->arena, struct str, job->count);
    for (uint32_t i = 0; i < job->count; i++)
        if (!job->failures[i]) objects[i] = job->records[i];
    const struct json_reader *reader = decode_json(job);
    bool unusual = drift->sampling || json_reader_met_unknown_key(reader);
    for (uint32_t i = 0; i < job->count; i++) unusual |= objects[i].data && job->failures[i];
    if (!unusual && !(drift->mode == EVOLUTION_ADD_NEW_COLUMNS && has_large_number(drift->known, job->rows)))
        return true;

    struct notes notes = drift_new_notes(drift, job->arena);
    for (uint32_t i = 0; i < job->count; i++) {
        if (objects[i].data) objects[i] = json_object_in(objects[i]);
        if (objects[i].data && drift_takes_notes(drift))
            note_value(&decoder->rules, &notes, &notes.root, objects[i], 0);
    }
    if (drift_hand_in(job, &notes)) return false;
    if (!drift->sampling) sift_records(job, objects);
    return true;
}
