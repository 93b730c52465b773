#include "connectors/common/formats/inference/conversion.h"

#include "connectors/common/formats/inference/drift.h"
#include "connectors/common/formats/inference/value_conversion.h"
#include "core/data/inferred_column.h"
#include "core/json/json_write.h"

enum method {
    BY_NULLS,   /* The writer has no values. */
    BY_VALUE,   /* Each value is converted as a whole. */
    BY_FIELD,   /* STRUCT to STRUCT. */
    BY_ITEM,    /* ARRAY to ARRAY, or MAP to MAP. */
    BY_MEMBER,  /* A union to any other type: its member that is not null is the value. */
    BY_ENTRIES, /* STRUCT to MAP: the fields that are not null, under their names. */
};

/* A column, or a part of one. */
struct part {
    enum method method;
    const struct type *to;
    const char *path;
    struct value_conversion value;
    struct part *children; /* One for each field of the writer's type, unless BY_VALUE. */
    const int *places;     /* BY_FIELD: for each writer's field, as writer_field_places gives it. */
};

struct conversion {
    const struct decoder *decoder;
    struct part root;
    const struct field *fields; /* The writer's, as writer_columns names them. */
    int earlier_rescued;        /* The writer's own column of rescued data, or -1. */
    const char *rejection;      /* If set, why every row is rejected. */
};

/*
 * Whether `to` is itself a union, or names its fields. A plain STRUCT may happen to have fields `member1` and
 * `member2`.
 */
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

/*
 * Steps look names up in any letter case. If the data has `t` and `T`, and `t` is the column, a step that asks for `T`
 * would get the value of `t`. Returns the message for that, or NULL.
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
    conversion->rejection = twin_problem(arena, &conversion->root, read);
    const char *rescued = decoder->drift ? decoder->drift->rescued_column : NULL;
    int earlier = rescued ? type_find_field(read, rescued) : -1;
    if (earlier >= 0 && read->fields[earlier].type->id == TYPE_STRING) conversion->earlier_rescued = earlier;
    return conversion;
}

static size_t growth_of(const struct type *from, const struct type *to) {
    if (from->id != to->id) return 1;
    size_t growth = from->layout == LAYOUT_SPAN ? MAX(column_item_bytes(to) / column_item_bytes(from), 1) : 1;
    for (size_t i = 0; i < from->field_count; i++) {
        const struct field *field = &from->fields[i];
        if (!type_is_nested(field->type)) continue;
        int place = from->id == TYPE_STRUCT ? type_find_field(to, field->name) : (int)i;
        size_t own = place < 0 ? 1 : growth_of(field->type, to->fields[place].type);
        growth = MAX(growth, own);
    }
    return growth;
}

size_t conversion_growth(const struct decoder *decoder, const struct type *read) {
    return growth_of(read, decoder->schema);
}

/* Converting */

struct converted {
    struct column column;
    uint8_t *has_misfit;        /* For each slot, whether some of its value did not fit. NULL when all did. */
    struct converted *children; /* As the part's. */
};

static bool has_misfit(const struct converted *converted, uint32_t slot) {
    return converted->has_misfit && converted->has_misfit[slot];
}

static void set_misfit(struct arena *arena, struct converted *converted, uint32_t slot) {
    if (!converted->has_misfit) converted->has_misfit = arena_zalloc(arena, converted->column.size);
    converted->has_misfit[slot] = 1;
}

static void add_misfits(struct arena *arena, struct converted *converted, const uint8_t *flags) {
    for (uint32_t slot = 0; flags && slot < converted->column.size; slot++)
        if (flags[slot]) set_misfit(arena, converted, slot);
}

static struct converted convert(const struct part *part, struct arena *arena, const struct column *from, uint32_t size);

static void convert_fields(const struct part *part, struct arena *arena, const struct column *from,
                           struct converted *out) {
    struct column *fields = out->column.children = ARENA_ARRAY(arena, struct column, part->to->field_count);
    for (size_t i = 0; i < from->type->field_count; i++) {
        if (part->places[i] == PLACE_UNMATCHED) add_misfits(arena, out, from->children[i].valid);
        if (part->places[i] < 0) continue;
        out->children[i] = convert(&part->children[i], arena, &from->children[i], out->column.size);
        fields[part->places[i]] = out->children[i].column;
        add_misfits(arena, out, out->children[i].has_misfit);
    }
}

/* A map cannot have a null key, so a map with a key that does not fit becomes null. */
static void convert_items(const struct part *part, struct arena *arena, const struct column *from,
                          struct converted *out) {
    struct column *column = &out->column;
    column->children = ARENA_ARRAY(arena, struct column, part->to->field_count);
    for (size_t i = 0; i < part->to->field_count; i++) {
        const struct converted *items = &out->children[i];
        out->children[i] = convert(&part->children[i], arena, &from->children[i], from->taken);
        column->children[i] = items->column;
        if (!items->has_misfit) continue;
        bool are_keys = part->to->id == TYPE_MAP && i == 0;
        if (are_keys) {
            column->valid = arena_copy(arena, from->valid, column->size);
            column->spans = arena_copy(arena, from->spans, column->size * sizeof(struct span));
        }
        for (uint32_t slot = 0; slot < column->size; slot++) {
            if (!memchr(items->has_misfit + from->spans[slot].start, 1, from->spans[slot].count)) continue;
            set_misfit(arena, out, slot);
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
        add_misfits(arena, out, out->children[i].has_misfit);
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
                set_misfit(arena, out, slot);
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
                set_misfit(arena, &out, slot);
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

/* A slot of a part whose value did not fit, in whole or in part. */
struct misfit_slot {
    const struct part *part;
    const struct converted *converted;
    const struct column *from;
    uint32_t slot;
};

static struct misfit_slot misfit_of_child(struct misfit_slot misfit, size_t i, uint32_t slot) {
    return (struct misfit_slot){&misfit.part->children[i], &misfit.converted->children[i], &misfit.from->children[i],
                                slot};
}

static bool is_unmatched_value(struct misfit_slot misfit, size_t i) {
    return misfit.part->places && misfit.part->places[i] == PLACE_UNMATCHED &&
           misfit.from->children[i].valid[misfit.slot];
}

/* A union stands for its member, unless more than one has a value. */
static struct misfit_slot without_union(struct misfit_slot misfit) {
    size_t members = 0, last = 0;
    for (size_t i = 0; misfit.part->method == BY_MEMBER && i < misfit.from->type->field_count; i++) {
        members += misfit.from->children[i].valid[misfit.slot];
        if (misfit.from->children[i].valid[misfit.slot]) last = i;
    }
    return members == 1 ? without_union(misfit_of_child(misfit, last, misfit.slot)) : misfit;
}

/* The fields of a STRUCT that did not fit, as JSON without the closing brace. Any other value is kept whole. */
static struct buffer rescued_members(struct arena *arena, struct misfit_slot misfit, const struct field *fields,
                                     int left_out) {
    struct buffer members = {.arena = arena};
    struct json_style style = {.zone = misfit.part->value.rules->zone};
    for (size_t i = 0; i < misfit.from->type->field_count; i++) {
        if ((int)i == left_out) continue;
        if (is_unmatched_value(misfit, i)) {
            rescued_append_key(&members, str_of(fields[i].name));
            json_append_value(&members, &misfit.from->children[i], misfit.slot, style);
        } else if (has_misfit(&misfit.converted->children[i], misfit.slot)) {
            struct misfit_slot field = without_union(misfit_of_child(misfit, i, misfit.slot));
            rescued_append_key(&members, str_of(misfit.part->to->fields[misfit.part->places[i]].name));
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

static const char *first_problem(struct arena *arena, struct misfit_slot misfit) {
    const struct part *part = misfit.part;
    for (size_t i = 0; part->children && i < misfit.from->type->field_count; i++) {
        if (is_unmatched_value(misfit, i)) return unmatched_problem(arena, part, misfit.from->type->fields[i].name);
        struct span span = part->method == BY_ITEM ? misfit.from->spans[misfit.slot] : (struct span){misfit.slot, 1};
        for (uint32_t slot = span.start; slot < span.start + span.count; slot++)
            if (has_misfit(&misfit.converted->children[i], slot))
                return first_problem(arena, misfit_of_child(misfit, i, slot));
    }
    return value_conversion_problem(&part->value, arena, part->path, misfit.from, misfit.slot, part->to);
}

/* A time with two meanings rejects its row even where other values are rescued. Returns the first such, or NULL. */
static const char *time_problem(const struct conversion *conversion, struct arena *arena, struct misfit_slot misfit) {
    const struct part *part = misfit.part;
    const struct column *from = misfit.from;
    for (size_t i = 0; part->children && i < from->type->field_count; i++) {
        if (part == &conversion->root && (part->places[i] < 0 || !conversion->decoder->drift->wanted[part->places[i]]))
            continue;
        struct span span = part->method == BY_ITEM ? from->spans[misfit.slot] : (struct span){misfit.slot, 1};
        for (uint32_t slot = span.start; slot < span.start + span.count; slot++) {
            if (!has_misfit(&misfit.converted->children[i], slot)) continue;
            const char *problem = time_problem(conversion, arena, misfit_of_child(misfit, i, slot));
            if (problem) return problem;
        }
    }
    return value_conversion_needs_option(&part->value, arena, from, misfit.slot, part->to)
               ? first_problem(arena, misfit)
               : NULL;
}

static void rescue(const struct conversion *conversion, const struct record_set *job, struct misfit_slot misfit) {
    int place = conversion->earlier_rescued;
    const struct column *earlier = place < 0 ? NULL : &misfit.from->children[place];
    struct buffer members = rescued_members(job->arena, misfit, conversion->fields, place);
    rescued_store(job, misfit.slot, &members,
                  earlier && earlier->valid[misfit.slot] ? earlier->str[misfit.slot] : STR(""));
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
    if (conversion->rejection) converted.has_misfit = memset(arena_alloc(arena, rows->size), 1, rows->size);
    if (converted.has_misfit && !*failures) *failures = ARENA_ARRAY(arena, const char *, rows->size);
    for (uint32_t slot = 0; converted.has_misfit && slot < rows->size; slot++) {
        struct misfit_slot misfit = {&conversion->root, &converted, rows, slot};
        if (!converted.has_misfit[slot] || (*failures)[slot]) continue;
        (*failures)[slot] = conversion->rejection ? conversion->rejection
                            : job.rescued         ? time_problem(conversion, arena, misfit)
                                                  : first_problem(arena, misfit);
        if (!(*failures)[slot]) rescue(conversion, &job, misfit);
    }
    return batch;
}
