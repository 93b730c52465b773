/*
 * Changed rows without their schema. The source's own types say which values are Connect's decimals, dates and
 * timestamps; those are rewritten, and the row is then read as any JSON is.
 */
#pragma once

#include "connectors/common/formats/decoder.h"

/* As decode_records, for valid objects that nothing needs to follow. */
struct batch *schemaless_decode(struct record_set set);
