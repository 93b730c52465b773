/* The requests `pause NAME` and `resume NAME`, which are answered once they have had their effect. */
#pragma once

#include "daemon/service/control_server.h"
#include "daemon/service/slot.h"

/* A list of those that wait for their answer; NULL when it is empty. */
struct pause_request;

/* Takes over the client. */
void pausing_ask(struct pause_request **requests, struct service *service, struct client *client, bool pause,
                 const char *name);
/* Answers those that are done or out of time, and all when the service is stopping. */
void pausing_advance(struct pause_request **requests, const struct service *service);
