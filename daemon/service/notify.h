/* systemd's notification protocol, sd_notify(3): datagrams of NAME=VALUE lines. Outside systemd it does nothing. */
#pragma once

#include "core/base/base.h"

#include <sys/socket.h>
#include <sys/un.h>

struct notifier {
    int fd; /* -1 when nobody listens. The owner closes it. */
    struct sockaddr_un address;
    socklen_t address_length;
    int64_t watchdog_us; /* 0 without a watchdog. */
};

/* Takes systemd's variables out of the environment, so that no program of a pipeline's speaks for the service. */
struct notifier notifier_open(void);
PRINTF_LIKE(2) void notify(const struct notifier *notifier, const char *format, ...);
