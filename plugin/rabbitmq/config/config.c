#include "config.h"

#include "connector.h"
#include "dialogs.h"
#include "template.h"
#include "value.h"

static const char *const queue_types[] = {"unknown", "classic", "quorum", "stream"};

const char *queue_type_to_string(enum queue_type type)
{
    return queue_types[type];
}

enum queue_type queue_type_from_name(warren_bytes name)
{
    for (size_t type = 0; type < LENGTH(queue_types); type++)
        if (bytes_equal_string(name, queue_types[type]))
            return (enum queue_type)type;
    return QUEUE_UNKNOWN;
}

const char *config_get_fixed_key(const struct config *config)
{
    const char *key = settings_get_text(&config->settings, "routing-key");
    return key && template_is_fixed(bytes_from_string(key)) ? key : nullptr;
}

bool config_begin(struct config *config, const warren_config *host_config, const warren_host *host,
                  bool queue_optional)
{
    warren_config full_config;
    struct settings *settings = &config->settings;
    *config = (struct config){};
    abi_read(&full_config, sizeof full_config, host_config);
    abi_read(&config->host, sizeof config->host, host);
    if (full_config.role != WARREN_INPUT && full_config.role != WARREN_OUTPUT) {
        host_log_error(&config->host, "the role must be WARREN_INPUT or WARREN_OUTPUT");
        return false;
    }
    bool is_partial = queue_optional &&
                      !fields_find(full_config.settings, bytes_from_string("queue")) &&
                      !fields_find(full_config.settings, bytes_from_string("temporary"));
    settings_load(settings, dialogs_describe, &full_config, &config->host, is_partial);
    if (settings->status == WARREN_ERROR)
        return false;

    config->role = full_config.role;
    config->flags = full_config.flags;
    config->limit = full_config.limit;
    config->name = arena_copy_string(&settings->arena, full_config.name ? full_config.name : "");
    if (!config->name) {
        host_log_error(&config->host, "out of memory");
        return false;
    }
    connection_config_read(&config->broker, settings);
    if (config->broker.management_url)
        host_read_extension(&config->host, WARREN_HOST_HTTP, &config->http, sizeof config->http);
    return true;
}

uint32_t config_get_status(const struct config *config)
{
    return config->settings.arena.failed ? host_log_error(&config->host, "out of memory")
                                         : config->settings.status;
}

void config_release(struct config *config)
{
    settings_release(&config->settings);
}
