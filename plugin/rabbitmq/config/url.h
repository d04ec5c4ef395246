/* Parses the setting `url`. No error quotes it, as it may contain a password. */
#pragma once

#include "arena.h"
#include "error.h"

/* The query parameters of RabbitMQ's URI specification that have a value for the caller. */
enum url_parameter {
    URL_HEARTBEAT,
    URL_CONNECTION_TIMEOUT,
    URL_FRAME_MAX,
    URL_CHANNEL_MAX,
    URL_AUTH_MECHANISM,
    URL_CACERTFILE, /* this and those that follow apply only to TLS */
    URL_CERTFILE,
    URL_KEYFILE,
    URL_SERVER_NAME,
    URL_DEPTH,
    URL_PARAMETER_COUNT
};

extern const char *const url_parameter_names[URL_PARAMETER_COUNT];

/* Decoded text, in the arena. Null for a part that is not given. */
struct url {
    const char *tls; /* "true" or "false", by the scheme */
    const char *login, *password, *host, *port, *vhost;
    const char *parameters[URL_PARAMETER_COUNT];
};

/* Returns the size of the first URL in `text`, which may be several that are joined by commas. Sets
 * `rest` to the next one, or to null. */
size_t url_find_end(const char *text, const char **rest);
bool url_split(const char *text, struct arena *arena, struct url *url, struct error *error);
