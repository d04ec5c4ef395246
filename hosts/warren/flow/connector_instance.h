/* The input, the call or an output of a flow: a plugin, its settings with their locations, and,
 * once it is open, its connector on the main loop. It is the context of every callback that the
 * plugin makes. */
#pragma once

#include "descriptor.h"
#include "error_list.h"
#include "flow_identity.h"
#include "log.h"

struct connector_instance {
    const warren_plugin *plugin;
    struct descriptor descriptor;
    warren_config config;
    warren_host host; /* the owner adds the callbacks that it needs */
    void *owner;
    void *store;            /* the store adapter of an input that has one */
    GHashTable *extensions; /* by id, the WARREN_HOST_* tables that `host.get_extension` returns */

    /* Borrowed. If set, it gets the errors of the settings and of the plugin, and nothing is
     * logged. */
    GPtrArray *errors;
    char *part;    /* its key in the console's JSON: input, call, output, output2, ... */
    char *name;    /* of an output; null if it has none, and is the only one */
    char *label;   /* for messages, such as "input" or "output archive"; null on the command line */
    char *subject; /* of its log lines; null for the command */
    char *location;  /* of its element in a flow file; null on the command line */
    char *directory; /* base of relative paths; null for the current directory */
    bool quiet;      /* does not log a successful first connect */

    /* With `config.name`, these identify an input's flow in the store. */
    char *flow_path;       /* absolute; null on the command line */
    char *workflow_digest; /* of the flow's workflow and outputs; null if unknown */
    char *store_error;     /* set while the store is unusable; reported as the health's cause */

    char *outage_cause; /* why the last send has not reached the server; null if it has */

    struct arena arena;
    GArray *settings;     /* of warren_field */
    GPtrArray *locations; /* of each setting */

    warren_plugin_calls calls; /* zeroed if the plugin lacks that extension */
    warren_connector *connector;
    uint32_t state;
    void (*on_dispatched)(struct connector_instance *instance); /* may close the instance */
};

/* Loads `plugin` and its descriptor for `role`. Returns null after reporting the cause to `errors`,
 * which may be null (see error_list.h) and becomes `instance->errors`. */
struct connector_instance *connector_instance_new(const char *plugin, uint32_t role,
                                                  const char *location, GPtrArray *errors);
void connector_instance_free(struct connector_instance *instance);

/* Offers the plugin a host extension. `id` and `table` must outlive `instance`. */
void connector_instance_add_extension(struct connector_instance *instance, const char *id,
                                      const void *table);

/* Parses `text` and adds it as the setting `name`. `location` is FILE:LINE, or null for a flag. */
void connector_instance_add_setting(struct connector_instance *instance, const char *name,
                                    const char *text, const char *location);
/* Adds a parsed `setting` without copying its data, which must outlive `instance`. */
void connector_instance_add_parsed_setting(struct connector_instance *instance,
                                           warren_field setting, const char *location);
/* Adds the settings of the first dialog, which configures the connection, from `source`. That must
 * have the same plugin, and outlive `instance`. */
void connector_instance_copy_connection(struct connector_instance *instance,
                                        const struct connector_instance *source);
/* Calls the plugin's WARREN_PLUGIN_CATALOG, and returns its status. */
uint32_t connector_instance_list(struct connector_instance *instance, const char *setting,
                                 warren_catalog_fn *visit);
/* Reports each invalid setting, and returns false if there is any. */
bool connector_instance_validate(struct connector_instance *instance);
/* Maps the `status` that a plugin function returned to an exit status. */
int exit_status_from_result(uint32_t status);
/* Returns a view of an input for lib/host, which is valid as long as `instance`. */
struct flow_input connector_instance_as_input(const struct connector_instance *instance);

/* Opens the connector; `on_dispatched` runs after each dispatch. Returns an exit status. */
int connector_instance_open(struct connector_instance *instance,
                            void (*on_dispatched)(struct connector_instance *));
/* Calls the plugin's `send`. Unless it is null, `origin` is a message of `run`. */
uint32_t connector_instance_send(struct connector_instance *instance, const warren_message *message,
                                 const warren_message *origin, const warren_run *run,
                                 const void *token);
void connector_instance_stop(struct connector_instance *instance, usec timeout);
void connector_instance_close(struct connector_instance *instance);

/* Sets only `health->state` if `instance` is not open. */
void connector_instance_get_health(const struct connector_instance *instance,
                                   warren_health *health);
const char *state_to_string(uint32_t state);

static inline bool connector_instance_has_ended(const struct connector_instance *instance)
{
    return instance->state == WARREN_STOPPED || instance->state == WARREN_BROKEN;
}

static inline void *get_instance_owner(void *context)
{
    return ((struct connector_instance *)context)->owner;
}
