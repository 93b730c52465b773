/* The requests `pause NAME` and `resume NAME`, which are answered once they have had their effect. */
#pragma once

#include "daemon/service/control_server.h"
#include "daemon/service/slot.h"

struct pausing {
    struct pause_request *requests;
};

/* Takes over the client. */
void pausing_ask(struct pausing *pausing, struct service *service, struct client *client, bool pause, const char *name);
/* Answers those that are done or out of time, and all when the service is stopping. */
void pausing_advance(struct pausing *pausing, const struct service *service);
