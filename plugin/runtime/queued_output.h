/* The connector of an output whose messages pass through a send queue to an I/O thread. */
#pragma once

#include "connector.h"
#include "send_counters.h"
#include "send_queue.h"
#include "settings.h"

/* The first member of a plugin's own connector. */
struct queued_output {
    warren_connector connector;
    struct send_queue *queue;
    struct send_counters counters;
    bool is_closing;
    /* Passes the outcome of a settled item to queued_output_report(), and frees the item. */
    void (*report_item)(struct queued_output *output, struct list *item);
};

/* Returns WARREN_OK if `send` may submit an item now, and otherwise its status. */
uint32_t queued_output_check_capacity(struct queued_output *output);
void queued_output_report(struct queued_output *output, const warren_outcome *outcome);
/* Reports every settled item. `context` is the queued_output. */
void queued_output_report_settled(void *context);

/* For struct connector_type. */
uint32_t queued_output_dispatch(warren_connector *connector);
void queued_output_stop(warren_connector *connector, usec deadline);
void queued_output_get_health(warren_connector *connector, warren_health *health);

/* For the plugin `name`, which has no input: copies `given` and `given_host` to `config` and
 * `host`, loads the settings, and returns their status. `settings` must be zeroed, and released in
 * any case. */
uint32_t output_settings_load(struct settings *settings, const char *name, describe_fn *describe,
                              const warren_config *given, const warren_host *given_host,
                              warren_config *config, warren_host *host);
