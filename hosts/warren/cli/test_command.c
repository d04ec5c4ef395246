/* warren test and warren declare: print the steps that a plugin reports, one on each line. */
#include <stdio.h>

#include "abi_names.h"
#include "subcommands.h"

typedef uint32_t connection_check_fn(const warren_config *config, const warren_host *host);

static void print_step(void *, const warren_step *step)
{
    g_autofree char *detail = escape_control_characters(step->detail);
    g_autofree char *label = g_strdup_printf("%-8s %s", step_get_result_name(step), step->name);
    printf("%-22s %s\n", label, detail);
    if (step->setting)
        printf("%-8s %-13s setting to change: %s\n", "", "", step->setting);
    fflush(stdout);
}

static int check_connectors(struct invocation *invocation, bool declares)
{
    [[gnu::cleanup(flow_config_release)]] struct flow_config config = {};
    GPtrArray *arguments = invocation->arguments;
    if (arguments->len > 1)
        return log_usage_error("give one flow file");
    if (!flow_config_from_invocation(invocation, arguments->len ? arguments->pdata[0] : nullptr,
                                     &config))
        return EXIT_USAGE;

    int status = EXIT_SUCCESS;
    for_each_connector (instance, &config) {
        if (config.input && (config.call || config.output_count))
            printf("%s%s\n", instance == config.input ? "" : "\n", instance->label);
        connection_check_fn *check =
            declares ? instance->plugin->declare : instance->plugin->test_connection;
        instance->host.step = print_step;
        int check_status = exit_status_from_result(check(&instance->config, &instance->host));
        status = MAX(status, check_status);
    }
    return finish_output(status);
}

static int run_test(struct invocation *invocation)
{
    return check_connectors(invocation, false);
}

static int run_declare(struct invocation *invocation)
{
    return check_connectors(invocation, true);
}

static const struct option_spec options[] = {
    {.name = "output", .help = "The settings are an output's, as for send, and not an input's."},
    {},
};

const struct subcommand test_command = {
    .name = "test",
    .synopsis = "[settings | FLOW]",
    .summary = "Test a connection step by step, without changing anything on the broker.",
    .options = options,
    .roles = WARREN_INPUT | WARREN_OUTPUT,
    .run = run_test,
};

const struct subcommand declare_command = {
    .name = "declare",
    .synopsis = "[settings | FLOW]",
    .summary = "Create the exchange, the queue, its bindings and its parking queue, where they are "
               "missing.",
    .options = options,
    .roles = WARREN_INPUT | WARREN_OUTPUT,
    .run = run_declare,
};
