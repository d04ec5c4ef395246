/* The exchange, the queue and the bindings that a connector's settings name. */
#pragma once

#include "exchange.h"
#include "queue.h"
#include "steps.h"

struct topology_context {
    struct connection *connection;
    const struct config *config;
    bool create; /* false in a connection test, which changes nothing */
    usec deadline;
    struct step_reporter *reporter;
};

/* Finds or creates the exchange and the queue, and binds them. */
bool topology_set_up(const struct topology_context *topology, struct queue_info *info,
                     struct error *error);

/* ---- Its steps, which topology_check() shares ---- */

/* For the default exchange, `info` is that of an existing exchange without a type. */
bool topology_find_exchange(const struct topology_context *topology, struct exchange_info *info,
                            struct error *error);
/* Also fails if the queue does not suit the other settings. */
bool topology_find_queue(const struct topology_context *topology, struct queue_info *info,
                         struct error *error);
/* Without `topology->create`, only checks the permissions. */
bool topology_bind_queue(const struct topology_context *topology,
                         const struct exchange_info *exchange, const struct queue_info *queue,
                         struct error *error);
void topology_report_exchange(const struct topology_context *topology,
                              const struct exchange_info *info);
/* `caveat` is null, or says why the step is unverified. */
void topology_report_queue(const struct topology_context *topology, const struct queue_info *info,
                           const char *caveat);

/* Returns the name to consume and bind. For a sharded pseudo-queue, `info` names only one shard. */
static inline const char *topology_get_queue_name(const struct config *config,
                                                  const struct queue_info *info)
{
    return *config->queue.name ? config->queue.name : info->name;
}
