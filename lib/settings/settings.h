/* A connector's settings, checked against its descriptors, with their defaults filled in.
 *
 * Each field gets at most one error. A field whose conditions depend on a field with an error
 * is not validated, so each error is reported once.
 */
#pragma once

#include "descriptor.h"
#include "setting_value.h"

struct setting_item {
    struct setting_item *next;
    struct setting_value value;
    int64_t index; /* among the settings that the host gave; -1 for a default */
};

struct setting {
    const struct setting_definition *field;
    struct setting_item *items; /* null if it is hidden, or has neither a value nor a default */
    warren_fields table;
    bool given;
    bool has_error; /* it, or a field that it depends on, has an error */
};

struct settings {
    struct descriptor descriptor;
    struct arena arena;
    struct setting *all; /* by field index */
    const warren_host *host;
    bool partial;    /* what is required only to run may be missing */
    uint32_t status; /* WARREN_OK until there is an error */
};

/* Sets `status`. Release the settings whatever it is; read them unless it is WARREN_ERROR. */
void settings_load(struct settings *settings, describe_fn *describe, const warren_config *config,
                   const warren_host *host, bool partial);
void settings_release(struct settings *settings);

/* For rules that descriptors cannot state. `item` may be null. */
void settings_reject(struct settings *settings, const char *name, const struct setting_item *item,
                     const char *format, ...) PRINTF_LIKE(4, 5);

/* A setting of the other role reads as one with no value. A name that no role has fails an
 * assertion. */
const struct setting *settings_find(const struct settings *settings, const char *name);
bool settings_is_given(const struct settings *settings, const char *name);
const char *settings_get_text(const struct settings *settings, const char *name); /* or null */
int64_t settings_get_number(const struct settings *settings, const char *name);   /* or 0 */
bool settings_equal(const struct settings *settings, const char *name, const char *text);
