/* Percent coding (RFC 3986), as in URLs and in the names of partition folders. */
#pragma once

#include "core/base/buffer.h"

#define PERCENT_UNRESERVED "-._~"

/* Appends `text`, with %XX for each byte but ASCII letters, digits and the characters of `kept`. */
void percent_encode(struct buffer *out, struct str text, const char *kept);
/* The same, but valid UTF-8 characters beyond ASCII are kept too. */
void percent_encode_keeping_utf8(struct buffer *out, struct str text, const char *kept);

enum percent_dialect {
    PERCENT_BYTES,
    PERCENT_FORM, /* A + is a space. */
    PERCENT_PATH, /* %00 stays as it is, since no file's name holds a NUL. */
};

/* Appends the decoded text. A % without two digits after it is copied, and makes the result false. */
bool percent_decode(struct buffer *out, struct str text, enum percent_dialect dialect);
