/* http.so, an output and a workflow that sends each message as an HTTP request: its one exported
 * symbol. */
#include <string.h>

#include "config.h"
#include "connection_test.h"
#include "connector.h"
#include "dialogs.h"
#include "output.h"

static uint32_t validate_config(const warren_config *host_config, const warren_host *host)
{
    [[gnu::cleanup(config_release)]] struct config config;
    return config_load(&config, host_config, host);
}

static const void *get_extension(const char *id)
{
    return strcmp(id, WARREN_PLUGIN_CALLS) == 0 ? &calls_extension : nullptr;
}

const warren_plugin *warren_plugin_entry(uint32_t major)
{
    static const warren_plugin http = {
        .size = sizeof http,
        .roles = WARREN_OUTPUT,
        .name = "http",
        .version = PACKAGE_VERSION,
        .describe = dialogs_describe,
        .validate = validate_config,
        .test_connection = test_connection,
        .declare = test_connection, /* there is nothing to create */
        .open = output_open,
        .get_extension = get_extension,
        CONNECTOR_CALLS,
    };
    return major == WARREN_ABI_MAJOR ? &http : nullptr;
}
