#include "input_config.h"

#include "queue_names.h"
#include "stream.h"
#include "topology_config.h"

static void set_queue_names(struct config *config, struct settings *settings)
{
    struct arena *arena = &settings->arena;
    config->reader = config->restore_queue = config->queue.name;
    if (config->queue.type == QUEUE_STREAM) {
        const char *reader = settings_get_text(settings, "reader");
        reader = reader ? reader : config->name;
        config->reader =
            arena_format(arena, "%s%s%s", config->queue.name, *reader ? "." : "", reader);
        config->restore_queue = queue_name_derive(arena, config->reader, RESTORE_SUFFIX);
    }
    if (!config->queue.temporary)
        config->parking_queue = queue_name_derive(arena, config->reader, PARKING_SUFFIX);
}

static void read_input(struct config *config, struct settings *settings)
{
    execution_config_read(&config->execution, settings, config->limit);
    config->ack = !settings_equal(settings, "ack", "false");
    config->exclusive = settings_get_number(settings, "exclusive");
    config->has_consumer_priority = settings_is_given(settings, "consumer-priority");
    config->consumer_priority = (int32_t)settings_get_number(settings, "consumer-priority");
    config->prefetch = (uint16_t)settings_get_number(settings, "prefetch");
    config->on_failure = settings_equal(settings, "on-failure", "keep")     ? FAILURE_KEEP
                         : settings_equal(settings, "on-failure", "reject") ? FAILURE_REJECT
                                                                            : FAILURE_PARK;
    if (config->queue.name)
        set_queue_names(config, settings);
    if (config->queue.temporary && settings_equal(settings, "on-failure", "park"))
        settings_reject(settings, "on-failure", nullptr, "a temporary queue has no parking queue");

    struct error error;
    struct stream_start start;
    const char *offset = settings_get_text(settings, "offset");
    if (offset && !stream_start_parse(offset, &start, &error))
        settings_reject(settings, "offset", nullptr, "%s", error.text);
}

uint32_t input_config_load(struct config *config, const warren_config *given,
                           const warren_host *host, bool queue_optional)
{
    if (!config_begin(config, given, host, queue_optional))
        return WARREN_ERROR;
    topology_config_read(config);
    read_input(config, &config->settings);
    return config_get_status(config);
}
