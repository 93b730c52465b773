#include "daemon/service/notify.h"

#include "core/base/arena.h"
#include "daemon/service/log.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int64_t watchdog_us(void) {
    const char *period = getenv("WATCHDOG_USEC"), *pid = getenv("WATCHDOG_PID");
    if (!period || (pid && strtol(pid, NULL, 10) != getpid())) return 0;
    return MAX(strtoll(period, NULL, 10), 0);
}

struct notifier notifier_open(void) {
    struct notifier notifier = {.fd = -1, .address = {.sun_family = AF_UNIX}};
    const char *path = getenv("NOTIFY_SOCKET");
    if (path && (*path == '/' || *path == '@') && strlen(path) < sizeof notifier.address.sun_path) {
        memcpy(notifier.address.sun_path, path, strlen(path));
        if (*path == '@') notifier.address.sun_path[0] = '\0';
        notifier.address_length = (socklen_t)(offsetof(struct sockaddr_un, sun_path) + strlen(path));
        notifier.watchdog_us = watchdog_us();
        notifier.fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
        /* A busy systemd is worth a short wait, since it needs every READY=1. */
        (void)setsockopt(notifier.fd, SOL_SOCKET, SO_SNDTIMEO, &(struct timeval){.tv_sec = 1}, sizeof(struct timeval));
    }
    unsetenv("NOTIFY_SOCKET");
    unsetenv("WATCHDOG_USEC");
    unsetenv("WATCHDOG_PID");
    return notifier;
}

void notify(const struct notifier *notifier, const char *format, ...) {
    if (notifier->fd < 0) return;
    AUTO_ARENA struct arena *arena = arena_new();
    const char *message = ARENA_FORMAT(arena, format);
    while (sendto(notifier->fd, message, strlen(message), MSG_NOSIGNAL, (const struct sockaddr *)&notifier->address,
                  notifier->address_length) < 0) {
        if (errno == EINTR) continue;
        log_message(REPORT_DEBUG, NULL, "cannot notify systemd: %s", strerror(errno));
        return;
    }
}
