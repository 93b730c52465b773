/* Parquet's schema as weir's types. Lists and maps are known by their structure, since old writers name them freely. */
#include "connectors/common/formats/parquet/footer.h"

#include "core/text/ddl.h"

struct builder {
    struct arena *arena;
    const struct element *next, *end;
    size_t leaf_count;
};

struct levels {
    uint8_t definition, repetition;
    int depth;
};

static const struct type *integer_type(struct arena *arena, const struct element *element) {
    int bits = element->physical == PHYSICAL_INT64 ? 64 : 32;
    if (element->logical == LOGICAL_INTEGER && (element->bits == 8 || element->bits == 16)) bits = element->bits;
    if (element->is_unsigned) bits *= 2;
    if (bits > 64) return type_decimal(arena, 20, 0);
    return type_of(bits == 8 ? TYPE_TINYINT : bits == 16 ? TYPE_SMALLINT : bits == 32 ? TYPE_INT : TYPE_BIGINT);
}

/* An annotation that weir does not know, or that does not suit its values, is ignored. NULL sets `*unsupported`. */
static const struct type *leaf_type(struct arena *arena, const struct element *element, const char **unsupported) {
    int physical = element->physical, logical = element->logical;
    bool is_integer = physical == PHYSICAL_INT32 || physical == PHYSICAL_INT64;
    if (logical == LOGICAL_NULL) return type_of(TYPE_VOID);
    if (logical == LOGICAL_TIME || logical == LOGICAL_INTERVAL) {
        *unsupported = logical == LOGICAL_TIME ? "TIME" : "INTERVAL";
        return NULL;
    }
    if (logical == LOGICAL_DECIMAL && (is_integer || physical >= PHYSICAL_BYTES)) {
        if (element->precision >= 1 && element->precision <= DECIMAL_MAX_PRECISION && element->scale >= 0 &&
            element->scale <= element->precision)
            return type_decimal(arena, element->precision, element->scale);
        *unsupported = arena_printf(arena, "DECIMAL(%d, %d)", element->precision, element->scale);
        return NULL;
    }
    if (logical == LOGICAL_TIMESTAMP && physical == PHYSICAL_INT64) {
        if (element->resolution >= RESOLUTION_MILLIS && element->resolution <= RESOLUTION_NANOS)
            return type_of(element->is_utc ? TYPE_TIMESTAMP : TYPE_TIMESTAMP_NTZ);
        *unsupported = "TIMESTAMP of an unknown unit";
        return NULL;
    }
    switch (physical) {
    case PHYSICAL_BOOLEAN: return type_of(TYPE_BOOLEAN);
    case PHYSICAL_INT96: return type_of(TYPE_TIMESTAMP);
    case PHYSICAL_FLOAT: return type_of(TYPE_FLOAT);
    case PHYSICAL_DOUBLE: return type_of(TYPE_DOUBLE);
    case PHYSICAL_BYTES:
        return type_of(logical == LOGICAL_STRING || logical == LOGICAL_ENUM || logical == LOGICAL_JSON ? TYPE_STRING
                                                                                                       : TYPE_BINARY);
    case PHYSICAL_FIXED:
        if (logical == LOGICAL_FLOAT16 && element->length == 2) return type_of(TYPE_FLOAT);
        return type_of(logical == LOGICAL_UUID && element->length == 16 ? TYPE_STRING : TYPE_BINARY);
    default:
        return logical == LOGICAL_DATE && physical == PHYSICAL_INT32 ? type_of(TYPE_DATE)
                                                                     : integer_type(arena, element);
    }
}

/* Whether the repeated child of a list is the element, rather than a wrapper around it. */
static bool is_legacy_element(const struct builder *builder, const struct element *list) {
    const struct element *repeated = list + 1;
    size_t length = strlen(list->name);
    return repeated->child_count != 1 || repeated + 1 == builder->end ||
           repeated[1].repetition == REPETITION_REPEATED || strcmp(repeated->name, "array") == 0 ||
           (strncmp(repeated->name, list->name, length) == 0 && strcmp(repeated->name + length, "_tuple") == 0);
}

static bool build(struct builder *builder, struct shape *shape, struct levels levels, bool is_item);

/* `are_items`: their repetition is already counted in `levels`. */
static bool build_children(struct builder *builder, struct shape *shape, int32_t count, struct levels levels,
                           bool are_items) {
    if (count < 1 || count > builder->end - builder->next) return false;
    levels.definition += shape->kind != TYPE_STRUCT;
    levels.repetition += shape->kind != TYPE_STRUCT;
    levels.depth++;
    while (shape->child_count < (size_t)count) {
        struct shape child;
        if (!build(builder, &child, levels, are_items)) return false;
        ARENA_PUSH(builder->arena, shape->children, shape->child_count, child);
    }
    return true;
}

static bool build(struct builder *builder, struct shape *shape, struct levels levels, bool is_item) {
    if (builder->next == builder->end || levels.depth > DDL_MAX_DEPTH + 1) return false;
    const struct element *element = builder->next;
    if ((unsigned)element->repetition > REPETITION_REPEATED) return false;
    levels.definition += element->repetition == REPETITION_OPTIONAL;
    *shape = (struct shape){.name = element->name,
                            .kind = TYPE_ARRAY,
                            .definition = levels.definition,
                            .repetition = levels.repetition,
                            .first_leaf = builder->leaf_count,
                            .element = element};
    if (element->repetition == REPETITION_REPEATED && !is_item) return build_children(builder, shape, 1, levels, true);

    const struct element *child = ++builder->next;
    if (!element->child_count) {
        shape->kind = TYPE_VOID;
        shape->type = leaf_type(builder->arena, element, &shape->unsupported);
        builder->leaf_count++;
        return element->physical >= 0 && element->physical <= PHYSICAL_FIXED &&
               (element->physical != PHYSICAL_FIXED || element->length > 0);
    }
    bool wraps = element->child_count == 1 && child < builder->end && child->repetition == REPETITION_REPEATED;
    if (wraps && element->logical == LOGICAL_LIST) {
        bool legacy = is_legacy_element(builder, element);
        builder->next += !legacy;
        return build_children(builder, shape, 1, levels, legacy);
    }
    if (wraps && element->logical == LOGICAL_MAP && (child->child_count == 1 || child->child_count == 2)) {
        /* A map without values is the list of its keys. */
        if (child->child_count == 2) shape->kind = TYPE_MAP;
        builder->next++;
        return build_children(builder, shape, child->child_count, levels, false);
    }
    shape->kind = TYPE_STRUCT;
    if (element->logical == LOGICAL_VARIANT) shape->unsupported = "VARIANT";
    return build_children(builder, shape, element->child_count, levels, false);
}

bool shapes_build(struct arena *arena, const struct element *elements, size_t count, struct footer *footer) {
    if (!count) return false;
    struct builder builder = {.arena = arena, .next = elements + 1, .end = elements + count};
    footer->root = (struct shape){.name = "", .kind = TYPE_STRUCT, .element = elements};
    bool built = build_children(&builder, &footer->root, elements->child_count, (struct levels){0}, false);
    footer->leaf_count = builder.leaf_count;
    return built && builder.next == builder.end;
}

const struct shape *shape_find_child(const struct shape *shape, const char *name) {
    for (size_t i = 0; i < shape->child_count; i++)
        if (strcmp(shape->children[i].name, name) == 0) return &shape->children[i];
    for (size_t i = 0; i < shape->child_count; i++)
        if (name_equal(shape->children[i].name, name)) return &shape->children[i];
    return NULL;
}

const struct type *shape_type(struct arena *arena, const struct shape *shape, const struct shape **unsupported) {
    *unsupported = shape;
    if (shape->unsupported) return NULL;
    if (shape_is_leaf(shape)) return arena_copy(arena, shape->type, sizeof *shape->type);
    struct field *fields = ARENA_ARRAY(arena, struct field, shape->child_count);
    for (size_t i = 0; i < shape->child_count; i++) {
        const struct shape *child = &shape->children[i];
        fields[i] = (struct field){arena_strdup(arena, child->name), shape_type(arena, child, unsupported)};
        if (!fields[i].type) return NULL;
    }
    return type_nested(arena, shape->kind, fields, shape->child_count);
}
