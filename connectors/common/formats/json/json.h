/* What the files of this folder share. The parser itself is core/json/json_read.h, which expressions use too. */
#pragma once

#include "connectors/common/formats/decoder.h"
#include "core/json/json_read.h"

extern const struct record_format json_records;

/* Fills set->rows, and returns the reader that did. */
const struct json_reader *decode_json(const struct record_set *set);
/* As record_format.decode, for a decoder with `drift`. */
bool drift_decode_json(struct record_set *set);
/* Why a valid JSON object is no record of the schema; NULL if it has one of its keys, or no key at all. */
const char *json_unrelated_message(const struct decoder *decoder, struct arena *arena, struct str record);
