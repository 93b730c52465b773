/*
 * Who weir is to AWS, from the first of: the options, the `profile` option, the environment, the shared files. It
 * never asks the instance metadata service, and runs no program that a profile names.
 */
#pragma once

#include "connectors/common/storage/storage.h"

struct aws_credentials {
    const char *key_id, *secret;
    const char *token;  /* Or NULL. */
    const char *origin; /* For messages: "the environment". */
    bool from_file;     /* Then another program may renew them. */
};

/* All is in `arena`, or in `options`. */
bool aws_credentials_find(const struct storage_options *options, struct arena *arena,
                          struct aws_credentials *credentials, struct error *err);
const char *aws_region_find(const struct storage_options *options, struct arena *arena);
/* NULL for a variable that is unset or empty. */
const char *aws_variable(const char *name);
