/* A subcommand's command line: its own options, and a flag for each setting in the descriptors. */
#pragma once

#include "flow_file.h"

struct invocation;

struct option_spec {
    const char *name;
    const char *argument; /* its placeholder in --help; null for a switch */
    const char *help;
};

struct subcommand {
    const char *name, *synopsis, *summary;
    const struct option_spec *options; /* ends with a null name */
    uint32_t roles; /* whose settings it accepts; with both, the input's by default */
    bool takes_command;
    int (*run)(struct invocation *invocation);
};

struct invocation {
    GHashTable *options;                 /* the subcommand's own options, by name */
    struct connector_instance *instance; /* null without `roles`; `run` may take ownership */
    GPtrArray *arguments;
    char **command; /* what follows --, or null */
};

/* Parses, runs and returns the exit status. Hides secrets in `argv` from other processes. */
int subcommand_invoke(const struct subcommand *subcommand, int argc, char **argv);

/* Returns null if the option `name` is absent, and "" for a switch that is present. */
const char *option_get_text(const struct invocation *invocation, const char *name);
/* These leave `value` unchanged if the option `name` is absent. If it is invalid, they log a usage
 * error and return false. */
bool option_get_count(const struct invocation *invocation, const char *name, uint64_t *value);
bool option_get_duration(const struct invocation *invocation, const char *name, usec *value);
/* Logs a usage error and returns false if there are positional arguments. */
bool expect_no_arguments(const struct invocation *invocation);

/* Implements "[settings | FLOW]": reads the flow file `path`, or, if `path` is null, takes
 * ownership of `invocation->instance` without validating it. The caller must release `config` even
 * on failure. */
bool flow_config_from_invocation(struct invocation *invocation, const char *path,
                                 struct flow_config *config);
