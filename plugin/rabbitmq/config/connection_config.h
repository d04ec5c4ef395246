/* The settings of the Connection dialog: the broker's nodes, TLS and the login. */
#pragma once

#include "certificates.h"

struct node {
    const char *host;
    uint16_t port;
    const char *label;       /* host:port */
    const char *server_name; /* that its certificate must have */
};

enum auth { AUTH_PASSWORD, AUTH_CREDENTIAL, AUTH_CERTIFICATE };

struct connection_config {
    struct node *nodes;
    size_t node_count;
    const char *vhost;
    bool tls;
    struct certificate_config certificates;
    enum auth auth;
    const char *login, *password, *credential;
    usec heartbeat, connect_timeout, confirm_timeout;
    bool reconnect;
    uint32_t frame_max, channel_max; /* upper limits; 0 for the broker's */
    int verify_depth;                /* the most intermediate certificates; -1 for any */
    const char *management_url;      /* without a trailing slash; may be null */
};

/* Errors go to settings_reject. The strings belong to the settings. */
void connection_config_read(struct connection_config *broker, struct settings *settings);
