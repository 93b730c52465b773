/*
 * AWS credentials, from the first of: the options, the `profile` option, the environment, the shared files. It
 * never asks the instance metadata service, and runs no program that a profile names.
 */
#pragma once

#include "connectors/common/storage/store.h"

enum s3_addressing { ADDRESSING_AUTO, ADDRESSING_PATH, ADDRESSING_VIRTUAL };

struct s3_options {
    const char *region;
    const char *access_key_id, *secret_access_key, *session_token, *profile;
    enum s3_addressing addressing;
};

struct aws_credentials {
    const char *key_id, *secret;
    const char *token;  /* Or NULL. */
    const char *origin; /* For messages: "the environment". */
    bool from_file;     /* Then another program may renew them. */
};

/* The strings are in `arena`, or are those of the options or the environment. */
bool aws_credentials_find(const struct storage_options *storage, struct arena *arena,
                          struct aws_credentials *credentials, struct error *err);
const char *aws_region_find(const struct storage_options *storage, struct arena *arena);
/* NULL for a variable that is unset or empty. */
const char *aws_variable(const char *name);
