/* Finds and loads plugins. NAME.so is searched for in $WARREN_PLUGIN_PATH, in the executable's
 * directory, and in the installation directory; the first match is used. */
#pragma once

#include <glib.h>

#include <warren/plugin.h>

#define DEFAULT_PLUGIN "rabbitmq"

/* Returns the sorted names of all plugins on the search path, without loading them. */
GStrv plugins_list_installed(void);
/* Returns the path of the plugin `name`, or null with `error` set. */
char *plugin_find_file(const char *name, GError **error);

/* Loads the plugin in `path`, which is never unloaded. Every member of the returned table is set,
 * except for the optional `get_extension` and the functions of a role that is not in `roles`. */
const warren_plugin *plugin_load_file(const char *path, GError **error);
/* Calls `plugin_find_file`, then `plugin_load_file`. */
const warren_plugin *plugin_load(const char *name, GError **error);
