#include "connectors/common/storage/s3/address.h"

#include "core/net/http.h"
#include "core/text/percent.h"

#define HOST_LABEL "abcdefghijklmnopqrstuvwxyz0123456789-"
/* Old buckets, and those of other stores, may have more than a host name can. */
#define BUCKET_NAME HOST_LABEL "ABCDEFGHIJKLMNOPQRSTUVWXYZ._"

bool s3_url_split(const char *url, struct str *bucket, const char **key) {
    const char *name;
    if (store_of_url(url, &name) != &s3_store) return false;
    const char *end = name + strspn(name, BUCKET_NAME);
    *bucket = (struct str){name, (size_t)(end - name)};
    *key = end + (*end == '/');
    return end > name && *name != '.' && (*end == '/' || !*end);
}

bool s3_region_is_valid(const char *region) { return *region && !region[strspn(region, BUCKET_NAME)]; }

const char *s3_key_decode(struct arena *arena, const char *text) {
    struct buffer key = {.arena = arena};
    (void)percent_decode(&key, str_of(text), PERCENT_FORM);
    return strlen(buffer_text(&key)) == key.length ? key.data : NULL;
}

bool s3_endpoint_find(const struct storage_options *options, struct arena *arena, struct s3_endpoint *endpoint,
                      struct error *err) {
    const char *region = aws_region_find(options, arena), *url = options->endpoint;
    if (!s3_region_is_valid(region))
        return error_set(err, ERR_FATAL, "'%s' is no region; set region to a name such as eu-west-1", region);
    if (!url) url = aws_variable("AWS_ENDPOINT_URL_S3");
    if (!url) url = aws_variable("AWS_ENDPOINT_URL");
    *endpoint = (struct s3_endpoint){.region = region, .is_aws = !url, .addressing = s3_options_of(options).addressing};
    if (!url)
        url = arena_printf(arena, "https://s3.%s.amazonaws.com%s", region, strncmp(region, "cn-", 3) ? "" : ".cn");
    return http_base_url_split(url, arena, &endpoint->origin, &endpoint->base) ||
           error_set(err, ERR_FATAL, "%s must be a URL such as https://host:9000, without a user or a query",
                     options->endpoint ? "endpoint" : "AWS_ENDPOINT_URL_S3 or AWS_ENDPOINT_URL");
}

/* AWS's certificate does not cover a bucket with a dot in its name. */
static bool names_bucket_in_host(const struct s3_endpoint *endpoint, struct str bucket) {
    if (endpoint->addressing != ADDRESSING_AUTO) return endpoint->addressing == ADDRESSING_VIRTUAL;
    return endpoint->is_aws && strspn(bucket.data, HOST_LABEL) >= bucket.length;
}

struct s3_address s3_address_of(const struct s3_endpoint *endpoint, struct str bucket, const char *key,
                                struct arena *arena) {
    const char *origin = endpoint->origin, *host = strstr(origin, "://") + 3;
    struct buffer path = {.arena = arena};
    buffer_printf(&path, "%s/", endpoint->base);
    if (names_bucket_in_host(endpoint, bucket))
        origin = arena_printf(arena, "%.*s%.*s.%s", (int)(host - origin), origin, STR_ARGS(bucket), host);
    else
        buffer_printf(&path, "%.*s%s", STR_ARGS(bucket), *key ? "/" : "");
    percent_encode(&path, str_of(key), PERCENT_UNRESERVED "/");
    return (struct s3_address){origin, buffer_text(&path)};
}
