/* A flow's configuration: an input, at most one workflow, and outputs. */
#pragma once

#include "connector_instance.h"

#define DEFAULT_CALL_PLUGIN "http"

enum { MAX_OUTPUT_COUNT = 32 };

constexpr usec DEFAULT_DRAIN_TIMEOUT = 30 * SECOND;

struct flow_config {
    char *name;      /* null for `warren listen` */
    char *directory; /* where the command runs; null for the current one */
    struct connector_instance *input;
    char **command; /* may be null */
    bool is_worker;
    bool is_json;                    /* the command reads and prints messages in the JSON form */
    char *command_location;          /* for errors; null on the command line */
    struct connector_instance *call; /* may be null; never set together with `command` */
    struct connector_instance *outputs[MAX_OUTPUT_COUNT];
    size_t output_count;
};

void flow_config_release(struct flow_config *config);

/* Returns the connector that follows `previous`, or the first if that is null, in the order input,
 * call, outputs. Returns null after the last. */
struct connector_instance *flow_config_get_next(const struct flow_config *config,
                                                const struct connector_instance *previous);
#define for_each_connector(instance, config)                                                       \
    for (struct connector_instance *instance = nullptr;                                            \
         ((instance) = flow_config_get_next(config, instance));)

/* Returns the index of the output `name`, or -1. */
int flow_config_find_output(const struct flow_config *config, warren_bytes name);
/* Sets `config->input->workflow_digest`. */
void flow_config_digest_workflow(struct flow_config *config);
/* Returns the absolute path of the program in `config->command`, or null after reporting the cause
 * to `errors`, which may be null (see error_list.h). */
char *flow_config_find_program(const struct flow_config *config, GPtrArray *errors);
/* Makes the connector instances of `config` log their errors instead of collecting them. */
void flow_config_detach_errors(struct flow_config *config);
