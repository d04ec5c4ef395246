/* One HTTP request, built from a message on the host's thread, and later its outcome. */
#pragma once

#include <curl/curl.h>

#include "buffer.h"
#include "config.h"
#include "list.h"
#include "value.h"

struct request {
    struct list link;
    uint64_t token;
    uint32_t concurrency;
    struct arena arena; /* owns the URL, the body and the strings of the outcome */
    const char *url;
    struct curl_slist *headers;
    warren_bytes body;

    CURL *easy; /* while it is in flight */
    struct buffer response_body;
    bool is_response_too_large;
    warren_outcome outcome; /* its code is 0 until it is settled */
    warren_message response;
    warren_field content_type;
};

static inline struct request *request_from_link(struct list *node)
{
    return CONTAINER_OF(node, struct request, link);
}

/* The request is already refused if it cannot be built. Returns null if memory runs out. */
struct request *request_new(const struct config *config, const warren_message *message,
                            const warren_message *origin, uint32_t attempt);
void request_free(struct request *request);

void request_settle(struct request *request, uint32_t outcome, uint64_t flags, const char *format,
                    ...) PRINTF_LIKE(4, 5);
