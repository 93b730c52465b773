/* Text in other encodings, to UTF-8. */
#pragma once

#include "core/base/arena.h"
#include "core/base/error.h"
#include "core/base/str.h"

/* Stands for bytes that are not valid in their encoding. UTF-8 never holds it, so their record is rejected. */
#define UNDECODABLE '\xff'
/* With this much room, the next character fits. */
#define TRANSCODE_ROOM 32

bool encoding_is_utf8(const char *name);
bool encoding_is_known(const char *name);
/* Why a record with UNDECODABLE in it is rejected. */
const char *undecodable_message(const char *encoding, struct arena *arena);

struct transcoder;

/* NULL when the system cannot convert from `encoding` now. That is no fault of the data. */
struct transcoder *transcoder_new(const char *encoding, struct error *err);
void transcoder_free(struct transcoder *transcoder);
/*
 * Takes from `*input` and returns how much it wrote. It stops with less than TRANSCODE_ROOM left, or, unless the text
 * is `final`, before a character that is not whole. After the final text it is ready for another.
 */
size_t transcode(struct transcoder *transcoder, struct str *input, bool final, char *out, size_t room);
struct str transcode_whole(struct transcoder *transcoder, struct str text, struct arena *arena);
