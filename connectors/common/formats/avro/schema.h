/* A writer's schema, parsed from its JSON. */
#pragma once

#include "connectors/common/formats/registry/client.h"

/* Of a schema and of a value. A union counts as a level. */
#define AVRO_MAX_DEPTH 100
#define NS_PER_US 1000

enum avro_kind {
    AVRO_NULL,
    AVRO_BOOLEAN,
    AVRO_INT,
    AVRO_LONG,
    AVRO_FLOAT,
    AVRO_DOUBLE,
    AVRO_BYTES,
    AVRO_STRING,
    AVRO_RECORD,
    AVRO_ENUM,
    AVRO_FIXED,
    AVRO_ARRAY,
    AVRO_MAP,
    AVRO_UNION,
};

/* The logical types that Spark knows. Any other, such as timestamp-nanos, is inferred as the type beneath it. */
enum avro_logical { AVRO_PLAIN, AVRO_DECIMAL, AVRO_DATE, AVRO_TIMESTAMP };

struct avro_names {
    const char **items; /* The name, and then its aliases. */
    size_t count;
};

struct avro_field {
    struct avro_names names; /* Only a record's fields have any. */
    const struct avro_node *node;
    bool has_default;
    struct str default_value; /* In the binary encoding of `node`. */
};

/* A named type is one node however often it is used, so nodes may form cycles. */
struct avro_node {
    enum avro_kind kind;
    struct avro_names names; /* Without namespaces. A type that has no name goes by its kind's. */
    enum avro_logical logical;
    int precision, scale;      /* A decimal's. */
    int64_t unit_ns;           /* A timestamp's, also where that is AVRO_PLAIN. */
    bool is_local;             /* A timestamp's, in the same way. */
    const char *connect_name;  /* Kafka Connect's name for the type, or NULL. It may give a `scale` too. */
    bool is_empty;             /* Its values take no bytes. */
    size_t count;              /* Of `fields`, of `symbols`, or of a fixed's bytes. */
    struct avro_field *fields; /* A record's fields, a union's branches, or an array's or map's one item. */
    struct str *symbols;
};

void avro_json_release(struct json_t **json);
#define AUTO_JSON CLEANUP(avro_json_release)

/*
 * Parses a bundle: a JSON array of the schemas that a schema refers to, and then that schema. NULL, with an ERR_DATA,
 * if it is invalid.
 */
const struct avro_node *avro_schema_parse(const struct json_t *bundle, struct arena *arena, struct error *err);
/* As schema_json_parse, for a schema that refers to no other. */
struct json_t *avro_file_bundle(struct str schema, struct error *err);
/* As one line, without its end. */
void avro_bundle_append(struct buffer *out, const struct json_t *bundle);

/* Whether Avro takes it as the name of a field. */
bool avro_name_is_valid(const char *name);
