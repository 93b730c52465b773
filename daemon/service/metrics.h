/* The pipelines' counters in Prometheus's text format. docs/monitoring.md lists the names. */
#pragma once

#include "daemon/service/slot.h"

void metrics_append(const struct service *service, int64_t started_us, struct buffer *out);
