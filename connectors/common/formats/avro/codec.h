/* The compression of a container file's blocks. */
#pragma once

#include "core/base/arena.h"
#include "core/base/str.h"

enum avro_codec { AVRO_CODEC_NULL, AVRO_CODEC_DEFLATE, AVRO_CODEC_SNAPPY, AVRO_CODEC_ZSTANDARD };

/* False for a name that is none of these. */
bool avro_codec_named(struct str name, enum avro_codec *codec);

enum avro_unpacked { AVRO_UNPACKED, AVRO_DAMAGED, AVRO_TOO_LARGE };
/* Replaces `*block` with its contents, of at most `limit` bytes, in `arena`. */
enum avro_unpacked avro_unpack(enum avro_codec codec, struct arena *arena, size_t limit, struct str *block);
