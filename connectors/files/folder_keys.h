/*
 * Where a schema is inferred, the `key=value` folders of the sample become columns too, and then stay as they are.
 * What is learned is the decoder's text and, if there are such columns, a NUL and their DDL. It is part of the
 * checkpoint's format.
 */
#pragma once

#include "connectors/files/reader.h"

/* As decoder_bind, which gets only its own part of what was learned. */
struct decoder *folder_keys_bind_decoder(const struct connector_binding *binding, const struct decoder_options *options,
                                         enum framing framing);
/* The DDL of the folders' columns, or NULL. */
const char *folder_keys_learned(const struct connector_binding *binding);
/* The `infer` of a source or table. `samples` says that the reader holds the sample. */
bool folder_keys_learn(const struct reader *reader, bool samples, struct buffer *learned, struct error *err);
