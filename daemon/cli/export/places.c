/* Folders and buckets, as Hadoop names them. */
#include "config/path.h"
#include "daemon/cli/export/job.h"

const struct treatment place_treatments[] = {
    {"path endpoint region addressing access_key_id secret_access_key session_token"},
    {"profile", "Hadoop finds credentials its own way; see fs.s3a.aws.credentials.provider."},
    {"ca_file", "add the certificate to Java's trust store."},
    {"request_timeout", "Hadoop has fs.s3a.connection.request.timeout."},
    {0},
};

const char *place_path(struct job *job, const struct node *options, bool is_pattern) {
    const struct node *node = node_get(options, "path");
    const char *path = plain_text(job, node), *bucket = path_has_scheme(path) ? strstr(path, "://") : NULL;
    if (bucket) need_package(job, PACKAGE_S3);
    struct buffer url = {.arena = job->arena};
    /* Without a scheme, a cluster would look in its own file system. */
    buffer_append_text(&url, bucket ? "s3a" : "file://");
    for (const char *at = bucket ? bucket : config_path(path, node->pos.file, job->arena); *at; at++)
        buffer_printf(&url, "%s%c", is_pattern && strchr("*?[]{}\\", *at) ? "\\" : "", *at);
    return py_string(job, buffer_text(&url));
}

const char *place_settings(struct job *job, const struct node *options) {
    static const char *const names[][2] = {
        {"endpoint", "fs.s3a.endpoint"},           {"region", "fs.s3a.endpoint.region"},
        {"access_key_id", "fs.s3a.access.key"},    {"secret_access_key", "fs.s3a.secret.key"},
        {"session_token", "fs.s3a.session.token"},
    };
    struct text_list settings = {0};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        words_add_pair(job, &settings, names[i][1], option_value(job, options, names[i][0]));
    if (option_is(options, "addressing", "path") ||
        (node_get(options, "endpoint") && !option_is(options, "addressing", "virtual")))
        words_add_pair(job, &settings, "fs.s3a.path.style.access", "\"true\"");
    return settings.count ? py_dict(job, settings) : NULL;
}
