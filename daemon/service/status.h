/* The state of all pipelines, for `weir status`, for systemd and for /healthz. */
#pragma once

#include "daemon/service/slot.h"

/* A JSON array with an object for each pipeline; docs/monitoring.md lists the fields. */
void status_append_json(const struct service *service, struct buffer *out);
/* "3 running, 1 failed (orders)", and with `with_rate` "; 1,200 rows/s". False when one has failed or is invalid. */
bool status_append_line(const struct service *service, bool with_rate, struct buffer *out);
