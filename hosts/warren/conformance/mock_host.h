/* A host that validates and records each callback from a plugin. It is used only in a check's child
 * process. */
#pragma once

#include "check_process.h"
#include "descriptor.h"

/* Calls `member` of the plugin's table, after recording its name as the check's location. */
#define CALL(plugin, member, ...) (check_set_location("in " #member), (plugin)->member(__VA_ARGS__))

enum { TOKEN_COUNT = 3 };

struct mock_host {
    const warren_plugin *plugin;
    struct descriptor descriptor;
    warren_config config;
    warren_host host;
    warren_connector *connector;
    GArray *settings;
    GThread *thread;

    char *setting_error;         /* the first bad_setting, as "name: message" */
    bool rejected_first_setting; /* a bad_setting had the index 0 */
    bool reported_error;         /* an error was logged, or a step failed */
    unsigned step_count, failed_step_count, run_count, confirmed_count;
    unsigned outcome_counts[TOKEN_COUNT]; /* by token */
    uint32_t state;                       /* from the last `state` callback */
};

/* Creates a host for `role` with no settings. */
struct mock_host *mock_host_new(const warren_plugin *plugin, uint32_t role);
/* Adds a setting; borrows `name` and `text`. For a table, `text` is KEY=text. */
void mock_host_add_setting(struct mock_host *mock, const char *name, const char *text);
