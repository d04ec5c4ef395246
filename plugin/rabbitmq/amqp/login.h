/* The login and the secret that the connection settings stand for. */
#pragma once

#include "connection_config.h"
#include "event_queue.h"

/* For any `auth` but a certificate. Both members of `credential` are NUL-terminated, and the login
 * is empty only for a token. */
bool login_load(const struct connection_config *broker, struct event_queue *event_queue,
                struct poller *poller, usec deadline, struct credential *credential,
                struct error *error);
