#include "connectors/common/formats/inference/conversion.h"

#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/inference/value_conversion.h"
#include "core/data/inferred_column.h"
#include "core/json/json_write.h"

enum method {
    BY_NULLS,   /* The writer has no values. */
    BY_VALUE,   /* Each as a whole. */
    BY_FIELD,   /* STRUCT to STRUCT. */
    BY_ITEM,    /* ARRAY to ARRAY, or MAP to MAP. */
    BY_MEMBER,  /* A union to what is none: the member that is not null is the value. */
    BY_ENTRIES, /* STRUCT to MAP: the fields that are not null, under their names. */
};

/* A column, or a part of one. */
struct part {
    enum method method;
    const struct type *to;
    const char *path;
    struct value_conversion value;
    struct part *children; /* One for each field of the writer's type, unless BY_VALUE. */
    const int *places;     /* BY_FIELD: for each of those. */
};

struct conversion {
    const struct decoder *decoder;
    struct part root;
    const struct field *fields; /* The writer's, as writer_columns names them. */
    int earlier_rescued;        /* Among those, the one that is itself the rescued data column; or -1. */
    const char *refusal;        /* If set, why no row can be taken. */
};

/* A STRUCT of `member1` and `member2` may be no union, and then goes by its names like any other. */
static bool takes_members(const struct type *from, const struct type *to) {
    bool takes = to->id == TYPE_STRUCT && type_find_field(to, "member0") >= 0;
    for (size_t i = 0; to->id == TYPE_STRUCT && i < from->field_count; i++)
        takes |= type_find_field(to, from->fields[i].name) >= 0;
    return takes;
}

static enum method method_for(const struct type *from, const struct type *to) {
    if (from->id == TYPE_VOID) return BY_NULLS;
    if (type_is_union(from) && !takes_members(from, to)) return BY_MEMBER;
    if (from->id == TYPE_STRUCT && to->id == TYPE_MAP && to->fields[0].type->id == TYPE_STRING) return BY_ENTRIES;
    if (from->id != to->id || !type_is_nested(from)) return BY_VALUE;
    return from->id == TYPE_STRUCT ? BY_FIELD : BY_ITEM;
}

static struct part plan_part(const struct decoder *decoder, struct arena *arena, const struct value_rules *rules,
                             const struct type *from, const struct type *to, const char *path) {
    struct part part = {to == decoder->schema ? BY_FIELD : method_for(from, to), to, path,
                        value_conversion_for(decoder, rules, from, to)};
    if (part.method == BY_VALUE) return part;
    part.children = ARENA_ARRAY(arena, struct part, from->field_count);
    if (part.method == BY_FIELD) part.places = writer_field_places(decoder, arena, to, from->fields, from->field_count);
    for (size_t i = 0; i < from->field_count; i++) {
        const struct type *child = from->fields[i].type;
        if (part.method != BY_FIELD) {
            const struct type *target =
                part.method == BY_MEMBER ? to : to->fields[part.method == BY_ENTRIES ? 1 : i].type;
            part.children[i] = plan_part(decoder, arena, rules, child, target, path);
        } else if (part.places[i] >= 0) {
            struct field field = to->fields[part.places[i]];
            part.children[i] = plan_part(decoder, arena, value_rules_for(rules, field.name), child, field.type,
                                         *path ? arena_printf(arena, "%s.%s", path, field.name) : field.name);
        }
    }
    return part;
}

/* Names are looked up in any letter case, so a step that asks for a field without a column would get its twin's value.
 */
static const char *twin_problem(struct arena *arena, const struct part *part, const struct type *from) {
    for (size_t i = 0; part->children && i < from->field_count; i++) {
        const char *name = from->fields[i].name,
                   *problem = twin_problem(arena, &part->children[i], from->fields[i].type);
        if (problem) return problem;
        int twin = part->places && part->places[i] == PLACE_UNMATCHED ? type_find_field(part->to, name) : -1;
        const struct inferred_column *column = twin < 0 ? NULL : part->to->fields[twin].type->inferred;
        if (column && inferred_has_spelling(column, str_of(name)))
            return arena_printf(arena,
                                "the pipeline uses the field '%s', but the column is its twin '%s', and names cannot "
                                "differ in letter case alone; to make '%s' the column, spell it so in schema_hints",
                                name, column->path, name);
    }
    return NULL;
}

const struct conversion *conversion_new(const struct decoder *decoder, struct arena *arena, const struct type *read) {
    struct conversion *conversion = ARENA_NEW(arena, struct conversion);
    *conversion = (struct conversion){decoder, plan_part(decoder, arena, &decoder->rules, read, decoder->schema, ""),
                                      writer_columns(arena, read->fields, read->field_count), -1};
    conversion->refusal = twin_problem(arena, &conversion->root, read);
    const char *rescued = decoder->drift ? decoder->drift->rescued_column : NULL;
    int earlier = rescued ? type_find_field(read, rescued) : -1;
    if (earlier >= 0 && read->fields[earlier].type->id == TYPE_STRING) conversion->earlier_rescued = earlier;
    return conversion;
}

/* Converting */

struct converted {
    struct column column;
    uint8_t *has_rest;          /* For each slot, whether `column` lacks some of its value. NULL when none does. */
    struct converted *children; /* As the part's. */
};

static bool has_rest(const struct converted *converted, uint32_t slot) {
    return converted->has_rest && converted->has_rest[slot];
}

static void set_rest(struct arena *arena, struct converted *converted, uint32_t slot) {
    if (!converted->has_rest) converted->has_rest = arena_zalloc(arena, converted->column.size);
    converted->has_rest[slot] = 1;
}

static void add_rests(struct arena *arena, struct converted *converted, const uint8_t *flags) {
    for (uint32_t slot = 0; flags && slot < converted->column.size; slot++)
        if (flags[slot]) set_rest(arena, converted, slot);
}

static struct converted convert(const struct part *part, struct arena *arena, const struct column *from, uint32_t size);

static void convert_fields(const struct part *part, struct arena *arena, const struct column *from,
                           struct converted *out) {
    struct column *fields = out->column.children = ARENA_ARRAY(arena, struct column, part->to->field_count);
    for (size_t i = 0; i < from->type->field_count; i++) {
        if (part->places[i] == PLACE_UNMATCHED) add_rests(arena, out, from->children[i].valid);
        if (part->places[i] < 0) continue;
        out->children[i] = convert(&part->children[i], arena, &from->children[i], out->column.size);
        fields[part->places[i]] = out->children[i].column;
        add_rests(arena, out, out->children[i].has_rest);
    }
}

/* A map cannot have a null key, so one whose key does not fit is null. */
static void convert_items(const struct part *part, struct arena *arena, const struct column *from,
                          struct converted *out) {
    struct column *column = &out->column;
    column->children = ARENA_ARRAY(arena, struct column, part->to->field_count);
    for (size_t i = 0; i < part->to->field_count; i++) {
        const struct converted *items = &out->children[i];
        out->children[i] = convert(&part->children[i], arena, &from->children[i], from->taken);
        column->children[i] = items->column;
        if (!items->has_rest) continue;
        bool are_keys = part->to->id == TYPE_MAP && i == 0;
        if (are_keys) {
            column->valid = arena_copy(arena, from->valid, column->size);
            column->spans = arena_copy(arena, from->spans, column->size * sizeof(struct span));
        }
        for (uint32_t slot = 0; slot < column->size; slot++) {
            if (!memchr(items->has_rest + from->spans[slot].start, 1, from->spans[slot].count)) continue;
            set_rest(arena, out, slot);
            if (are_keys) column_set_null(column, slot);
        }
    }
}

/* BY_MEMBER and BY_ENTRIES, which gather values from all fields. */
static void convert_across(const struct part *part, struct arena *arena, const struct column *from,
                           struct converted *out) {
    struct column *column = &out->column;
    for (size_t i = 0; i < from->type->field_count; i++) {
        out->children[i] = convert(&part->children[i], arena, &from->children[i], column->size);
        add_rests(arena, out, out->children[i].has_rest);
    }
    for (uint32_t slot = 0; slot < column->size; slot++) {
        if (part->method == BY_ENTRIES) column->valid[slot] = from->valid[slot];
        for (size_t i = 0, members = 0; i < from->type->field_count; i++) {
            if (!from->children[i].valid[slot]) continue;
            if (part->method == BY_ENTRIES) {
                uint32_t entry = column_extend(arena, column, slot, 1);
                column_set_str(&column->children[0], entry, str_of(arena_strdup(arena, from->type->fields[i].name)));
                column_copy_value(arena, &column->children[1], entry, &out->children[i].column, slot);
            } else if (members++) {
                column_set_null(column, slot);
                set_rest(arena, out, slot);
            } else {
                column_copy_value(arena, column, slot, &out->children[i].column, slot);
            }
        }
    }
}

static struct converted convert(const struct part *part, struct arena *arena, const struct column *from,
                                uint32_t size) {
    bool shares = part->method == BY_VALUE ? !part->value.convert : part->method == BY_FIELD || part->method == BY_ITEM;
    struct converted out = {shares ? *from : *column_new(arena, part->to, size)};
    out.column.type = part->to;
    out.column.size = size;
    if (part->method != BY_VALUE) out.children = ARENA_ARRAY(arena, struct converted, from->type->field_count);
    switch (part->method) {
    case BY_NULLS: break;
    case BY_VALUE:
        for (uint32_t slot = 0; !shares && slot < size; slot++)
            if (from->valid[slot] && UNLIKELY(!part->value.convert(&part->value, arena, from, &out.column, slot)))
                set_rest(arena, &out, slot);
        break;
    case BY_FIELD:
        convert_fields(part, arena, from, &out);
        for (size_t i = 0; i < part->to->field_count; i++)
            if (!out.column.children[i].type)
                out.column.children[i] = *column_new(arena, part->to->fields[i].type, size);
        break;
    case BY_ITEM: convert_items(part, arena, from, &out); break;
    case BY_MEMBER:
    case BY_ENTRIES: convert_across(part, arena, from, &out); break;
    }
    return out;
}

/* What did not fit */

/* One slot of a part that has a rest there. */
struct rest {
    const struct part *part;
    const struct converted *converted;
    const struct column *from;
    uint32_t slot;
};

static struct rest rest_of_child(struct rest rest, size_t i, uint32_t slot) {
    return (struct rest){&rest.part->children[i], &rest.converted->children[i], &rest.from->children[i], slot};
}

static bool is_unmatched_value(struct rest rest, size_t i) {
    return rest.part->places && rest.part->places[i] == PLACE_UNMATCHED && rest.from->children[i].valid[rest.slot];
}

/* A union stands for its member, unless more than one has a value. */
static struct rest without_union(struct rest rest) {
    size_t members = 0, last = 0;
    for (size_t i = 0; rest.part->method == BY_MEMBER && i < rest.from->type->field_count; i++) {
        members += rest.from->children[i].valid[rest.slot];
        if (rest.from->children[i].valid[rest.slot]) last = i;
    }
    return members == 1 ? without_union(rest_of_child(rest, last, rest.slot)) : rest;
}

/* Of a STRUCT the fields that have a rest, as JSON without the closing brace. Any other value is kept whole. */
static struct buffer rescued_members(struct arena *arena, struct rest rest, const struct field *fields, int left_out) {
    struct buffer members = {.arena = arena};
    struct json_style style = {.zone = rest.part->value.rules->zone};
    for (size_t i = 0; i < rest.from->type->field_count; i++) {
        if ((int)i == left_out) continue;
        if (is_unmatched_value(rest, i)) {
            rescued_append_key(&members, str_of(fields[i].name));
            json_append_value(&members, &rest.from->children[i], rest.slot, style);
        } else if (has_rest(&rest.converted->children[i], rest.slot)) {
            struct rest field = without_union(rest_of_child(rest, i, rest.slot));
            rescued_append_key(&members, str_of(rest.part->to->fields[rest.part->places[i]].name));
            if (field.part->method == BY_FIELD) {
                struct buffer inner = rescued_members(arena, field, field.from->type->fields, -1);
                buffer_append(&members, inner.data, inner.length);
                buffer_append_char(&members, '}');
            } else {
                json_append_value(&members, field.from, field.slot, style);
            }
        }
    }
    return members;
}

static const char *unmatched_problem(struct arena *arena, const struct part *part, const char *name) {
    const char *path =
        value_excerpt(arena, str_of(*part->path ? arena_printf(arena, "%s.%s", part->path, name) : name));
    if (type_find_field(part->to, name) >= 0)
        return arena_printf(arena,
                            "field '%s' has a value, but another field has the same name, letter case aside; declare "
                            "`schema` with the spelling to read, or set rescued_data_column to keep the other",
                            path);
    return arena_printf(arena, "field '%s' has a value but no column; " MISFIT_ADVICE, path);
}

static const char *first_problem(struct arena *arena, struct rest rest) {
    const struct part *part = rest.part;
    for (size_t i = 0; part->children && i < rest.from->type->field_count; i++) {
        if (is_unmatched_value(rest, i)) return unmatched_problem(arena, part, rest.from->type->fields[i].name);
        struct span span = part->method == BY_ITEM ? rest.from->spans[rest.slot] : (struct span){rest.slot, 1};
        for (uint32_t slot = span.start; slot < span.start + span.count; slot++)
            if (has_rest(&rest.converted->children[i], slot)) return first_problem(arena, rest_of_child(rest, i, slot));
    }
    return value_conversion_problem(&part->value, arena, part->path, rest.from, rest.slot, part->to);
}

/* The message for the first time that is rejected though other values are rescued; or NULL. */
static const char *time_problem(const struct conversion *conversion, struct arena *arena, struct rest rest) {
    const struct part *part = rest.part;
    const struct column *from = rest.from;
    for (size_t i = 0; part->children && i < from->type->field_count; i++) {
        if (part == &conversion->root && (part->places[i] < 0 || !conversion->decoder->drift->wanted[part->places[i]]))
            continue;
        struct span span = part->method == BY_ITEM ? from->spans[rest.slot] : (struct span){rest.slot, 1};
        for (uint32_t slot = span.start; slot < span.start + span.count; slot++) {
            if (!has_rest(&rest.converted->children[i], slot)) continue;
            const char *problem = time_problem(conversion, arena, rest_of_child(rest, i, slot));
            if (problem) return problem;
        }
    }
    return value_conversion_needs_option(&part->value, arena, from, rest.slot, part->to) ? first_problem(arena, rest)
                                                                                         : NULL;
}

static void rescue(const struct conversion *conversion, const struct record_set *job, struct rest rest) {
    int place = conversion->earlier_rescued;
    const struct column *earlier = place < 0 ? NULL : &rest.from->children[place];
    struct buffer members = rescued_members(job->arena, rest, conversion->fields, place);
    rescued_store(job, rest.slot, &members, earlier && earlier->valid[rest.slot] ? earlier->str[rest.slot] : STR(""));
}

static struct batch *with_null_columns(const struct decoder *decoder, struct arena *arena, struct batch *batch) {
    for (size_t i = 0; i < batch->schema->field_count; i++)
        if (!batch->columns[i] && (i >= decoder->schema->field_count || decoder_reads_column(decoder, i)))
            batch->columns[i] = column_new(arena, batch->schema->fields[i].type, batch->size);
    return batch;
}

struct batch *conversion_null_batch(const struct decoder *decoder, struct arena *arena, uint32_t size) {
    return with_null_columns(decoder, arena, batch_new(arena, decoder->output, size));
}

struct batch *conversion_apply(const struct conversion *conversion, struct arena *arena, struct input_origin origin,
                               const struct column *rows, const char ***failures) {
    const struct decoder *decoder = conversion->decoder;
    struct converted converted = {{.size = rows->size},
                                  .children = ARENA_ARRAY(arena, struct converted, rows->type->field_count)};
    convert_fields(&conversion->root, arena, rows, &converted);
    struct batch *batch = batch_new(arena, decoder->output, rows->size);
    for (size_t i = 0; i < decoder->schema->field_count; i++)
        if (converted.column.children[i].type) batch->columns[i] = &converted.column.children[i];
    with_null_columns(decoder, arena, batch);

    struct record_set job = {.decoder = decoder, .arena = arena, .origin = origin};
    if (decoder->drift && decoder->drift->rescued_column) job.rescued = batch->columns[decoder->schema->field_count];
    if (conversion->refusal) converted.has_rest = memset(arena_alloc(arena, rows->size), 1, rows->size);
    if (converted.has_rest && !*failures) *failures = ARENA_ARRAY(arena, const char *, rows->size);
    for (uint32_t slot = 0; converted.has_rest && slot < rows->size; slot++) {
        struct rest rest = {&conversion->root, &converted, rows, slot};
        if (!converted.has_rest[slot] || (*failures)[slot]) continue;
        (*failures)[slot] = conversion->refusal ? conversion->refusal
                            : job.rescued       ? time_problem(conversion, arena, rest)
                                                : first_problem(arena, rest);
        if (!(*failures)[slot]) rescue(conversion, &job, rest);
    }
    return batch;
}
