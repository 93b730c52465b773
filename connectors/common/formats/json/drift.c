/*
 * JSON against a schema that may not fit. The ordinary reader goes first, and is usually enough. If it met an unknown
 * key or a value of another type, the records are walked to note the types that they call for. Each record is then
 * split in two: the members that fit, which are read again, and the rest, which go to the rescued data column.
 */
#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/json/json.h"
#include "connectors/common/formats/records/json_members.h"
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

struct splitter {
    const struct record_set *set;
    struct trial *trials;     /* By the outline's numbers. */
    struct buffer kept;       /* The record with null for what does not fit, and without unknown keys. */
    struct misfit misfit;     /* The first that rejects the record at hand. */
    const char *case_problem; /* Of the record at hand. */
    struct str earlier;       /* What an earlier pipeline rescued of it. */
};

static bool value_fits(struct splitter *splitter, const struct outline *known, const struct value_rules *rules,
                       struct str value) {
    if (known->type->id == TYPE_STRING) return true;
    struct arena *arena = splitter->set->arena;
    struct trial *trial = &splitter->trials[known->number];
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

static void keep_key(struct splitter *splitter, const struct json_members *members) {
    char last = splitter->kept.data[splitter->kept.length - 1];
    if (last != '{' && last != '[') buffer_append_char(&splitter->kept, ',');
    if (members->closer == ']') return;
    json_append_string(&splitter->kept, members->key);
    buffer_append_char(&splitter->kept, ':');
}

static const struct outline *field_spelled(const struct outline *parent, struct str name, size_t *next) {
    for (size_t left = parent->field_count; left--; ++*next) {
        if (*next >= parent->field_count) *next = 0;
        if (str_equal(parent->fields[*next]->name, name)) return parent->fields[(*next)++];
    }
    return NULL;
}

/* Names are looked up in any letter case, so a step that asks for `key` would get the value of `namesake`. */
static void check_namesake(struct splitter *splitter, const struct outline *namesake, struct str key) {
    if (!inferred_has_spelling(namesake->inferred, key)) return;
    const struct record_set *set = splitter->set;
    splitter->case_problem = arena_printf(
        set->arena,
        "the record has the key '%.*s', and the pipeline uses that name, but the column is '%s', and names cannot "
        "differ in letter case alone; "
        "to make '%.*s' the column, spell it so in schema_hints, or read it with get_json_object(%s, '$.%.*s')",
        (int)key.length, key.data, namesake->inferred->path, (int)key.length, key.data,
        set->rescued ? set->decoder->drift->rescued_column : DEFAULT_RESCUED_COLUMN, (int)key.length, key.data);
}

/* For a key that is no field's. */
static bool is_rescued(struct splitter *splitter, const struct outline *parent, const struct json_members *member) {
    const struct record_set *set = splitter->set;
    const struct outline *namesake =
        outline_find(parent, arena_strndup(set->arena, member->key.data, member->key.length));
    if (namesake) check_namesake(splitter, namesake, member->key);
    char first = member->value.data[0];
    if (first == 'n' || (first == '{' && json_members_of(member->value).closed)) return false;
    return set->decoder->drift->rescues_new || (set->rescued && namesake);
}

static struct str split_value(struct splitter *splitter, const struct outline *known, const struct value_rules *rules,
                              struct str value);

/* Returns the members that are rescued, without the closing brace. */
static struct buffer split_fields(struct splitter *splitter, const struct outline *known,
                                  const struct value_rules *rules, struct str object) {
    const struct drift *drift = splitter->set->decoder->drift;
    struct buffer rescued = {.arena = splitter->set->arena};
    size_t next = 0;
    buffer_append_char(&splitter->kept, '{');
    for (struct json_members members = json_members_of(object); json_next_member(&members, rescued.arena);) {
        const struct outline *field = field_spelled(known, members.key, &next);
        struct misfit misfit = splitter->misfit;
        struct str rest = {0};
        if (field) {
            keep_key(splitter, &members);
            rest = split_value(splitter, field, value_rules_for(rules, field->name.data), members.value);
            if (known == drift->known && !drift->wanted[next - 1]) splitter->misfit = misfit;
        } else if (known == drift->known && splitter->set->rescued && strncmp(members.value.data, "\"{", 2) == 0 &&
                   str_equal(members.key, str_of(drift->rescued_column))) {
            splitter->earlier = json_string_text(rescued.arena, members.value);
        } else if (is_rescued(splitter, known, &members)) {
            rest = members.value;
        }
        if (!rest.length) continue;
        rescued_append_key(&rescued, members.key);
        append_compact(&rescued, rest);
    }
    buffer_append_char(&splitter->kept, '}');
    return rescued;
}

static void note_misfit(struct splitter *splitter, const struct outline *known, const struct value_rules *rules,
                        struct str value) {
    struct arena *arena = splitter->set->arena;
    bool rescues = splitter->set->rescued != NULL;
    if (rescues && !type_is_datetime(known->type)) return;
    struct str text = json_kind_of(value) == JSON_STRING ? json_string_text(arena, value) : value;
    if (!rescues || time_needs_option(arena, rules, outline_type(arena, known), text))
        splitter->misfit = (struct misfit){known, rules, value, text};
}

/* Appends what fits to `kept`, and returns the rest: of an object its members, of anything else the whole. */
static struct str split_value(struct splitter *splitter, const struct outline *known, const struct value_rules *rules,
                              struct str value) {
    unsigned kind = kind_of_json(rules, value), wanted = kind_wanted_by(known);
    if (!kind || (!wanted && value_fits(splitter, known, rules, value))) {
        buffer_append(&splitter->kept, value.data, value.length);
        return (struct str){0};
    }
    if (kind != wanted) {
        if (!splitter->misfit.column) note_misfit(splitter, known, rules, value);
        buffer_append_text(&splitter->kept, "null");
        return value;
    }
    if (!known->element) {
        struct buffer rescued = split_fields(splitter, known, rules, value);
        if (rescued.length) buffer_append(&rescued, "}\n", 2);
        return (struct str){rescued.data, rescued.length - (rescued.length > 0)};
    }
    bool whole = true;
    struct json_members members = json_members_of(value);
    buffer_append_char(&splitter->kept, value.data[0]);
    while (json_next_member(&members, splitter->set->arena)) {
        keep_key(splitter, &members);
        whole &= !split_value(splitter, known->element, rules, members.value).length;
    }
    buffer_append_char(&splitter->kept, members.closer);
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

static const char *misfit_message(const struct splitter *splitter) {
    const struct record_set *set = splitter->set;
    struct misfit misfit = splitter->misfit;
    const char *path = find_path(set->arena, set->decoder->drift->known, "", misfit.column);
    return value_misfit_message(set->arena, misfit.rules, path, outline_type(set->arena, misfit.column),
                                value_excerpt(set->arena, misfit.value), misfit.text, MISFIT_ADVICE);
}

static void split_records(struct record_set *set, const struct str *objects) {
    const struct decoder *decoder = set->decoder;
    struct splitter splitter = {.set = set,
                                .trials = ARENA_ARRAY(set->arena, struct trial, decoder->drift->node_count),
                                .kept = {.arena = set->arena}};
    struct json_reader *reader = json_reader_new(
        set->arena, decoder->schema, &(struct json_read_options){.rules = &decoder->rules, .room = set->room});
    set->rows = column_new(set->arena, decoder->schema, set->count);
    for (uint32_t i = 0; i < set->count; i++) {
        if (!objects[i].data) continue;
        if (!record_set_take_copies(set, objects[i])) return;
        splitter.kept.length = 0;
        splitter.misfit.column = NULL;
        splitter.case_problem = NULL;
        splitter.earlier.length = 0;
        struct buffer rescued = split_fields(&splitter, decoder->drift->known, &decoder->rules, objects[i]);
        bool has_no_column = splitter.kept.length == strlen("{}") && !decoder->drift->inferred;
        set->failures[i] =
            has_no_column ? json_unrelated_message(decoder, set->arena, objects[i]) : splitter.case_problem;
        if (set->failures[i]) continue;
        if (splitter.misfit.column)
            set->failures[i] = misfit_message(&splitter);
        else if (json_read(reader, buffer_str(&splitter.kept), set->rows, i) != JSON_READ)
            set->failures[i] = json_reader_problem(reader);
        else if (set->rescued)
            rescued_store(set, i, &rescued, splitter.earlier);
    }
}

bool drift_decode_json(struct record_set *set) {
    const struct decoder *decoder = set->decoder;
    const struct drift *drift = decoder->drift;
    struct str *objects = ARENA_ARRAY(set->arena, struct str, set->count);
    for (uint32_t i = 0; i < set->count; i++)
        if (!set->failures[i]) objects[i] = set->records[i];
    const struct json_reader *reader = decode_json(set);
    if (set->room && set->room->is_exceeded) return true;
    bool unusual = drift->sampling || json_reader_met_unknown_key(reader);
    for (uint32_t i = 0; i < set->count; i++) unusual |= objects[i].data && set->failures[i];
    if (!unusual && !(drift->mode == EVOLUTION_ADD_NEW_COLUMNS && has_large_number(drift->known, set->rows)))
        return true;

    struct notes notes = drift_new_notes(drift, set->arena);
    for (uint32_t i = 0; i < set->count; i++) {
        if (objects[i].data) objects[i] = json_object_in(objects[i]);
        if (objects[i].data && drift_takes_notes(drift))
            note_value(&decoder->rules, &notes, &notes.root, objects[i], 0);
    }
    if (drift_submit_notes(set, &notes)) return false;
    if (!drift->sampling) split_records(set, objects);
    return true;
}
