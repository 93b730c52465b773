/* From s3://bucket/key and the options to the URL of a request. Nothing here uses the network. */
#pragma once

#include "connectors/common/storage/s3/aws/credentials.h"

/* Takes s3://, and Hadoop's s3a:// and s3n://. `*key` may be empty. False for any other text, or a bad bucket name. */
bool s3_url_split(const char *url, struct str *bucket, const char **key);
bool s3_region_is_valid(const char *region);
/* A key as listings and events encode it. NULL when it holds a NUL, which no name can. */
const char *s3_key_decode(struct arena *arena, const char *text);

struct s3_endpoint {
    const char *origin, *base, *region;
    bool is_aws;
    enum s3_addressing addressing;
};

/* From the options, the environment and the shared files. */
bool s3_endpoint_find(const struct storage_options *options, struct arena *arena, struct s3_endpoint *endpoint,
                      struct error *err);

struct s3_address {
    const char *origin, *path;
};

struct s3_address s3_address_of(const struct s3_endpoint *endpoint, struct str bucket, const char *key,
                                struct arena *arena);
