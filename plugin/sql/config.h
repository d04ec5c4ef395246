/* An output's settings, checked and ready for use. Constant once loaded, so threads share it. */
#pragma once

#include "settings.h"

enum on_conflict { CONFLICT_FAIL, CONFLICT_IGNORE, CONFLICT_UPDATE };

struct config {
    warren_host host;
    struct settings settings; /* owns the strings below */
    const char *name;         /* the session's application_name */
    bool is_one_shot;

    const char *server, *port, *database;
    const char *truststore; /* null without TLS */
    const char *credential; /* if null, the next two are used */
    const char *login, *password;
    usec connect_timeout, confirm_timeout;

    const char *table, *statement; /* one of them is null */
    /* The templates for $1, $2, ... For a table, each is named after its column. */
    warren_fields parameters;
    bool *is_key; /* for each parameter */
    enum on_conflict on_conflict;
    bool check_count;
};

/* Returns a WARREN_ status. Call config_release even on failure. */
uint32_t config_load(struct config *config, const warren_config *host_config,
                     const warren_host *host);
void config_release(struct config *config);
