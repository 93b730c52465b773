/*
 * Where a schema is inferred, the `key=value` folders of the sample become columns too, and then stay as they are.
 * The stored inferred schema is the decoder's text and, if there are such columns, a NUL and their DDL. It is part of
 * the checkpoint's format.
 */
#pragma once

#include "connectors/files/reader.h"

/* As decoder_bind, which gets only its own part of the inferred schema. */
struct decoder *folder_keys_bind_decoder(const struct connector_binding *binding, const struct decoder_options *options,
                                         enum framing framing);
/* The DDL of the folders' columns, or NULL. */
const char *folder_keys_inferred(const struct connector_binding *binding);
/* The `infer` of a source or table. `samples` says that the reader holds the sample. */
bool folder_keys_infer(const struct reader *reader, bool samples, struct buffer *inferred, struct error *err);
