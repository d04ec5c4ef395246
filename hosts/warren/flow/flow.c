#include "flow.h"

#include "abi_names.h"
#include "memory.h"

/* ---- The plugin's callbacks ---- */

static struct flow *get_flow(void *context)
{
    return get_instance_owner(context);
}

static void on_workflow_ended(void *context, warren_run *run, const warren_result *result)
{
    struct flow *flow = context;
    struct connector_instance *input = flow->config.input;
    if (flow->config.output_count && (result->each || result->verdict == WARREN_DONE))
        result_publisher_submit(&flow->publisher, run,
                                publish_batch_from_result(&flow->config, run, result));
    else
        input->plugin->finish(input->connector, run, result);
}

static uint32_t on_run(void *context, warren_run *run)
{
    struct flow *flow = get_flow(context);
    const struct flow_config *config = &flow->config;
    if (run->memo.data && config->output_count)
        result_publisher_submit(&flow->publisher, run, publish_batch_from_memo(config, run));
    else if (config->is_worker)
        worker_start(&flow->worker, run);
    else if (config->command)
        command_start(&flow->command, run);
    else if (config->call)
        caller_start(&flow->caller, run);
    else if (config->output_count)
        result_publisher_submit(&flow->publisher, run, publish_batch_from_run(config, run));
    else
        return printer_add(&flow->printer, run);
    return WARREN_PENDING;
}

/* With an output, the result is already published. Without one, prints it as for a message that has
 * no reply-to. */
static uint32_t on_undelivered_reply(void *context, warren_run *run)
{
    struct flow *flow = get_flow(context);
    if (flow->config.output_count)
        return WARREN_DONE;
    bool is_stdout = flow->config.command && !flow->config.is_worker && !flow->config.is_json;
    bool appended = printer_append(&flow->printer, run->memo, !is_stdout);
    printer_defer_result(&flow->printer, run, appended ? &DONE_RESULT : &OUT_OF_MEMORY_RESULT);
    return WARREN_PENDING;
}

/* A run that waits for the call or an output needs no action: these have their own timeouts. */
static void on_expire(void *context, warren_run *run)
{
    command_expire(&get_flow(context)->command, run);
    worker_expire(&get_flow(context)->worker, run);
}

static void on_sent(void *context, const warren_outcome *outcome)
{
    struct flow *flow = get_flow(context);
    if (!flow->config.input->connector)
        return;
    struct connector_instance *instance = context;
    g_clear_pointer(&instance->outage_cause, g_free);
    if (outcome_is_outage(outcome->outcome))
        instance->outage_cause = g_strdup(outcome->reason);
    if (instance == flow->config.call)
        caller_apply_outcome(&flow->caller, outcome);
    else
        result_publisher_apply_outcome(&flow->publisher, outcome);
}

/* ---- Life cycle ---- */

static void record_failure(struct flow *flow, int status)
{
    flow->status = MAX(flow->status, status);
}

static void close_flow(struct flow *flow)
{
    command_release(&flow->command);
    worker_release(&flow->worker);
    printer_cancel(&flow->printer);
    for_each_connector (instance, &flow->config)
        connector_instance_close(instance);
    if (!store_adapter_stop(&flow->adapter))
        record_failure(flow, EXIT_FAILURE);
    flow->ended = true;
}

static void after_input_dispatch(struct connector_instance *input)
{
    struct flow *flow = input->owner;
    printer_flush(&flow->printer);
    worker_flush(&flow->worker);
    store_adapter_continue(&flow->adapter);
    if (input->state == WARREN_BROKEN || flow->printer.broken)
        record_failure(flow, EXIT_FAILURE);
    if (connector_instance_has_ended(input))
        close_flow(flow);
}

static void open_input(struct flow *flow)
{
    record_failure(flow, connector_instance_open(flow->config.input, after_input_dispatch));
    if (flow->status)
        close_flow(flow);
    else
        store_adapter_start(&flow->adapter);
}

static bool are_outputs_ready(const struct flow *flow)
{
    for_each_connector (instance, &flow->config)
        if (instance != flow->config.input && is_output_unavailable(instance))
            return false;
    return true;
}

/* For the call too. */
static void after_output_dispatch(struct connector_instance *output)
{
    struct flow *flow = output->owner;
    if (output->state == WARREN_BROKEN && !flow->stopping) {
        record_failure(flow, EXIT_FAILURE);
        flow_stop(flow, NEVER);
    } else if (flow->stopping && is_output_unavailable(output)) {
        connector_instance_stop(output, 0);
    }
    if (!flow->config.input->connector) {
        if (!flow->ended && are_outputs_ready(flow))
            open_input(flow);
    } else if (output == flow->config.call) {
        caller_continue(&flow->caller);
    } else {
        result_publisher_retry_blocked(&flow->publisher);
    }
}

int flow_prepare(struct flow *flow, struct flow_config *config, bool json)
{
    *flow = (struct flow){.config = *config};
    *config = (struct flow_config){};
    struct connector_instance *input = flow->config.input;
    bool has_printer = printer_init(&flow->printer, input, json);
    flow->publisher = (struct result_publisher){.config = &flow->config};
    store_adapter_init(&flow->adapter, input);

    for_each_connector (instance, &flow->config) {
        instance->owner = flow;
        instance->host.sent = on_sent;
    }
    input->host.run_workflow = on_run;
    input->host.expire_run = on_expire;
    static const warren_host_replies replies = {.size = sizeof replies,
                                                .take_undelivered_reply = on_undelivered_reply};
    connector_instance_add_extension(input, WARREN_HOST_REPLIES, &replies);

    flow->command = (struct command){.program = &flow->program,
                                     .config = &flow->config,
                                     .json = json || flow->config.is_json,
                                     .on_run_ended = on_workflow_ended,
                                     .context = flow,
                                     .printer = &flow->printer};
    worker_init(&flow->worker, &flow->program, &flow->config);
    flow->worker.on_run_ended = on_workflow_ended;
    flow->worker.context = flow;
    flow->worker.printer = &flow->printer;
    flow->caller = (struct caller){.config = &flow->config,
                                   .on_run_ended = on_workflow_ended,
                                   .context = flow,
                                   .printer = &flow->printer};
    if (flow->config.command && !program_init(&flow->program, &flow->config))
        return EXIT_USAGE;
    return has_printer ? EXIT_SUCCESS : EXIT_FAILURE;
}

/* Opens the input last, so that no message is consumed before its result can be published. */
void flow_start(struct flow *flow)
{
    for_each_connector (instance, &flow->config)
        if (instance != flow->config.input)
            record_failure(flow, connector_instance_open(instance, after_output_dispatch));
    if (flow->status)
        close_flow(flow);
    else if (are_outputs_ready(flow))
        open_input(flow);
}

void flow_stop(struct flow *flow, usec timeout)
{
    if (flow->ended)
        return;
    flow->stopping = flow->printer.stopping = true;
    if (!flow->config.input->connector) {
        close_flow(flow);
        return;
    }
    connector_instance_stop(flow->config.input, timeout);
    /* Runs that wait for an unavailable output would delay the drain, and are safe to abort. */
    for_each_connector (instance, &flow->config)
        if (instance != flow->config.input && is_output_unavailable(instance))
            connector_instance_stop(instance, 0);
}

/* A connector that connects for each message, such as HTTP's, stays ready in an outage. */
static const char *find_pause_cause(const struct flow *flow)
{
    for_each_connector (instance, &flow->config)
        if (instance->outage_cause && instance->state == WARREN_READY)
            return instance->outage_cause;
    return flow->program.fault;
}

void flow_get_health(const struct flow *flow, const struct connector_instance *instance,
                     warren_health *health)
{
    connector_instance_get_health(instance, health);
    if (instance != flow->config.input || flow->ended)
        return;
    const char *cause = flow->printer.broken             ? "cannot write to stdout"
                        : flow->printer.stalled          ? STDOUT_STALL_CAUSE
                        : health->state == WARREN_PAUSED ? find_pause_cause(flow)
                                                         : nullptr;
    if (cause && (health->state == WARREN_READY || health->state == WARREN_PAUSED)) {
        health->state = WARREN_PAUSED;
        g_strlcpy(health->cause, cause, sizeof health->cause);
    }
}

int64_t flow_count_failed(struct flow *flow)
{
    warren_health health;
    connector_instance_get_health(flow->config.input, &health);
    if (!flow->config.input->connector || health.state == WARREN_CONNECTING)
        return -1;
    struct store_adapter *adapter = &flow->adapter;
    int64_t stored_count =
        adapter->flow ? store_count_failed(&adapter->database, adapter->flow) : 0;
    if (adapter->flow && !database_check(&adapter->database, nullptr))
        return -1;
    return (int64_t)health.parked_depth + stored_count;
}

void flow_release(struct flow *flow)
{
    if (!flow->ended)
        close_flow(flow);
    program_release(&flow->program);
    store_adapter_release(&flow->adapter);
    caller_release(&flow->caller);
    result_publisher_release(&flow->publisher);
    printer_release(&flow->printer);
    flow_config_release(&flow->config);
}
