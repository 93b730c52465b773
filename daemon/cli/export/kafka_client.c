/* librdkafka's properties as those of Java's client. A security setting is carried over or refused, never dropped. */
#include "daemon/cli/export/job.h"

/* librdkafka's name, then Java's. */
static const char *const renamed[][2] = {
    {"sasl.mechanisms", "sasl.mechanism"},
    {"ssl.key.pem", "ssl.keystore.key"},
    {"ssl.certificate.pem", "ssl.keystore.certificate.chain"},
    {"ssl.ca.pem", "ssl.truststore.certificates"},
    {"ssl.ca.location", "ssl.truststore.location"},
    {"compression.codec", "compression.type"},
    {"queue.buffering.max.ms", "linger.ms"},
    {"request.required.acks", "acks"},
    {"fetch.wait.max.ms", "fetch.max.wait.ms"},
    {"message.max.bytes", "max.request.size"},
};

static const char same_names[] =
    " security.protocol sasl.mechanism ssl.key.password client.rack compression.type linger.ms batch.size acks "
    "request.timeout.ms"
    " fetch.min.bytes fetch.max.bytes max.partition.fetch.bytes metadata.max.age.ms connections.max.idle.ms"
    " isolation.level ";

static void write_java_property(struct job *job, const char *name, const char *value) {
    py_option(job, arena_printf(job->arena, "kafka.%s", name), value);
}

static const char *java_name(struct job *job, const char *name) {
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(renamed[i][0], name) == 0) return renamed[i][1];
    return strstr(same_names, arena_printf(job->arena, " %s ", name)) ? name : NULL;
}

static void write_login(struct job *job, const struct node *properties) {
    bool scram = false;
    for (size_t i = 0; i < properties->count; i++)
        if (text_starts_with(properties->entries[i].key->scalar.text, "sasl.mechanism"))
            scram = text_starts_with(properties->entries[i].value->scalar.text, "SCRAM");
    const char *password = option_value(job, properties, "sasl.password");
    job->helpers[HELPER_KAFKA_LOGIN] = true;
    write_java_property(job, "sasl.jaas.config",
                        arena_printf(job->arena, "kafka_login(\"%s\", %s, %s)",
                                     scram ? "scram.ScramLoginModule" : "plain.PlainLoginModule",
                                     option_value(job, properties, "sasl.username"), password ? password : "\"\""));
}

static void write_property(struct job *job, const struct node *properties, const char *name) {
    if (java_name(job, name)) {
        write_java_property(job, java_name(job, name), option_value(job, properties, name));
    } else if (strcmp(name, "sasl.username") == 0) {
        write_login(job, properties);
    } else if (strcmp(name, "sasl.password") == 0) {
        if (!node_get(properties, "sasl.username")) refuse_option(job, properties, name, "it needs sasl.username");
    } else if (strcmp(name, "ssl.key.location") == 0 || strcmp(name, "ssl.certificate.location") == 0) {
        job->reads_files = true;
        write_java_property(
            job, strcmp(name, "ssl.key.location") == 0 ? "ssl.keystore.key" : "ssl.keystore.certificate.chain",
            arena_printf(job->arena, "Path(%s).read_text()", option_value(job, properties, name)));
    } else if (strcmp(name, "ssl.endpoint.identification.algorithm") == 0) {
        write_java_property(job, name, option_is(properties, name, "none") ? "\"\"" : "\"https\"");
    } else if (strstr(name, "ssl.") || strstr(name, "sasl.")) {
        refuse_option(job, properties, name,
                      "Java's Kafka client has no such property; remove it, and set its own in the job");
    } else {
        py_comment(job, "The property `%s` is left out: it is librdkafka's own.", name);
    }
}

const char *event_hub_name(struct job *job, const struct node *options) {
    return arena_printf(job->arena, "event_hubs_field(%s, \"EntityPath\")", option_value(job, options, "event_hubs"));
}

void write_kafka_client(struct job *job, const struct node *options) {
    need_package(job, PACKAGE_KAFKA);
    if (node_get(options, "event_hubs")) {
        job->helpers[HELPER_EVENT_HUBS] = job->helpers[HELPER_KAFKA_LOGIN] = true;
        py_line(job, ".options(**event_hubs(%s))", option_value(job, options, "event_hubs"));
    }
    const struct node *brokers = node_get(options, "brokers"), *properties = node_get(options, "properties");
    struct text_list each = {0};
    for (size_t i = 0; brokers && i < brokers->count; i++)
        words_add(job, &each, value_of(job, brokers->entries[i].value, "brokers"));
    if (each.count > 1)
        write_java_property(job, "bootstrap.servers", arena_printf(job->arena, "\",\".join(%s)", py_list(job, each)));
    else
        write_java_property(job, "bootstrap.servers", each.count ? each.items[0] : value_of(job, brokers, "brokers"));

    for (size_t i = 0; properties && i < properties->count; i++)
        write_property(job, properties, plain_text(job, properties->entries[i].key));
    if (node_get(properties, "ssl.ca.location") || node_get(properties, "ssl.ca.pem"))
        write_java_property(job, "ssl.truststore.type", "\"PEM\"");
    if (node_get(properties, "ssl.key.location") || node_get(properties, "ssl.key.pem"))
        write_java_property(job, "ssl.keystore.type", "\"PEM\"");
}
