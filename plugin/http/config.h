/* An HTTP output's settings, checked and ready for use. Constant once loaded, so threads share it.
 */
#pragma once

#include "certificates.h"

struct config {
    warren_host host;
    struct settings settings; /* owns the strings below */
    bool is_one_shot;

    const char *url;    /* a template */
    const char *server; /* its scheme, host and port; the rest may be secret, and is never logged */
    const char *method; /* in capitals */
    warren_fields headers;
    const char *credential; /* may be null */
    struct certificate_config certificates;
    bool is_tls;
    usec timeout;
};

/* Returns a WARREN_ status. Call config_release even on failure. */
uint32_t config_load(struct config *config, const warren_config *host_config,
                     const warren_host *host);
void config_release(struct config *config);
