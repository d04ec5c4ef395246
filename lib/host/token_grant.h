/* OAuth 2 access tokens: the request and the response of the client-credentials grant (RFC 6749,
 * sections 4.4 and 5), and the expiry of a JWT. */
#pragma once

#include "arena.h"
#include "http_client.h"

struct token_grant {
    const char *token_url, *client_id, *client_secret;
    const char *scope;        /* may be empty */
    warren_bytes authorities; /* PEM certificates for the token endpoint; empty for the system's */
};

struct token_result {
    const char *token; /* null after a failure */
    usec lifetime;
    const char *error; /* never holds a secret */
    bool is_temporary;
};

/* Accepts https, and http only for a loopback address. */
bool token_url_validate(const char *url, GError **error);

struct http_transfer *token_grant_begin(const struct token_grant *grant, GError **error);
/* The strings of the result are in `arena`. */
struct token_result token_grant_read_response(const struct token_grant *grant,
                                              const warren_http_response *response,
                                              struct arena *arena);

/* Returns false unless `token` is a JWT with an expiry. `lifetime` is negative if that has passed.
 * The signature is not verified; that is the server's job. */
bool jwt_get_lifetime(warren_bytes token, usec *lifetime);
