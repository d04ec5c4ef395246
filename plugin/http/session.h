/* What all transfers of an output share: its credential, its certificates and libcurl's multi
 * handle, which keeps the connections alive. One thread uses it. */
#pragma once

#include "request.h"

struct session {
    const struct config *config;
    struct event_queue *event_queue;
    struct poller *poller;
    CURLM *multi;
    struct credential credential;
    usec next_lookup;
    struct error tls_error; /* of the last failure to load the certificates */
};

/* Set the first three members. Looks up the credential and checks the certificates, without
 * connecting. Call session_close even if this fails. */
bool session_open(struct session *session, usec deadline, struct error *error);
void session_close(struct session *session);
/* Looks the credential up again if it may have changed. */
bool session_refresh_credential(struct session *session, usec deadline, struct error *error);

/* Returns a handle for `url`, with the options for TLS and the timeout; or null. */
CURL *session_create_handle(struct session *session, const char *url);
/* Waits until a transfer can advance, the poller is signalled or `deadline` passes; then advances
 * all. */
void session_poll(struct session *session, usec deadline);
/* Returns why a transfer has ended with `result`. */
const char *session_describe_error(const struct session *session, CURLcode result);
