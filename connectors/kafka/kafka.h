/* The Kafka connector. README.md explains the model. */
#pragma once

#include "engine/connector.h"

extern const struct source_type kafka_source;
extern const struct sink_type kafka_sink;
