/* The checks of `warren plugins check`. Each runs in a child process, and exits with its result. A
 * check for a role runs only if the plugin has that role, and calls no function of the other role,
 * which may be NULL. */
#pragma once

#include "mock_host.h"

struct plugin_under_test {
    const char *path;
    const warren_plugin *plugin;
    uint32_t role;         /* one of the plugin's roles; 0 for a role-independent check */
    char *const *settings; /* null-terminated NAME=VALUE strings from the command line */
    usec timeout;
};

/* Offline checks: they never pass settings with which the plugin could connect. */
void check_table(const struct plugin_under_test *target);
void check_dialogs(const struct plugin_under_test *target);
void check_bad_settings(const struct plugin_under_test *target);
void check_host_sizes(const struct plugin_under_test *target);

/* Live checks: they connect, and are skipped if the plugin rejects `settings`. */
void check_connection_test(const struct plugin_under_test *target);
void check_life_cycle(const struct plugin_under_test *target);
void check_source(const struct plugin_under_test *target);
void check_outcomes(const struct plugin_under_test *target);
