/* The step from whole records of text to a batch. */
#pragma once

#include "connectors/common/formats/decoder.h"

#define ENCODING_ADVICE "if the data is in another encoding, set encoding, such as encoding: windows-1252"

/* A line break follows each record, then ARENA_SLACK readable bytes. NULL when the records call for another schema. */
struct batch *decode_records(struct record_set set);
/* Fails the records that are not UTF-8. */
void records_check_utf8(const struct record_set *set);
