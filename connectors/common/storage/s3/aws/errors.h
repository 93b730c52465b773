/* What an error from S3 or SQS means, in the user's terms. */
#pragma once

#include "connectors/common/storage/s3/aws/service.h"

/* Whether the same request is worth sending again at once. */
bool aws_error_is_transient(const struct aws_answer *answer);
/* Fills `err` with the cause and what to do, and returns false. */
bool aws_explain(const struct aws_answer *answer, const char *origin, const char *region,
                 const struct aws_credentials *credentials, struct error *err);
