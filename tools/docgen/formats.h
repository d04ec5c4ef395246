/* The reference documents that the build generates from the subcommand table and the plugins'
 * descriptors, so that no document keeps a list of its own. Each function writes to stdout. */
#pragma once

#include "plugin_schema.h"

/* `schema` is that of the plugin whose settings are the command's flags. */
void print_man_page(const struct plugin_schema *schema);
void print_bash_completion(const struct plugin_schema *schema);
void print_settings_page(const struct plugin_schema *schemas, size_t count);
