/*
 * Reads a group of records side by side, one member of each in a round. Each record is a lane. The lanes that stand at
 * the same key go through one tight loop, so no branch depends on the order of keys, and no record's scan waits for
 * another's. The loops take the commonest spellings; json_read.c takes any other value, and explains every fault.
 */
#include "core/json/json_shape.h"
#include "core/time/time_zone.h"

/* This many records of a usual size stay in the first-level cache. */
#define LANES 128
#define DEEPEST_SKIPPED 8

struct lanes {
    uint16_t items[LANES];
    size_t count;
};

/* A lane is one record of the group. */
struct group {
    struct json_reader *reader;
    const struct str *texts;
    uint32_t first_row;
    const char *at[LANES]; /* How far each has come; NULL after a fault. */
};

/* The reading of one STRUCT's objects. */
struct objects {
    struct group *group;
    const struct shape *shape;
    struct column *column;    /* NULL when the shape has no fields. */
    struct lanes *continuing; /* Those with a member for the next round. */
};

enum task { SKIP_VALUE, READ_STRING, READ_BIGINT, READ_DOUBLE, READ_NUMBER, READ_BOOLEAN, READ_TIMESTAMP, READ_ANY };

static struct json_scanner *scanner_for(struct group *group, size_t lane) {
    group->reader->scanner.end = group->texts[lane].data + group->texts[lane].length;
    return &group->reader->scanner;
}

/* `at` is the end of a member's value, or NULL. */
static void skip_separator(const struct objects *objects, size_t lane, const char *at) {
    if (at) at = json_skip_space(scanner_for(objects->group, lane), at);
    if (at && *at == ',') objects->continuing->items[objects->continuing->count++] = (uint16_t)lane;
    objects->group->at[lane] = at && (*at == ',' || *at == '}') ? at + 1 : NULL;
}

static void read_odd_value(const struct objects *objects, const struct json_key *key, size_t lane, const char *at) {
    struct group *group = objects->group;
    scanner_for(group, lane);
    uint32_t row = group->first_row + (uint32_t)lane;
    skip_separator(objects, lane, json_read_member(group->reader, objects->shape, key, at, objects->column, row));
}

/* For a key that is new, not spelled as last time, or was taken for another. */
static void read_odd_member(const struct objects *objects, size_t lane) {
    struct group *group = objects->group;
    struct json_keys *keys = objects->shape->keys;
    const char *at = group->at[lane];
    struct json_key *key = json_keys_probe(keys, at);
    const char *value = key ? at + key->spelling.length : json_keys_read(keys, scanner_for(group, lane), at, &key);
    if (value)
        read_odd_value(objects, key, lane, value);
    else
        group->at[lane] = NULL;
}

static ALWAYS_INLINE const char *skip_plain_number(const char *at) {
    at += *at == '-';
    unsigned whole = scan_digits(at);
    if (UNLIKELY(!whole || ((*at == '0') & (whole > 1)))) return NULL;
    at += whole;
    if (*at != '.') return at;
    unsigned fraction = scan_digits(at + 1);
    return fraction ? at + 1 + fraction : NULL;
}

/* The length of the `true` or `false` at `at`, or 0. */
static ALWAYS_INLINE size_t boolean_length(const char *at) {
    uint64_t word = word_load(at);
    return 4 * (size_t)((uint32_t)word == (uint32_t)word_load("true....")) +
           5 * (size_t)(word << 24 == word_load("false...") << 24);
}

static ALWAYS_INLINE const char *skip_plain_token(const char *at) {
    if (LIKELY(*at <= '9')) return skip_plain_number(at);
    size_t length = memcmp(at, "null", 4) == 0 ? 4 : boolean_length(at);
    return length ? at + length : NULL;
}

/* A copy of what a loop needs, which the compiler can hold in registers. */
struct target {
    struct column column;
    struct time_cache time_cache;
};

static ALWAYS_INLINE const char *read_plain_number(enum task task, struct column *column, const char *at,
                                                   uint32_t row) {
    struct plain_number number;
    const char *end = plain_number_scan(at, '.', &number);
    if (UNLIKELY(!end)) return NULL;
    if (task == READ_NUMBER) return plain_number_store(number, column, row) ? end : NULL;
    if (task == READ_DOUBLE) return plain_number_store_double(number, column, row) ? end : NULL;
    column_set_i64(column, row, plain_number_signed(number));
    return number.scale ? NULL : end;
}

/* The end of a value in the commonest spelling, if a separator stands there. It may store rubbish if none does. */
static ALWAYS_INLINE const char *read_plain_value(enum task task, struct target *target, const char *at, uint32_t row) {
    if (task == READ_BIGINT || task == READ_DOUBLE || task == READ_NUMBER)
        return read_plain_number(task, &target->column, at, row);
    if (task == READ_BOOLEAN) {
        size_t length = boolean_length(at);
        column_set_i64(&target->column, row, length == 4);
        return length ? at + length : NULL;
    }
    if (*at != '"') return task == SKIP_VALUE ? skip_plain_token(at) : NULL;
    const char *stop;
    if (task == READ_TIMESTAMP) {
        int64_t us;
        if (!time_cache_read(&target->time_cache, at + 1, &us)) return NULL;
        column_set_i64(&target->column, row, us);
        stop = at + 1 + target->time_cache.length;
    } else {
        stop = scan_string(at + 1, '"', true);
        if (task == READ_STRING) column_set_str(&target->column, row, (struct str){at + 1, (size_t)(stop - at - 1)});
    }
    return LIKELY(*stop == '"') ? stop + 1 : NULL;
}

/* Remembers the timestamp at `at`, which was just parsed in full, so that others of its day can take a short cut. */
static void cache_timestamp(const struct json_reader *reader, const struct column *column, uint32_t row, const char *at,
                            struct time_cache *time_cache) {
    if (*at != '"' || !column->valid[row]) return;
    const char *stop = scan_string(at + 1, '"', true);
    bool zone_is_fixed = !reader->rules.zone || !reader->rules.zone->rules;
    if (*stop == '"')
        time_cache_set(time_cache, (struct str){at + 1, (size_t)(stop - at - 1)}, column->i64[row], zone_is_fixed);
}

/* The part of a round that goes through one loop. */
struct pass {
    struct json_key *key;
    struct column *column; /* NULL for values that are only checked. */
    const uint16_t *next, *end;
    struct lanes *mispredicted; /* For lanes that stand at another key after all. */
};

/* Takes lanes for as long as their member is plain. It makes no call, so that all it needs stays in registers. */
static ALWAYS_INLINE void read_plain_members(enum task task, const struct objects *objects, struct pass *pass) {
    const struct json_spelling spelling = pass->key->spelling;
    struct target target = {.time_cache = pass->key->time_cache};
    if (task != SKIP_VALUE) target.column = *pass->column;
    if (task == READ_ANY || (task == READ_TIMESTAMP && !target.time_cache.length)) return;
    const char **places = objects->group->at;
    const size_t first_row = objects->group->first_row;
    const uint16_t *next = pass->next;
    uint16_t *continuing = objects->continuing->items + objects->continuing->count;
    for (const uint16_t *last = pass->end; next < last; next++) {
        size_t lane = *next;
        if (UNLIKELY(!json_spelling_matches(&spelling, places[lane]))) break;
        const char *end = read_plain_value(task, &target, places[lane] + spelling.length, first_row + lane);
        if (UNLIKELY(!end)) break;
        if (UNLIKELY(*end != ',')) end += *end == ' ';
        if (LIKELY(*end == ','))
            *continuing++ = (uint16_t)lane;
        else if (*end != '}')
            break;
        places[lane] = end + 1;
    }
    objects->continuing->count = (size_t)(continuing - objects->continuing->items);
    pass->next = next;
}

static ALWAYS_INLINE void read_members_as(enum task task, const struct objects *objects, struct pass pass) {
    struct group *group = objects->group;
    struct json_key *key = pass.key;
    while (pass.next < pass.end) {
        read_plain_members(task, objects, &pass);
        if (pass.next == pass.end) break;
        uint16_t lane = *pass.next++;
        if (!json_key_matches(key, group->at[lane])) {
            pass.mispredicted->items[pass.mispredicted->count++] = lane;
            continue;
        }
        const char *value = group->at[lane] + key->spelling.length;
        read_odd_value(objects, key, lane, value);
        if (task == READ_TIMESTAMP && group->at[lane])
            cache_timestamp(group->reader, pass.column, group->first_row + lane, value, &key->time_cache);
    }
}

static void read_objects(struct group *group, const struct shape *shape, struct column *column,
                         const struct lanes *lanes);

static void read_inner_objects(const struct objects *objects, struct pass pass, const struct shape *shape) {
    const struct json_key *key = pass.key;
    struct column *column = pass.column;
    struct group *group = objects->group;
    struct lanes inner = {.count = 0};
    for (; pass.next < pass.end; pass.next++) {
        uint16_t lane = *pass.next;
        const char *at = group->at[lane];
        if (!json_key_matches(key, at)) {
            pass.mispredicted->items[pass.mispredicted->count++] = lane;
        } else if (at[key->spelling.length] != '{' || (column && column->valid[group->first_row + lane])) {
            read_odd_value(objects, key, lane, at + key->spelling.length);
        } else {
            group->at[lane] = at + key->spelling.length;
            inner.items[inner.count++] = lane;
        }
    }
    read_objects(group, shape, column, &inner);
    for (size_t i = 0; i < inner.count; i++) skip_separator(objects, inner.items[i], group->at[inner.items[i]]);
}

/* Whether an unknown key's values seem to be objects, and enough of them to repay indexing their keys. */
static bool holds_objects(const struct objects *objects, struct pass pass) {
    const char *at = objects->group->at[*pass.next];
    struct json_key *key = pass.key;
    if (pass.end - pass.next < LANES / 8 || objects->shape->depth >= DEEPEST_SKIPPED || !json_key_matches(key, at) ||
        at[key->spelling.length] != '{')
        return false;
    if (key->skipped_shape) return true;
    static const struct type no_fields = {.id = TYPE_STRUCT, .layout = LAYOUT_STRUCT};
    struct arena *arena = objects->group->reader->arena;
    struct shape shape = {
        .type = &no_fields, .depth = objects->shape->depth + 1, .keys = json_keys_new(arena, &no_fields)};
    key->skipped_shape = arena_copy(arena, &shape, sizeof shape);
    return true;
}

static void read_members(const struct objects *objects, struct json_key *key, const uint16_t *lanes, size_t count,
                         struct lanes *mispredicted) {
    struct pass pass = {key, NULL, lanes, lanes + count, mispredicted};
    if (!objects->column || key->field == JSON_NO_FIELD) {
        if (holds_objects(objects, pass))
            read_inner_objects(objects, pass, key->skipped_shape);
        else
            read_members_as(SKIP_VALUE, objects, pass);
        return;
    }
    const struct shape *shape = &objects->shape->children[key->field];
    pass.column = &objects->column->children[key->field];
    switch (shape->type->id) {
    case TYPE_STRING: read_members_as(READ_STRING, objects, pass); break;
    case TYPE_BIGINT: read_members_as(READ_BIGINT, objects, pass); break;
    case TYPE_DOUBLE: read_members_as(READ_DOUBLE, objects, pass); break;
    case TYPE_BOOLEAN: read_members_as(READ_BOOLEAN, objects, pass); break;
    case TYPE_STRUCT: read_inner_objects(objects, pass, shape); break;
    default:
        if (type_is_numeric(shape->type))
            read_members_as(READ_NUMBER, objects, pass);
        else if (shape->type->id == TYPE_TIMESTAMP && !shape->rules->timestamp)
            read_members_as(READ_TIMESTAMP, objects, pass);
        else
            read_members_as(READ_ANY, objects, pass);
    }
}

/* Sorts the lanes by the key that each stands at, and then takes one key after another. */
static void read_mixed_members(const struct objects *objects, const struct lanes *lanes) {
    struct json_keys *keys = objects->shape->keys;
    struct json_key *met[LANES + 1];
    size_t met_count = 0;
    for (size_t i = 0; i < lanes->count; i++) {
        uint16_t lane = lanes->items[i];
        struct json_key *key = json_keys_guess(keys, objects->group->at[lane]);
        if (UNLIKELY(!key)) {
            read_odd_member(objects, lane);
            continue;
        }
        if (UNLIKELY(!key->lanes)) key->lanes = arena_alloc(keys->arena, LANES * sizeof *key->lanes);
        met[met_count] = key;
        met_count += key->lane_count == 0;
        key->lanes[key->lane_count++] = lane;
    }
    struct lanes respelled = {.count = 0};
    for (size_t i = 0; i < met_count; i++) {
        read_members(objects, met[i], met[i]->lanes, met[i]->lane_count, &respelled);
        met[i]->lane_count = 0;
    }
    for (size_t i = 0; i < respelled.count; i++) read_odd_member(objects, respelled.items[i]);
}

/* The key that most lanes stand at, as far as a few of them show; or NULL. */
static struct json_key *common_key(const struct objects *objects, const struct lanes *lanes) {
    const char *const *at = objects->group->at;
    struct json_keys *keys = objects->shape->keys;
    uint16_t first = lanes->items[0];
    struct json_key *key = json_keys_probe(keys, at[first]);
    if (!key && !json_keys_read(keys, scanner_for(objects->group, first), at[first], &key)) return NULL;
    for (size_t i = 1; i < 4; i++)
        if (!json_key_matches(key, at[lanes->items[lanes->count * i / 4]])) return NULL;
    return key;
}

/* Each lane stands at an opening brace, and is left after the closing one. */
static void read_objects(struct group *group, const struct shape *shape, struct column *column,
                         const struct lanes *lanes) {
    struct lanes rounds[2], mispredicted, *now = &rounds[0];
    size_t count = 0;
    for (size_t i = 0; i < lanes->count; i++) {
        uint16_t lane = lanes->items[i];
        const char *at = group->at[lane];
        bool closed = false;
        const char *inside = at[1] == '"' ? NULL : json_scan_opening(scanner_for(group, lane), at, '}', &closed);
        group->at[lane] = closed ? inside : at + 1;
        if (column) column->valid[group->first_row + lane] = 1;
        now->items[count] = lane;
        count += !closed;
    }
    now->count = count;
    for (size_t round = 1; now->count; now = &rounds[round++ % 2]) {
        struct objects objects = {group, shape, column, &rounds[round % 2]};
        objects.continuing->count = mispredicted.count = 0;
        struct json_key *key = common_key(&objects, now);
        if (key) read_members(&objects, key, now->items, now->count, &mispredicted);
        read_mixed_members(&objects, key ? &mispredicted : now);
    }
}

void json_read_lockstep(struct json_reader *reader, const struct str *texts, const char *const *skip, uint32_t count,
                        struct column *column) {
    struct group group = {.reader = reader};
    for (uint32_t first = 0; first < count; first += LANES) {
        group.first_row = first;
        group.texts = texts + first;
        struct lanes lanes;
        size_t lane_count = 0;
        for (size_t lane = 0; lane < MIN(count - first, LANES); lane++) {
            const char *at = group.at[lane] = group.texts[lane].data;
            if (LIKELY(at && !skip[first + lane] && *at == '{')) lanes.items[lane_count++] = (uint16_t)lane;
        }
        lanes.count = lane_count;
        read_objects(&group, &reader->root, column, &lanes);
        for (size_t i = 0; i < lane_count; i++) {
            uint16_t lane = lanes.items[i];
            const char *at = group.at[lane], *end = group.texts[lane].data + group.texts[lane].length;
            if (UNLIKELY(at != end) && (!at || json_skip_space(scanner_for(&group, lane), at) != end))
                column_set_null(column, first + lane);
        }
    }
}
