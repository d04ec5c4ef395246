#include "output_config.h"

#include <sys/random.h>

#include "publish_builder.h"
#include "topology_config.h"

static void read_output(struct config *config, struct settings *settings)
{
    config->reply_timeout = settings_get_number(settings, "reply-timeout");
    if (config->reply_timeout &&
        getrandom(&config->correlation_nonce, sizeof config->correlation_nonce, 0) < 0)
        config->correlation_nonce = (uint64_t)clock_now();
    if (config->queue.name && settings_equal(settings, "exchange-type", "default") &&
        settings_is_given(settings, "routing-key") &&
        !settings_equal(settings, "routing-key", config->queue.name))
        settings_reject(settings, "routing-key", nullptr,
                        "the default exchange routes by the queue's name: give queue or "
                        "routing-key, or name an exchange");
    publish_builder_check_settings(settings);
}

uint32_t output_config_load(struct config *config, const warren_config *host_config,
                            const warren_host *host, bool queue_optional)
{
    if (!config_begin(config, host_config, host, queue_optional))
        return WARREN_ERROR;
    topology_config_read(config);
    read_output(config, &config->settings);
    return config_get_status(config);
}
