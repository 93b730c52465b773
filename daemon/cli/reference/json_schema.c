/* A JSON Schema of the pipeline file, for editors. It knows names and shapes; `weir check` knows the rest. */
#include "connectors/list.h"
#include "daemon/cli/reference/pages.h"
#include "engine/pipeline.h"

#include <jansson.h>
#include <stdio.h>

static json_t *object_of(const struct option_def *table);

static json_t *reference_to(const char *name) { return json_pack("{s:s+}", "$ref", "#/definitions/", name); }

static json_t *or_variable(json_t *schema) { return json_pack("{s:[o,o]}", "anyOf", schema, reference_to("variable")); }

static json_t *choices_of(const struct option_def *def) {
    json_t *choices = json_array();
    AUTO_ARENA struct arena *arena = arena_new();
    for (const char *const *name = option_choices(def, NULL, arena); *name; name++)
        json_array_append_new(choices, json_string(*name));
    return json_pack("{s:o}", "enum", choices);
}

static json_t *value_of(const struct option_def *def) {
    switch (def->type) {
    case OPT_BOOL: return or_variable(json_pack("{s:[b,b,s,s,s,s]}", "enum", true, false, "yes", "no", "on", "off"));
    case OPT_VARIANT:
    case OPT_CHOICE: return or_variable(choices_of(def));
    case OPT_LIST: return json_pack("{s:[s,s,s]}", "type", "array", "string", "number");
    case OPT_MAP: return json_pack("{s:s}", "type", "object");
    case OPT_NODE: return json_object();
    case OPT_SECTION: return object_of(def->table);
    default: return json_pack("{s:[s,s,s]}", "type", "string", "number", "boolean");
    }
}

static json_t *described(json_t *schema, const char *doc) {
    if (doc) json_object_set_new(schema, "description", json_string(doc));
    return schema;
}

static void set_property(json_t *object, const char *name, json_t *schema) {
    json_object_set_new(json_object_get(object, "properties"), name, schema);
}

static void add_options(json_t *object, const struct option_def *table) {
    for (const struct option_def *def = table; def && def->name; def++) {
        if (def->type == OPT_GROUP) {
            add_options(object, def->table);
            continue;
        }
        AUTO_BUFFER struct buffer doc = {0};
        append_option_doc(&doc, def);
        json_t *value = described(value_of(def), doc.length ? buffer_text(&doc) : NULL);
        if (def->fallback) json_object_set_new(value, "default", json_string(def->fallback));
        set_property(object, def->name, value);
        if (def->required) json_array_append_new(json_object_get(object, "required"), json_string(def->name));
        struct option_variant variant;
        for (size_t i = 0; def->variant && (variant = def->variant(i)).name; i++)
            if (!*variant.refusal) add_options(object, variant.table);
    }
}

static json_t *object_of(const struct option_def *table) {
    json_t *object = json_pack("{s:[s,s],s:{},s:[],s:b}", "type", "object", "null", "properties", "required",
                               "additionalProperties", false);
    add_options(object, table);
    return object;
}

static void refine(json_t *object, const char *name, json_t *more) {
    json_object_update_new(json_object_get(json_object_get(object, "properties"), name), more);
}

static json_t *names_of(const char *definition) {
    return json_pack("{s:s,s:o}", "type", "object", "additionalProperties", reference_to(definition));
}

static json_t *connector_schema(void) {
    return json_pack("{s:s,s:{s:{s:[{s:[]},o]}},s:[{s:[s]},{s:[s]}],s:[]}", "type", "object", "properties", "type",
                     "anyOf", "enum", reference_to("variable"), "anyOf", "required", "type", "required", "connection",
                     "allOf");
}

/* A connection may give any option, so none is required beside one. */
static void add_connector_type(json_t *connector, int topic, struct option_topic type) {
    json_t *type_schema = json_object_get(json_object_get(connector, "properties"), "type");
    json_array_append_new(json_object_get(json_array_get(json_object_get(type_schema, "anyOf"), 0), "enum"),
                          json_string(type.name));
    json_t *options = described(object_of(pipeline_file_topics()[topic].options), type.doc);
    add_options(options, type.options);
    json_object_update_new(options, json_pack("{s:{s:[s]},s:{s:O}}", "if", "required", "connection", "else", "required",
                                              json_object_get(options, "required")));
    json_object_del(options, "required");
    json_array_append_new(json_object_get(connector, "allOf"),
                          json_pack("{s:{s:{s:{s:s}},s:[s]},s:o}", "if", "properties", "type", "const", type.name,
                                    "required", "type", "then", options));
}

static json_t *sources_schema(int topic, const struct source_type *const *types) {
    json_t *connector = connector_schema();
    for (; *types; types++)
        add_connector_type(connector, topic, (struct option_topic){(*types)->name, (*types)->doc, (*types)->options});
    return connector;
}

static json_t *sink_schema(void) {
    json_t *connector = connector_schema();
    for (const struct sink_type *const *type = all_connectors.sinks; *type; type++)
        add_connector_type(connector, TOPIC_SINK, (struct option_topic){(*type)->name, (*type)->doc, (*type)->options});
    return connector;
}

static json_t *stream_schema(void) {
    json_t *step = object_of(NULL), *stream = object_of(pipeline_file_topics()[TOPIC_STREAM].options);
    json_object_update_new(step, json_pack("{s:i,s:i}", "minProperties", 1, "maxProperties", 1));
    for (size_t i = 0; pipeline_step_topic(i).name; i++) {
        struct option_topic topic = pipeline_step_topic(i);
        json_t *arguments = topic.options ? object_of(topic.options) : json_object();
        if (topic.options && topic.takes_id)
            set_property(arguments, "id", described(json_object(), "Under which the checkpoint knows its state."));
        set_property(step, topic.name, described(arguments, topic.doc));
    }
    refine(stream, "steps", json_pack("{s:[s,s],s:o}", "type", "array", "null", "items", step));
    return stream;
}

void print_json_schema(void) {
    json_t *schema = json_pack("{s:s,s:s,s:{s:b}}", "$schema", "http://json-schema.org/draft-07/schema#", "title",
                               "A weir pipeline", "patternProperties", "^x-", true);
    json_object_update_new(schema, object_of(pipeline_file_topics()[TOPIC_FILE].options));
    refine(schema, "sources", names_of("source"));
    refine(schema, "tables", names_of("table"));
    refine(schema, "streams", names_of("stream"));
    refine(schema, "sinks", names_of("sink"));
    json_object_set_new(schema, "definitions",
                        json_pack("{s:{s:s,s:s},s:o,s:o,s:o,s:o}", "variable", "type", "string", "pattern", "\\$\\{",
                                  "source", sources_schema(TOPIC_SOURCE, all_connectors.sources), "table",
                                  sources_schema(TOPIC_TABLE, all_connectors.tables), "stream", stream_schema(), "sink",
                                  sink_schema()));
    (void)json_dumpf(schema, stdout, JSON_INDENT(1)); /* main() reports a failed write. */
    putchar('\n');
    json_decref(schema);
}
