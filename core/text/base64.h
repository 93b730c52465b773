/* Base64 in the standard alphabet (RFC 4648). */
#pragma once

#include "core/base/str.h"

static inline size_t base64_encoded_size(size_t length) { return (length + 2) / 3 * 4; }
/* Padded, on one line. Returns the end of what it wrote. */
char *base64_encode(char *out, struct str bytes);

static inline size_t base64_decoded_max_size(size_t length) { return length / 4 * 3 + 2; }
/* Padding is optional and white space is skipped. Returns the end of what it wrote, or NULL for bad text. */
char *base64_decode(char *out, struct str text);
/* Spark's unbase64, which skips every byte outside the alphabet. A bad last group still gives NULL. */
char *base64_decode_lenient(char *out, struct str text);
