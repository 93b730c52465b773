/* The options that say where a tree is. */
#include "config/path.h"
#include "connectors/common/storage/s3/address.h"
#include "core/net/http.h"

static const char *const addressing_names[] = {"auto", "path", "virtual", NULL};

const struct option_def storage_option_defs[] = {
    {.name = "path",
     .type = OPT_SNIPPET,
     .offset = offsetof(struct storage_options, path),
     .required = true,
     .doc = "A local path, or `s3://bucket/prefix`."},
    {.name = "endpoint",
     .type = OPT_STRING,
     .offset = offsetof(struct storage_options, endpoint),
     .doc = "The URL of a store other than AWS. The default is `AWS_ENDPOINT_URL_S3` or `AWS_ENDPOINT_URL`."},
    {.name = "region",
     .type = OPT_STRING,
     .offset = offsetof(struct storage_options, region),
     .doc = "The bucket's region. The default is `AWS_REGION`, `AWS_DEFAULT_REGION`, the profile's, or `us-east-1`."},
    {.name = "addressing",
     .type = OPT_CHOICE,
     .offset = offsetof(struct storage_options, addressing),
     .fallback = "auto",
     .choices = addressing_names,
     .doc = "Whether the bucket is named in the URL's `path` or in its host (`virtual`). `auto` takes the path with "
            "an `endpoint`, or for a bucket with a dot in its name."},
    {.name = "access_key_id",
     .type = OPT_STRING,
     .offset = offsetof(struct storage_options, access_key_id),
     .doc = "Without it, credentials come from AWS's environment variables or its shared credentials file."},
    {.name = "secret_access_key",
     .type = OPT_STRING,
     .offset = offsetof(struct storage_options, secret_access_key),
     .secret = true,
     .doc = "The secret of `access_key_id`."},
    {.name = "session_token",
     .type = OPT_STRING,
     .offset = offsetof(struct storage_options, session_token),
     .secret = true,
     .doc = "The token of a temporary `access_key_id`."},
    {.name = "profile",
     .type = OPT_STRING,
     .offset = offsetof(struct storage_options, profile),
     .doc = "The section of the shared credentials file. The default is `AWS_PROFILE`, or `default`."},
    {.name = "ca_file",
     .type = OPT_PATH,
     .offset = offsetof(struct storage_options, ca_file),
     .doc = "A PEM file of the authorities that the store's certificate may be from. The default is `AWS_CA_BUNDLE`, "
            "or the system's."},
    {.name = "request_timeout",
     .type = OPT_DURATION,
     .offset = offsetof(struct storage_options, request_timeout_us),
     .min = US_PER_MS,
     .max = US_PER_DAY,
     .doc = "How long a request to the store may take before it is sent again. Without it, that happens when nothing "
            "has moved for a minute."},
    {0},
};

/* NULL when nothing is. */
static const char *fault_of_options(const struct storage_options *options, struct arena *arena) {
    const char *origin, *base;
    if (options->endpoint && !http_base_url_split(options->endpoint, arena, &origin, &base))
        return "endpoint must be a URL such as https://host:9000, without a user or a query";
    if (options->region && !s3_region_is_valid(options->region)) return "region must be a name such as eu-west-1";
    if (!options->access_key_id != !options->secret_access_key)
        return "access_key_id and secret_access_key go together; give both, or neither";
    if (options->session_token && !options->access_key_id) return "session_token needs access_key_id beside it";
    return options->profile && options->access_key_id ? "give either profile or access_key_id, not both" : NULL;
}

static bool locate_in_bucket(struct storage_place *place, const char *path, const struct storage_options *options,
                             struct arena *arena, struct error *err) {
    struct pos pos = snippet_pos(options->path, 0);
    struct str bucket;
    const char *key;
    /* A URL may hold a password, so only its scheme is repeated. */
    if (!s3_url_split(path, &bucket, &key))
        return error_at(err, pos, "path must be a local path or s3://bucket/prefix, and this %.*s: path is neither%s",
                        (int)strcspn(path, ":"), path, path_scheme_advice(path));
    const char *fault = fault_of_options(options, arena);
    if (fault) return error_at(err, pos, "%s", fault);
    size_t length = strlen(key);
    while (length && key[length - 1] == '/') length--;
    const char *root = arena_printf(arena, "s3://%.*s%s%.*s", STR_ARGS(bucket), length ? "/" : "", (int)length, key);
    *place = (struct storage_place){root, false, options};
    return true;
}

bool storage_locate(struct storage_place *place, const char *path, const struct storage_options *options,
                    struct arena *arena, struct error *err) {
    struct pos pos = snippet_pos(options->path, 0);
    if (path_has_scheme(path)) return locate_in_bucket(place, path, options, arena, err);
    if (!*path) return error_at(err, pos, "path must be a local path or s3://bucket/prefix, not ''");
    if (strncmp(path, "~/", 2) == 0)
        return error_at(err, pos, "path must be a path, not '%s'; write ${HOME} for ~", path);
    *place = (struct storage_place){config_path(path, pos.file, arena), true, options};
    return true;
}

bool storage_bind(struct storage_place *place, const struct storage_options *options, struct arena *arena,
                  struct diagnostics *diagnostics) {
    struct error err;
    return storage_locate(place, options->path.text, options, arena, &err) || diagnose_error(diagnostics, &err);
}
