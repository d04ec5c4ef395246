/* The Credentials Manager's file: named logins, encrypted as a whole with AES-256-GCM.
 * docs/formats.md has the format. */
#pragma once

#include <jansson.h>

#include "host_error.h"
#include "value.h"

enum credential_store_part {
    PART_NAME,
    PART_DESCRIPTION,
    PART_LOGIN,
    PART_SECRET,
    PART_FILE,
    /* Since format 2. With a token URL, the entry is an OAuth 2 grant: the login is the client id,
     * and the file holds the authorities to trust. */
    PART_TOKEN_URL,
    PART_SCOPE,
    PART_COUNT
};

struct credential_store_entry {
    warren_bytes parts[PART_COUNT];
};

struct credential_store {
    struct arena arena; /* holds all secrets; wiped on release */
    GArray *entries;
    unsigned char *key; /* null until the file exists */
};

/* A missing file yields an empty store. The caller must release `store` even on failure. */
bool credential_store_load(struct credential_store *store, GError **error);
void credential_store_release(struct credential_store *store);

struct credential_store_entry *credential_store_find(const struct credential_store *store,
                                                     const char *name);
/* Omits the secret and the file content. */
json_t *credential_store_entry_to_json(const struct credential_store_entry *entry);

/* Atomically adds or updates the credential `name`, or removes it if `update` is null. A part of
 * `update` with null `data` keeps its value. Sets `existed` to whether `name` was present. */
bool credential_store_change(const char *name, const struct credential_store_entry *update,
                             bool *existed, GError **error);
