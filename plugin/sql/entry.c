/* sql.so, an output that writes messages into PostgreSQL or CrateDB: its one exported symbol. */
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

static uint32_t report_unsupported(const warren_host *host, const char *reason)
{
    warren_host full_host;
    abi_read(&full_host, sizeof full_host, host);
    return host_log_error(&full_host, reason);
}

static uint32_t get_source(const warren_config *, const warren_host *host, char *name,
                           uint64_t capacity)
{
    if (capacity)
        *name = '\0';
    return report_unsupported(host, "the sql plugin is an output, and only an input has a source");
}

static uint32_t browse_messages(const warren_config *, const warren_host *host, warren_browse *)
{
    return report_unsupported(host, "the sql plugin is an output, and has no messages to browse");
}

const warren_plugin *warren_plugin_entry(uint32_t major)
{
    static const warren_plugin sql = {
        .size = sizeof sql,
        .roles = WARREN_OUTPUT,
        .name = "sql",
        .version = PACKAGE_VERSION,
        .describe = dialogs_describe,
        .validate = validate_config,
        .source = get_source,
        .test_connection = test_connection,
        .declare = test_connection, /* the settings lack the types to create a table */
        .browse = browse_messages,
        .open = output_open,
        CONNECTOR_CALLS,
    };
    return major == WARREN_ABI_MAJOR ? &sql : nullptr;
}
