/* Tells a redirect to a request's result from one that sends the request itself elsewhere. */
#pragma once

#include "core/net/http.h"

enum redirect {
    REDIRECT_TO_RESULT, /* The request was processed. */
    REDIRECT_TO_LOGIN,
    REDIRECT_ELSEWHERE, /* To a new address, or to a page about an outage. */
};

/* For an answer from 300 to 399. */
enum redirect redirect_of(const char *method, const struct http_url *url, const struct http_response *answer);
