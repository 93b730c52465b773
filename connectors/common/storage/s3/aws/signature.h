/* AWS Signature Version 4. libcurl has it too, but what it signs differs from one release to the next. */
#pragma once

#include "connectors/common/storage/s3/aws/credentials.h"

struct aws_signing {
    const char *method, *host;
    const char *path, *query;   /* Encoded, as they are sent. The query's parameters are in order, each with its '='. */
    const char *const *headers; /* Each "name: value", with the name in lower case; ends with NULL. Optional. */
    struct str body;
    const char *region, *service;
    int64_t time_us;
};

/* All headers for http_send: the request's own, the host, and the signature's. NULL when OpenSSL cannot hash. */
const char *const *aws_sign(const struct aws_signing *request, const struct aws_credentials *credentials,
                            struct arena *arena);
