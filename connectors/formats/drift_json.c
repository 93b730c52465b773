/*
 * JSON against a schema that may not fit. The ordinary reader goes first; only if it met something unusual are the
 * records walked, to take notes, and to part each into what fits, which is read again, and what is rescued.
 */
#include "connectors/formats/drift.h"
#include "connectors/formats/framing.h"
#include "core/json_read.h"
#include "core/json_scan.h"
#include "core/json_write.h"

#include <math.h>

/* The members of a valid object or array. */
struct members {
    struct json_scanner scanner;
    const char *at;
    char closer;
    bool closed;
    struct str key, value; /* `key` is unescaped. */
};

static struct members members_of(struct str value) {
    struct members members = {.scanner.end = value.data + value.length, .closer = value.data[0] == '{' ? '}' : ']'};
    members.at = json_scan_opening(&members.scanner, value.data, members.closer, &members.closed);
    return members;
}

static bool next_member(struct members *members, struct arena *arena) {
    if (members->closed) return false;
    const char *at = members->at;
    if (members->closer == '}') at = json_scan_key(&members->scanner, at, arena, &members->key);
    const char *end = json_skip_value(&members->scanner, at, 0);
    members->value = (struct str){at, (size_t)(end - at)};
    members->at = json_scan_separator(&members->scanner, end, members->closer, &members->closed);
    return true;
}

/* NULL `data` unless the record is one valid object. */
static struct str object_of(struct str record) {
    record = without_byte_order_mark(record);
    struct json_scanner scanner = {.end = record.data + record.length};
    const char *start = json_skip_space(&scanner, record.data);
    const char *end = *start == '{' ? json_skip_value(&scanner, start, 0) : NULL;
    if (!end || json_skip_space(&scanner, end) != scanner.end) return (struct str){0};
    return (struct str){start, (size_t)(end - start)};
}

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
    if (note->known && kind != kind_wanted_by(note->known)) return;
    note->kinds |= depth < NOTE_MAX_DEPTH ? kind : KIND_TEXT;
    bool has_elements = kind == KIND_ARRAY || (note->known && note->known->element);
    for (struct members members = members_of(value); depth < NOTE_MAX_DEPTH && next_member(&members, notes->arena);) {
        struct note *member = has_elements ? note_element(notes, note) : note_field(notes, note, members.key);
        if (member) note_value(rules, notes, member, members.value, depth + 1);
    }
}

static bool has_large_number(const struct column *column) {
    bool found = false;
    for (uint32_t i = 0; i < column->size; i++)
        found |= column->type->id == TYPE_DOUBLE ? !(fabs(column->f64[i]) < (double)LARGEST_SMALL)
                                                 : column->i64[i] > LARGEST_SMALL || column->i64[i] < -LARGEST_SMALL;
    return found;
}

/* Whether the reader may have rounded a number, or have read one that keeps its column from becoming a DOUBLE. */
static bool has_doubtful_number(const struct drift *drift, const struct outline *known, const struct column *column) {
    for (size_t i = 0; i < known->field_count; i++)
        if (has_doubtful_number(drift, known->fields[i], &column->children[i])) return true;
    if (known->element)
        return has_doubtful_number(drift, known->element, &column->children[column->type->field_count - 1]);
    enum type_id id = known->type->id;
    if (known->fixed || id == TYPE_DECIMAL) return !known->fixed;
    bool counts = id == TYPE_DOUBLE || (id == TYPE_INT && drift->mode == EVOLUTION_ADD_NEW_COLUMNS);
    return counts && has_large_number(column);
}

/* Tries single values of one column. */
struct trial {
    struct json_reader *reader;
    struct column *column;
};

struct sifter {
    const struct drifting *job;
    struct json_read_options options;
    struct trial *trials;         /* By the outline's numbers. */
    struct buffer kept;           /* The record with null for what does not fit, and without unknown keys. */
    const struct outline *misfit; /* The first in the top-level column at hand, and its value. */
    struct str misfit_value;
};

static bool value_fits(struct sifter *sifter, const struct outline *known, struct str value, unsigned kind) {
    if (known->type->id == TYPE_STRING) return true;
    if (!known->fixed && type_is_numeric(known->type) && !type_keeps_kind(known->type, kind)) return false;
    struct arena *arena = sifter->job->arena;
    struct trial *trial = &sifter->trials[known->number];
    if (!trial->reader) {
        const struct type *type = outline_type(arena, known);
        *trial = (struct trial){json_reader_new(arena, type, &sifter->options), column_new(arena, type, 1)};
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

static void keep_key(struct sifter *sifter, const struct members *members) {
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

static bool is_rescued_key(const struct sifter *sifter, const struct outline *parent, struct str key) {
    const struct drifting *job = sifter->job;
    if (job->decoder->drift->rescues_new) return true;
    return job->rescued && outline_find(parent, arena_strndup(job->arena, key.data, key.length));
}

static struct str sift(struct sifter *sifter, const struct outline *known, struct str value);

/* Returns the members that are rescued, without the closing brace. */
static struct buffer sift_fields(struct sifter *sifter, const struct outline *known, struct str object) {
    const struct drift *drift = sifter->job->decoder->drift;
    struct buffer rescued = {.arena = sifter->job->arena};
    size_t next = 0;
    buffer_append_char(&sifter->kept, '{');
    for (struct members members = members_of(object); next_member(&members, rescued.arena);) {
        const struct outline *field = field_spelled(known, members.key, &next), *misfit = sifter->misfit;
        struct str rest = {0};
        if (field) {
            keep_key(sifter, &members);
            rest = sift(sifter, field, members.value);
            if (known == drift->known && !drift->wanted[next - 1]) sifter->misfit = misfit;
        } else if (members.value.data[0] != 'n' && is_rescued_key(sifter, known, members.key)) {
            rest = members.value;
        }
        if (!rest.length) continue;
        rescued_append_key(&rescued, members.key);
        append_compact(&rescued, rest);
    }
    buffer_append_char(&sifter->kept, '}');
    return rescued;
}

/* Appends what fits to `kept`, and returns the rest: of an object its members, of anything else the whole. */
static struct str sift(struct sifter *sifter, const struct outline *known, struct str value) {
    unsigned kind = kind_of_json(&sifter->job->decoder->rules, value), wanted = kind_wanted_by(known);
    if (!kind || (!wanted && value_fits(sifter, known, value, kind))) {
        buffer_append(&sifter->kept, value.data, value.length);
        return (struct str){0};
    }
    if (kind != wanted) {
        if (!sifter->misfit) sifter->misfit_value = value;
        if (!sifter->misfit) sifter->misfit = known;
        buffer_append_text(&sifter->kept, "null");
        return value;
    }
    if (!known->element) {
        struct buffer rescued = sift_fields(sifter, known, value);
        if (rescued.length) buffer_append(&rescued, "}\n", 2);
        return (struct str){rescued.data, rescued.length - (rescued.length > 0)};
    }
    bool whole = true;
    struct members members = members_of(value);
    buffer_append_char(&sifter->kept, value.data[0]);
    while (next_member(&members, sifter->job->arena)) {
        keep_key(sifter, &members);
        whole &= !sift(sifter, known->element, members.value).length;
    }
    buffer_append_char(&sifter->kept, members.closer);
    return whole ? (struct str){0} : value;
}

static const char *misfit_message(const struct sifter *sifter) {
    const struct drifting *job = sifter->job;
    const char *name = sifter->misfit->name.data;
    return value_misfit_message(job->arena, &job->decoder->rules, name ? name : "element",
                                outline_type(job->arena, sifter->misfit),
                                value_excerpt(job->arena, sifter->misfit_value), sifter->misfit_value, MISFIT_ADVICE);
}

static void sift_records(struct drifting *job, const struct str *objects) {
    const struct decoder *decoder = job->decoder;
    struct sifter sifter = {.job = job,
                            .options = {decoder->rules.zone, decoder->rules.timestamp, decoder->rules.date},
                            .trials = ARENA_ARRAY(job->arena, struct trial, decoder->drift->node_count),
                            .kept = {.arena = job->arena}};
    struct json_reader *reader = json_reader_new(job->arena, decoder->schema, &sifter.options);
    job->rows = column_new(job->arena, decoder->schema, job->count);
    for (uint32_t i = 0; i < job->count; i++) {
        if (!objects[i].data) continue;
        sifter.kept.length = 0;
        sifter.misfit = NULL;
        struct buffer rescued = sift_fields(&sifter, decoder->drift->known, objects[i]);
        job->failures[i] = NULL;
        if (sifter.misfit && !job->rescued)
            job->failures[i] = misfit_message(&sifter);
        else if (json_read(reader, buffer_str(&sifter.kept), job->rows, i) != JSON_READ)
            job->failures[i] = json_reader_problem(reader);
        else if (job->rescued)
            rescued_store(job, i, &rescued);
    }
}

bool drift_decode_json(struct drifting *job) {
    const struct decoder *decoder = job->decoder;
    const struct drift *drift = decoder->drift;
    struct str *objects = ARENA_ARRAY(job->arena, struct str, job->count);
    for (uint32_t i = 0; i < job->count; i++)
        if (!job->failures[i]) objects[i] = job->records[i];
    const struct json_reader *reader =
        decode_json(decoder, job->arena, job->whence, job->records, job->count, job->rows, job->failures);
    bool unusual = drift->sampling || json_reader_met_unknown_key(reader);
    for (uint32_t i = 0; i < job->count; i++) unusual |= objects[i].data && job->failures[i];
    if (!unusual && !has_doubtful_number(drift, drift->known, job->rows)) return true;

    struct notes notes = drift_new_notes(drift, job->arena);
    for (uint32_t i = 0; i < job->count; i++) {
        if (objects[i].data) objects[i] = object_of(objects[i]);
        if (objects[i].data && drift_takes_notes(drift))
            note_value(&decoder->rules, &notes, &notes.root, objects[i], 0);
    }
    if (drift_hand_in(job, &notes)) return false;
    if (!drift->sampling) sift_records(job, objects);
    return true;
}
