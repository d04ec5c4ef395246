/* The plugin's one exported symbol. */
#include <string.h>

#include "admin.h"
#include "catalog.h"
#include "config.h"
#include "connector.h"
#include "dialogs.h"
#include "identity.h"
#include "input.h"
#include "output.h"
#include "role_config.h"

static uint32_t validate_config(const warren_config *given, const warren_host *host)
{
    [[gnu::cleanup(config_release)]] struct config config;
    return role_config_load(&config, given, host, false);
}

static uint32_t open_connector(const warren_config *given, const warren_host *host,
                               warren_connector **connector)
{
    *connector = nullptr;
    return (given->role == WARREN_OUTPUT ? output_open : input_open)(given, host, connector);
}

static const void *get_extension(const char *id)
{
    if (strcmp(id, WARREN_PLUGIN_CATALOG) == 0)
        return &catalog_extension;
    return strcmp(id, WARREN_PLUGIN_IDENTITY) == 0 ? &identity_extension : nullptr;
}

const warren_plugin *warren_plugin_entry(uint32_t major)
{
    static const warren_plugin plugin = {
        .size = sizeof plugin,
        .roles = WARREN_INPUT | WARREN_OUTPUT,
        .name = "rabbitmq",
        .version = PACKAGE_VERSION,
        .describe = dialogs_describe,
        .validate = validate_config,
        .source = write_source_name,
        .test_connection = test_connection,
        .declare = declare_topology,
        .browse = browse_messages,
        .open = open_connector,
        .get_extension = get_extension,
        CONNECTOR_CALLS,
    };
    return major == WARREN_ABI_MAJOR ? &plugin : nullptr;
}
