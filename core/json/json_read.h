/* Reads JSON text straight into columns, directed by their type. It converts what Spark's JSON reader converts. */
#pragma once

#include "core/base/error.h"
#include "core/data/column_room.h"

/* Arrays and objects nest at most this deep. */
#define JSON_MAX_DEPTH 200

struct time_zone;
struct value_rules;

struct json_read_options {
    const struct time_zone *zone; /* For times that name none. */
    /* As from_json: strings may stand in single quotes, and a field whose value does not fit is null, not a failure. */
    bool lenient;
    const struct value_rules *rules; /* If not NULL, instead of the zone. It outlives the reader. */
    /*
     * For the items of all documents together; without it, each has that of a record. A document that exceeds it is a
     * JSON_MISFIT. A lenient reader would make a null of that, so it has no room, and its caller bounds the arena.
     */
    struct column_room *room;
};

/* Remembers the order of keys between documents, so one thread uses it, for many rows. It is cheap to make. */
struct json_reader;

/* `type` is a STRUCT, ARRAY or MAP. A VOID in it takes null and {}. The reader, and all it reads, lives in `arena`. */
struct json_reader *json_reader_new(struct arena *arena, const struct type *type,
                                    const struct json_read_options *options);

enum json_outcome {
    JSON_READ,
    JSON_BLANK,     /* Nothing but white space. */
    JSON_MALFORMED, /* Not JSON, or not UTF-8. */
    JSON_MISFIT,    /* JSON, but a value does not fit its type. */
};

/*
 * Reads one document into the null slot `row` of `column`, which has the reader's type. The slot stays null unless
 * the outcome is JSON_READ. `text` is copied.
 */
enum json_outcome json_read(struct json_reader *reader, struct str text, struct column *column, uint32_t row);
/* The same without the copy. A line break or a NUL must follow `text`, then ARENA_SLACK readable bytes. */
enum json_outcome json_read_in_place(struct json_reader *reader, struct str text, struct column *column, uint32_t row);
/*
 * Reads many objects at once, which is several times faster. `column` is a STRUCT whose slots are null. texts[i], which
 * is as for json_read_in_place, goes to slot i; it is skipped when its `data` is NULL or skip[i] is not NULL. A slot
 * that stays null was not read: call json_read_in_place for it, which reads it or says why not.
 */
void json_read_many(struct json_reader *reader, const struct str *texts, const char *const *skip, uint32_t count,
                    struct column *column);
/* False on a processor without AVX2 and BMI2, where json_read_many leaves every slot null. */
bool json_reads_many(void);
/* Why the last document was not read: the column, the value and the wanted type, or the place of a syntax error. */
const char *json_reader_problem(struct json_reader *reader);

/* Whether any document so far had a key that is no field of its STRUCT. */
bool json_reader_met_unknown_key(const struct json_reader *reader);

struct json_near_key {
    const char *key, *field;
};
/* Those of the unknown keys that are a field's name in another letter case. */
const struct json_near_key *json_reader_near_keys(const struct json_reader *reader, size_t *count);

/* Walking a document that has no schema, as get_json_object does. */

/*
 * Checks the first value in `text` as Spark's functions do (single quotes are allowed, and what follows the value is
 * ignored), and gives a copy of it without surrounding space. The functions below take such a value or a part of one.
 */
bool json_parse(struct arena *arena, struct str text, struct str *value);

enum json_kind { JSON_NULL, JSON_BOOLEAN, JSON_NUMBER, JSON_STRING, JSON_ARRAY, JSON_OBJECT };
enum json_kind json_kind_of(struct str value);

/*
 * Steps through an object or an array. Start with `*rest` as the whole of it; false after the last member. `key` is
 * unescaped, and empty in an array.
 */
bool json_next(struct arena *arena, struct str *rest, struct str *key, struct str *value);
/* A string's contents, unescaped. */
struct str json_string_text(struct arena *arena, struct str value);
/* The value as Spark writes it again: no spaces, and its own spelling of strings and fractions. */
struct str json_compact(struct arena *arena, struct str value);
