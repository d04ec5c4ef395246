/* A plugin's dialogs, read from the XML that schemas/dialog.xsd describes.
 * Plugins read them to check settings, and hosts to offer them. */
#pragma once

#include <warren/plugin.h>

#include "arena.h"
#include "clock.h"
#include "error.h"

enum setting_type {
    SETTING_TEXT,
    SETTING_BOOLEAN,
    SETTING_INTEGER,
    SETTING_DURATION,
    SETTING_CHOICE,
    SETTING_FILE,
    SETTING_CREDENTIAL,
    SETTING_TABLE
};

enum redaction_mode { REDACT_NONE, REDACT_ALL, REDACT_USERINFO };

/* A condition on another field. All conditions of a list must be met. */
struct condition {
    struct condition *next;
    const char *field;
    const char *patterns; /* globs for its value, separated by spaces; null: the user gave it */
    bool negated;
};

/* A node in a list of choices, conditional defaults or names. Only a default has `when`. */
struct listed_value {
    struct listed_value *next;
    const char *value;
    struct condition *when;
};

struct setting_definition {
    struct setting_definition *next;
    size_t index;
    const char *name, *help;
    const char *dialog; /* its label */
    enum setting_type type;
    enum redaction_mode secret;
    uint32_t roles;
    bool repeat, variables, required;
    bool required_only_to_run; /* a connection test or a declare can do without it */
    const char *min, *max;
    usec unit;          /* of a duration that is given without one */
    int64_t max_length; /* in bytes; 0 for any */
    struct listed_value *choices;
    const char *other_choices;     /* a glob for further values of a choice; may be null */
    struct listed_value *defaults; /* the first whose conditions hold applies */
    struct condition *visible_when, *required_when;
};

struct descriptor {
    struct arena arena;
    struct setting_definition *fields; /* of one role, in the order of the dialogs */
    size_t count;
    struct listed_value *properties;
    struct listed_value *all_names; /* of the fields of both roles */
};

typedef const char *describe_fn(uint32_t index);

/* Release the descriptor whether or not this succeeds. Its content may be shared with later loads
 * of the same dialogs, so never change it, nor unload the plugin that `describe` is in. */
bool descriptor_load(struct descriptor *descriptor, describe_fn *describe, uint32_t role,
                     struct error *error);
void descriptor_release(struct descriptor *descriptor);

const struct setting_definition *descriptor_find_setting(const struct descriptor *descriptor,
                                                         const char *name);
bool descriptor_has_setting_in_any_role(const struct descriptor *descriptor, const char *name);
bool descriptor_has_property(const struct descriptor *descriptor, warren_bytes name);
/* The default that applies when no condition holds, or null. */
const char *setting_get_unconditional_default(const struct setting_definition *field);
