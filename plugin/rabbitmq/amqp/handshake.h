/* Opens a connection to one node: resolve, connect, TLS, login, virtual host. */
#pragma once

#include "config.h"
#include "connection.h"
#include "steps.h"

struct connect_params {
    const struct config *config;
    const struct node *node;
    const char *purpose;    /* follows the flow's name in the connection_name property */
    unsigned first_address; /* the index of the first address to try, modulo their count */
    usec deadline;
    struct event_queue *event_queue;
    struct step_reporter *reporter;
};

bool connection_open(struct connection *connection, const struct connect_params *params,
                     struct error *error);
