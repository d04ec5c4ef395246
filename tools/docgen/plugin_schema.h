/* The setting definitions of one plugin, for both of its roles. */
#pragma once

#include "descriptor.h"

struct plugin_schema {
    const char *name;
    uint32_t roles;
    struct descriptor input, output; /* empty for a role that the plugin lacks */
};

/* Loads the plugin file `path` into `schema`, which must be zeroed. Returns an exit status, after
 * logging any error. Release `schema` in either case. */
int plugin_schema_load(struct plugin_schema *schema, const char *path);
void plugin_schema_release(struct plugin_schema *schema);

typedef void setting_visitor_fn(const struct setting_definition *field, bool is_first_in_dialog);
/* Calls `visit` for each setting, grouped by dialog; once for a setting that both roles share. */
void plugin_schema_visit_settings(const struct plugin_schema *schema, setting_visitor_fn *visit);

/* Returns "Input only. ", "Output only. " or "". */
const char *get_role_prefix(const struct setting_definition *field);
