/* Percent-encoding, as AWS signs it and as it writes keys in listings and events. */
#pragma once

#include "core/base/buffer.h"

/* Escapes all but letters, digits and "-._~", and for a path, slashes. */
void uri_append(struct buffer *out, const char *text, bool is_path);
/* A plus is a space. NULL when the text holds a NUL, which no name can. */
const char *uri_decode_form(struct arena *arena, const char *text);
