/* Finds or creates a named exchange. An existing exchange is never changed. */
#pragma once

#include "config.h"
#include "connection.h"

struct exchange_info {
    bool existed, created;
    bool is_hidden; /* the broker refuses a passive declare, so `existed` is only an assumption */
    bool verified;  /* it matches all settings */
    char type[SHORT_STRING_MAX + 1]; /* empty if it is unknown */
};

/* Without `create`, a missing exchange is an error only if it could not be created. The type of an
 * existing one is discovered if the settings lack it and `needs_type` is set. */
bool exchange_find(struct connection *connection, const struct config *config, bool create,
                   bool needs_type, usec deadline, struct exchange_info *info, struct error *error);

/* The error for a missing `kind` of object, "exchange" or "queue", while create-missing is off. It
 * is transient, so a connector waits. Returns false. */
bool fail_missing_object(const char *kind, const char *name, struct error *error);
