/* The HTTP server of --metrics, on the main loop: /metrics and /healthz. */
#pragma once

#include "daemon/service/slot.h"

struct event_base;
struct monitor;

struct monitor_address {
    char host[256];
    uint16_t port; /* 0 lets the system choose. */
};

/* "9464" and ":9464" are on loopback; otherwise "HOST:9464" or "[::1]:9464". */
bool monitor_address_parse(const char *text, struct monitor_address *address);

/* NULL, with the reason logged, when it cannot listen there. */
struct monitor *monitor_start(struct event_base *base, const struct monitor_address *address,
                              const struct service *service);
void monitor_free(struct monitor *monitor);
