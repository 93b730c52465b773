/* Change events in JSON. Those with a schema are read by it; the rows of the others are read as plain JSON is. */
#pragma once

#include "connectors/common/formats/decoder.h"

/* As decode_records. A tombstone is left out with no failure. */
struct batch *debezium_decode_json(const struct record_set *events);
