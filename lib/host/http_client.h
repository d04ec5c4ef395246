/* HTTP requests through libcurl, for tokens and for WARREN_HOST_HTTP. A transfer has no thread: it
 * advances only while it is polled. TLS is always verified, and redirects are not followed. */
#pragma once

#include <warren/plugin.h>

#include "clock.h"
#include "host_error.h"

struct http_transfer;

/* Begins a GET, or with `form`, a POST of that URL-encoded text. It copies its arguments, and
 * ignores the callbacks in `request`. Returns null on failure. */
struct http_transfer *http_transfer_begin(const warren_http_request *request, const char *form,
                                          GError **error);
/* Advances the transfer, and blocks for at most `timeout`. Returns null while it is incomplete. The
 * response is valid until http_transfer_free(), which wipes it. */
const warren_http_response *http_transfer_poll(struct http_transfer *transfer, usec timeout);
void http_transfer_free(struct http_transfer *transfer);

/* Returns true if the host of `url` is localhost or a loopback address. */
bool http_is_loopback_url(const char *url);

extern const warren_host_http http_extension;
