/* The message that S3 sends when objects change, bare or in the envelope of SNS. */
#pragma once

#include "core/base/buffer.h"

/*
 * Appends the name of each object below `root` that may have been written, with a NUL after it. False, with nothing
 * appended, when the message is no event.
 */
bool s3_event_names(const char *message, const char *root, struct buffer *names);
