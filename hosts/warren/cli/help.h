/* Generates --help from a subcommand's table and the plugin's descriptors. */
#pragma once

#include "options.h"

/* `settings` may be null. */
void help_print(const struct subcommand *subcommand, const struct descriptor *settings);

/* Returns the allocated flag names of `field`, without the leading two dashes. */
char *help_format_flag(const struct setting_definition *field);
/* Returns the placeholder for the value of `field`; null for a boolean. */
const char *help_get_placeholder(const struct setting_definition *field);
/* Returns the allocated help text of `field`, followed by its choices, limits, defaults and
 * conditions. */
char *help_format_setting(const struct setting_definition *field);
