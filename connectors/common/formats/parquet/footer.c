#include "connectors/common/formats/parquet/footer.h"

#include "config/size_text.h"
#include "connectors/common/formats/parquet/thrift.h"
#include "core/base/memory.h"
#include "core/text/utf8.h"

#define MAX_FOOTER_SIZE ((size_t)64 << 20)
#define MAX_ELEMENTS 100000
#define LEAST_CHUNK_SIZE 8 /* Of its metadata, which has four numbers that must be there. */
#define TAIL_SIZE (sizeof(uint32_t) + MAGIC_SIZE)
#define ENCRYPTED "it is encrypted, which weir cannot read; write it without encryption"

struct parser {
    struct wire in;
    struct arena *arena;
    struct footer *footer;
    struct element *elements;
    size_t element_count;
    int64_t data_end;
    bool keeps_statistics;
    const char *refusal;
};

static void read_logical(struct wire *in, enum thrift_type type, struct element *element) {
    THRIFT_FIELDS(member, in, type) {
        int logical = element->logical = member.id;
        THRIFT_FIELDS(field, in, member.type) {
            if (logical == LOGICAL_DECIMAL && field.id <= 2)
                *(field.id == 1 ? &element->scale : &element->precision) = thrift_i32(in, field.type);
            else if (logical == LOGICAL_INTEGER && field.id == 1)
                element->bits = thrift_i32(in, field.type);
            else if (logical == LOGICAL_INTEGER && field.id == 2)
                element->is_unsigned = field.type == THRIFT_FALSE;
            else if (logical == LOGICAL_TIMESTAMP && field.id == 1)
                element->is_utc = field.type == THRIFT_TRUE;
            else if (logical == LOGICAL_TIMESTAMP && field.id == 2)
                THRIFT_FIELDS(unit, in, field.type) element->resolution = unit.id; /* A union. */
        }
    }
}

static void translate_converted(int converted, struct element *element) {
    static const enum logical logicals[] = {
        [CONVERTED_UTF8] = LOGICAL_STRING,       [CONVERTED_MAP] = LOGICAL_MAP,
        [CONVERTED_MAP_KEY_VALUE] = LOGICAL_MAP, [CONVERTED_LIST] = LOGICAL_LIST,
        [CONVERTED_ENUM] = LOGICAL_ENUM,         [CONVERTED_DECIMAL] = LOGICAL_DECIMAL,
        [CONVERTED_DATE] = LOGICAL_DATE,         [CONVERTED_TIME_MILLIS] = LOGICAL_TIME,
        [CONVERTED_TIME_MICROS] = LOGICAL_TIME,  [CONVERTED_JSON] = LOGICAL_JSON,
        [CONVERTED_BSON] = LOGICAL_BSON,         [CONVERTED_INTERVAL] = LOGICAL_INTERVAL,
    };
    if (converted >= CONVERTED_UINT_8 && converted <= CONVERTED_INT_64) {
        element->logical = LOGICAL_INTEGER;
        element->is_unsigned = converted <= CONVERTED_UINT_64;
        element->bits = 8 << (converted - CONVERTED_UINT_8) % 4;
    } else if (converted == CONVERTED_TIMESTAMP_MILLIS || converted == CONVERTED_TIMESTAMP_MICROS) {
        element->logical = LOGICAL_TIMESTAMP;
        element->is_utc = true;
        element->resolution = converted == CONVERTED_TIMESTAMP_MILLIS ? RESOLUTION_MILLIS : RESOLUTION_MICROS;
    } else if (converted >= 0 && converted < (int)COUNT_OF(logicals)) {
        element->logical = (int)logicals[converted];
    }
}

static struct element read_element(struct parser *parser) {
    struct wire *in = &parser->in;
    struct element element = {.name = "", .physical = -1};
    int converted = CONVERTED_NONE;
    THRIFT_FIELDS(field, in, THRIFT_STRUCT) {
        switch (field.id) {
        case 1: element.physical = thrift_i32(in, field.type); break;
        case 2: element.length = thrift_i32(in, field.type); break;
        case 3: element.repetition = thrift_i32(in, field.type); break;
        case 4: {
            struct str name = thrift_binary(in, field.type);
            if (!utf8_is_valid(name)) wire_fail(in);
            element.name = arena_strndup(parser->arena, name.data, name.length);
            break;
        }
        case 5: element.child_count = thrift_i32(in, field.type); break;
        case 6: converted = thrift_i32(in, field.type); break;
        case 7: element.scale = thrift_i32(in, field.type); break;
        case 8: element.precision = thrift_i32(in, field.type); break;
        case 9: element.id = arena_printf(parser->arena, "%d", thrift_i32(in, field.type)); break;
        case 10: read_logical(in, field.type, &element); break;
        default: break;
        }
    }
    if (!element.logical) translate_converted(converted, &element);
    return element;
}

static void read_statistics(struct parser *parser, enum thrift_type type, struct chunk_metadata *chunk) {
    struct chunk_statistics statistics = {0};
    THRIFT_FIELDS(field, &parser->in, type) {
        statistics.has_nulls |= field.id == 3;
        statistics.max_is_loose |= field.id == 7 && field.type == THRIFT_FALSE;
        statistics.min_is_loose |= field.id == 8 && field.type == THRIFT_FALSE;
        if (field.id == 3) chunk->nulls = thrift_i64(&parser->in, field.type);
        if (!parser->keeps_statistics || (field.id != 5 && field.id != 6)) continue;
        struct str bound = thrift_binary(&parser->in, field.type);
        *(field.id == 5 ? &statistics.max : &statistics.min) =
            (struct str){arena_copy(parser->arena, bound.data, bound.length), bound.length};
    }
    if (parser->keeps_statistics) chunk->statistics = arena_copy(parser->arena, &statistics, sizeof statistics);
}

static void read_column_metadata(struct parser *parser, enum thrift_type type, struct chunk_metadata *chunk) {
    struct wire *in = &parser->in;
    int64_t dictionary_start = 0;
    THRIFT_FIELDS(field, in, type) {
        switch (field.id) {
        case 1: chunk->physical = thrift_i32(in, field.type); break;
        case 4: chunk->codec = thrift_i32(in, field.type); break;
        case 5: chunk->levels = thrift_i64(in, field.type); break;
        case 6: chunk->unpacked_size = thrift_i64(in, field.type); break;
        case 7: chunk->size = thrift_i64(in, field.type); break;
        case 9: chunk->start = thrift_i64(in, field.type); break;
        case 11: dictionary_start = thrift_i64(in, field.type); break;
        case 12: read_statistics(parser, field.type, chunk); break;
        default: break;
        }
    }
    /* Some writers say 0 for a page that is not there. */
    if (dictionary_start > 0 && (dictionary_start < chunk->start || !chunk->start)) chunk->start = dictionary_start;
}

static struct chunk_metadata read_chunk(struct parser *parser) {
    struct wire *in = &parser->in;
    struct chunk_metadata chunk = {
        .physical = -1, .codec = -1, .start = -1, .size = -1, .unpacked_size = -1, .levels = -1};
    THRIFT_FIELDS(field, in, THRIFT_STRUCT) {
        if (field.id == 3) read_column_metadata(parser, field.type, &chunk);
        if (field.id == 1 && thrift_binary(in, field.type).length)
            parser->refusal = "its columns are in other files, which weir does not follow";
        if (field.id == 8) parser->refusal = ENCRYPTED;
        if (!chunk.statistics || field.id < 4 || field.id > 7) continue;
        struct index_place *place = field.id < 6 ? &chunk.statistics->offset_index : &chunk.statistics->column_index;
        *(field.id % 2 ? &place->length : &place->offset) = thrift_i64(in, field.type);
    }
    if ((chunk.start | chunk.size | chunk.unpacked_size | chunk.levels) < 0 ||
        chunk.size > parser->data_end - chunk.start)
        wire_fail(in);
    return chunk;
}

static struct group_metadata read_group(struct parser *parser) {
    struct wire *in = &parser->in;
    struct group_metadata group = {.rows = -1};
    THRIFT_FIELDS(field, in, THRIFT_STRUCT) {
        if (field.id == 1) {
            group.chunk_count = thrift_list(in, field.type, THRIFT_STRUCT);
            if (group.chunk_count > wire_left(in) / LEAST_CHUNK_SIZE) group.chunk_count = wire_fail(in);
            group.chunks = arena_alloc(parser->arena, group.chunk_count * sizeof *group.chunks);
            for (size_t i = 0; i < group.chunk_count && !in->bad; i++) group.chunks[i] = read_chunk(parser);
        }
        if (field.id == 3) group.rows = thrift_i64(in, field.type);
    }
    if (group.rows < 0 || !group.chunk_count) wire_fail(in);
    return group;
}

static void read_property(struct parser *parser) {
    struct str key = {0}, value = {0};
    THRIFT_FIELDS(field, &parser->in, THRIFT_STRUCT) {
        if (field.id == 1) key = thrift_binary(&parser->in, field.type);
        if (field.id == 2) value = thrift_binary(&parser->in, field.type);
    }
    parser->footer->is_from_pandas |= str_equal(key, STR("pandas"));
    legacy_calendar_note(&parser->footer->calendar, key, value);
}

/* False when the list of row groups is missing. */
static bool read_metadata(struct parser *parser) {
    struct wire *in = &parser->in;
    struct footer *footer = parser->footer;
    bool has_groups = false;
    THRIFT_FIELDS(field, in, THRIFT_STRUCT) {
        has_groups |= field.id == 4;
        if (field.id == 8) parser->refusal = ENCRYPTED;
        if (field.id != 2 && field.id != 4 && field.id != 5) continue;
        for (size_t left = thrift_list(in, field.type, THRIFT_STRUCT); left && !in->bad; left--) {
            if (field.id == 4)
                ARENA_PUSH(parser->arena, footer->groups, footer->group_count, read_group(parser));
            else if (field.id == 5)
                read_property(parser);
            else if (parser->element_count < MAX_ELEMENTS)
                ARENA_PUSH(parser->arena, parser->elements, parser->element_count, read_element(parser));
            else
                wire_fail(in);
        }
    }
    return has_groups;
}

/* A pipeline that reads no column has only these counts to go by. */
static bool chunks_agree(const struct shape *shape, const struct group_metadata *group) {
    for (size_t i = 0; i < shape->child_count; i++)
        if (!chunks_agree(&shape->children[i], group)) return false;
    if (!shape_is_leaf(shape)) return true;
    const struct chunk_metadata *chunk = &group->chunks[shape->first_leaf];
    return chunk->physical == shape->element->physical &&
           (shape->repetition ? chunk->levels >= group->rows : chunk->levels == group->rows);
}

static bool groups_agree(const struct footer *footer) {
    int64_t rows = 0;
    for (const struct group_metadata *group = footer->groups; group != footer->groups + footer->group_count; group++)
        if (group->chunk_count != footer->leaf_count || !chunks_agree(&footer->root, group) ||
            __builtin_add_overflow(rows, group->rows, &rows))
            return false;
    return true;
}

static bool read_footer_size(const struct parquet_input *input, uint32_t *size, struct error *err) {
    char tail[TAIL_SIZE] = {0}, head[MAGIC_SIZE] = {0};
    int64_t room = input->size - (int64_t)(TAIL_SIZE + MAGIC_SIZE);
    if (room >= 0 && !input->read(input->context, tail, sizeof tail, input->size - (int64_t)sizeof tail, err))
        return false;
    memcpy(size, tail, sizeof *size);
    if (memcmp(tail + sizeof *size, "PARE", MAGIC_SIZE) == 0) return error_set(err, ERR_DATA, ENCRYPTED);
    if (memcmp(tail + sizeof *size, PARQUET_MAGIC, MAGIC_SIZE) != 0) {
        if (input->size >= MAGIC_SIZE && !input->read(input->context, head, sizeof head, 0, err)) return false;
        return error_set(err, ERR_DATA,
                         memcmp(head, PARQUET_MAGIC, MAGIC_SIZE) == 0
                             ? "it has no footer, so it was cut short or is still being written"
                             : "it is not Parquet; check `format`, or leave it out with `glob`");
    }
    if (*size > room) return error_set(err, ERR_DATA, "its footer is damaged");
    if (*size > MAX_FOOTER_SIZE)
        return error_set(err, ERR_DATA, "its footer is larger than 64 MiB; write it with fewer row groups");
    return *size <= budget_largest_item() ||
           error_set(err, ERR_DATA,
                     "its footer is larger than half of memory_limit (%s); raise that and copy the file to a new name, "
                     "or write it with fewer row groups",
                     size_text((int64_t)budget_limit(budget_current())).text);
}

bool footer_read(const struct parquet_input *input, struct arena *arena, struct footer *footer, struct error *err) {
    uint32_t size = 0;
    if (!read_footer_size(input, &size, err)) return false;
    AUTO_FREE char *bytes = mem_alloc(size + 1);
    struct parser parser = {.in = wire_of((struct str){bytes, size}),
                            .arena = arena,
                            .footer = footer,
                            .data_end = input->size - (int64_t)(TAIL_SIZE + size),
                            .keeps_statistics = input->keeps_statistics};
    footer->calendar = (struct legacy_calendar){.zone = input->zone};
    if (!input->read(input->context, bytes, size, parser.data_end, err)) return false;
    bool whole = read_metadata(&parser);
    if (parser.refusal) return error_set(err, ERR_DATA, "%s", parser.refusal);
    return (whole && !parser.in.bad && shapes_build(arena, parser.elements, parser.element_count, footer) &&
            groups_agree(footer)) ||
           error_set(err, ERR_DATA, "its footer is damaged");
}
