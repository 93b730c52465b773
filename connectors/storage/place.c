/* The options that say where a tree is. */
#include "connectors/storage/storage.h"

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
    {0},
};

bool storage_locate(struct storage_place *place, const char *path, const struct storage_options *options,
                    struct arena *arena, struct error *err) {
    struct pos pos = snippet_pos(options->path, 0);
    if (!*path || strstr(path, "://")) return error_at(err, pos, "path must be a local path, not '%s'", path);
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
