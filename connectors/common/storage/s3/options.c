/* The options of S3, and the checks of a path that need no network. */
#include "connectors/common/storage/s3/s3.h"

#define AT(member) offsetof(struct s3_options, member)

static const char *const addressing_names[] = {"auto", "path", "virtual", NULL};

DEFINE_STORE_OPTIONS(s3, "`endpoint` defaults to `AWS_ENDPOINT_URL_S3` or `AWS_ENDPOINT_URL`, and `ca_file` to "
                         "`AWS_CA_BUNDLE`.");

const struct option_def s3_option_defs[] = {
    {"region", OPT_STRING, AT(region),
     .doc = "The bucket's region. The default is `AWS_REGION`, `AWS_DEFAULT_REGION`, the profile's, or `us-east-1`."},
    {"addressing", OPT_CHOICE, AT(addressing), .fallback = "auto", .choices = addressing_names,
     .doc = "Whether the bucket is named in the URL's `path` or in its host (`virtual`). `auto` takes the path with "
            "an `endpoint`, or for a bucket with a dot in its name."},
    {"access_key_id", OPT_STRING, AT(access_key_id),
     .doc = "Without it, credentials come from AWS's environment variables or its shared credentials file."},
    {"secret_access_key", OPT_STRING, AT(secret_access_key), .secret = true, .doc = "The secret of `access_key_id`."},
    {"session_token", OPT_STRING, AT(session_token), .secret = true,
     .doc = "The token of a temporary `access_key_id`."},
    {"profile", OPT_STRING, AT(profile),
     .doc = "The section of the shared credentials file. The default is `AWS_PROFILE`, or `default`."},
    {0},
};

const struct storage_flag s3_flags[] = {
    {"region", "NAME", "the bucket's region", offsetof(struct storage_options, s3) + AT(region)},
    {"profile", "NAME", "the section of AWS's shared credentials file",
     offsetof(struct storage_options, s3) + AT(profile)},
    {0},
};

static const char *path_style_switch(const struct storage_options *options) {
    enum s3_addressing addressing = s3_options_of(options).addressing;
    bool is_path_style = addressing == ADDRESSING_PATH || (addressing == ADDRESSING_AUTO && options->endpoint);
    return is_path_style ? "fs.s3a.path.style.access" : NULL;
}

static const struct hadoop_option hadoop_options[] = {
    {"endpoint", "fs.s3a.endpoint"},
    {"region", "fs.s3a.endpoint.region"},
    {"access_key_id", "fs.s3a.access.key"},
    {"secret_access_key", "fs.s3a.secret.key"},
    {"session_token", "fs.s3a.session.token"},
    {"addressing"},
    {"profile", .note = "Hadoop finds credentials its own way; see fs.s3a.aws.credentials.provider."},
    {"ca_file", .note = "add the certificate to Java's trust store."},
    {"request_timeout", .note = "Hadoop has fs.s3a.connection.request.timeout."},
    {0},
};

/* The version is that of Spark 4.1.2's Hadoop. */
const struct hadoop_store s3_hadoop = {"s3a://", "org.apache.hadoop:hadoop-aws:3.4.2", hadoop_options,
                                       path_style_switch};

const char *s3_check_options(const struct storage_options *storage) {
    struct s3_options options = s3_options_of(storage);
    if (options.region && !s3_region_is_valid(options.region)) return "region must be a name such as eu-west-1";
    if (!options.access_key_id != !options.secret_access_key)
        return "access_key_id and secret_access_key go together; give both, or neither";
    if (options.session_token && !options.access_key_id) return "session_token needs access_key_id beside it";
    return options.profile && options.access_key_id ? "give either profile or access_key_id, not both" : NULL;
}

const char *s3_root_of(const char *path, const struct storage_options *options, struct arena *arena) {
    (void)options;
    struct str bucket;
    const char *key;
    if (!s3_url_split(path, &bucket, &key)) return NULL;
    size_t length = strlen(key);
    while (length && key[length - 1] == '/') length--;
    return arena_printf(arena, "s3://%.*s%s%.*s", STR_ARGS(bucket), length ? "/" : "", (int)length, key);
}
