/* warren run and warren listen: flows from files or a directory, or one from the command line. */
#include "control_requests.h"
#include "control_socket.h"
#include "metrics.h"
#include "signals.h"
#include "subcommands.h"

#define SERVICE_OPTIONS                                                                            \
    {.name = "drain-timeout",                                                                      \
     .argument = "TIME",                                                                           \
     .help =                                                                                       \
         "How long SIGTERM waits for the runs in progress. A second signal stops immediately. "    \
         "Default: 30s."},                                                                         \
        {.name = "metrics",                                                                        \
         .argument = "ADDRESS",                                                                    \
         .help =                                                                                   \
             "Serve Prometheus /metrics and /healthz on HOST:PORT, or on a PORT of 127.0.0.1."},   \
        {.name = "log-format", .argument = "WORD", .help = "One of text, json. Default: text."}

static bool apply_log_format(const struct invocation *invocation)
{
    const char *format = option_get_text(invocation, "log-format");
    bool json = format && g_ascii_strcasecmp(format, "json") == 0;
    log_set_json(json);
    if (!format || json || g_ascii_strcasecmp(format, "text") == 0)
        return true;
    log_usage_error("--log-format: \"%s\" is not one of text, json", format);
    return false;
}

static bool read_service_options(const struct invocation *invocation, struct service *service)
{
    service->drain_timeout = DEFAULT_DRAIN_TIMEOUT;
    return apply_log_format(invocation) &&
           option_get_duration(invocation, "drain-timeout", &service->drain_timeout);
}

static int run_service(const struct invocation *invocation, struct service *service)
{
    struct metrics metrics = {.supervisor = &service->supervisor};
    const char *address = option_get_text(invocation, "metrics");
    int status = address ? metrics_start(&metrics, address) : EXIT_SUCCESS;
    if (status == EXIT_SUCCESS) {
        log_set_nonblocking();
        signals_install_handlers(service->drain_timeout);
        if (service->directory)
            signals_reload_on_hangup();
        status = service_run(service);
    }
    metrics_stop(&metrics);
    return status;
}

static int add_flows(struct service *service, const GPtrArray *arguments)
{
    g_autoptr(GError) error = nullptr;
    if (!service->directory)
        return service_add_files(service, arguments);
    return service_reload(service, nullptr, &error) ? EXIT_SUCCESS
                                                    : log_usage_error("%s", error->message);
}

static int run_flow_files(struct invocation *invocation)
{
    const GPtrArray *arguments = invocation->arguments;
    struct service service = {};
    if (!read_service_options(invocation, &service))
        return EXIT_USAGE;
    if (!arguments->len)
        return log_usage_error("run needs a flow file or a directory");
    if (arguments->len == 1 && g_file_test(arguments->pdata[0], G_FILE_TEST_IS_DIR))
        service.directory = arguments->pdata[0];
    service_init(&service);
    log_set_sink(&service.supervisor.sink);
    int status = add_flows(&service, arguments);

    g_autoptr(GError) error = nullptr;
    struct control_socket control = {.on_request = control_handle_request, .context = &service};
    if (status == EXIT_SUCCESS && !control_socket_listen(&control, &error))
        log_message(WARREN_LOG_WARNING, nullptr, "`warren status` will not see this process: %s",
                    error->message);
    if (status == EXIT_SUCCESS)
        status = run_service(invocation, &service);
    control_socket_close(&control);
    log_set_sink(nullptr);
    service_release(&service);
    return status;
}

/* Returns null after logging the cause. */
static struct connector_instance *create_webhook(const char *url)
{
    struct connector_instance *call =
        connector_instance_new(DEFAULT_CALL_PLUGIN, WARREN_OUTPUT, "--webhook", nullptr);
    if (!call)
        return nullptr;
    connector_instance_add_setting(call, "url", url, "--webhook");
    call->quiet = true;
    if (!connector_instance_validate(call))
        g_clear_pointer(&call, connector_instance_free);
    return call;
}

static int run_listen(struct invocation *invocation)
{
    struct connector_instance *input = invocation->instance;
    input->config.flags = WARREN_REWIND;
    struct service service = {};
    if (!read_service_options(invocation, &service) || !expect_no_arguments(invocation) ||
        !option_get_count(invocation, "count", &input->config.limit) ||
        !connector_instance_validate(input))
        return EXIT_USAGE;
    bool is_worker = option_get_text(invocation, "worker");
    if (invocation->command ? !invocation->command[0] : is_worker)
        return log_usage_error("a command must follow --");
    const char *webhook = option_get_text(invocation, "webhook");
    if (webhook && invocation->command)
        return log_usage_error("give --webhook or a command, not both");
    struct connector_instance *call = webhook ? create_webhook(webhook) : nullptr;
    if (webhook && !call)
        return EXIT_USAGE;
    struct flow_config config = {.call = call,
                                 .input = g_steal_pointer(&invocation->instance),
                                 .command = g_strdupv(invocation->command),
                                 .is_worker = is_worker};
    flow_config_digest_workflow(&config);
    service_init(&service);
    int status =
        supervisor_prepare(&service.supervisor, supervisor_add(&service.supervisor, nullptr),
                           &config, option_get_text(invocation, "json"));
    if (status == EXIT_SUCCESS)
        status = run_service(invocation, &service);
    service_release(&service);
    return status;
}

const struct subcommand run_command = {
    .name = "run",
    .synopsis = "FLOW... | DIRECTORY",
    .summary = "Run flow files: each has an input, and may have a workflow and outputs. For a "
               "directory, a flow that fails is started again, and SIGHUP reloads the files.",
    .options = (const struct option_spec[]){SERVICE_OPTIONS, {}},
    .run = run_flow_files,
};

const struct subcommand listen_command = {
    .name = "listen",
    .synopsis = "[settings] [--count N] [--json] [--webhook URL | [--worker] -- COMMAND...]",
    .summary =
        "Print each message's body on a line, or run a command with it on stdin. Exit 0 from the "
        "command means done, 65 invalid, 75 later, and anything else is a failure.",
    .options =
        (const struct option_spec[]){
            {.name = "count", .argument = "N", .help = "Stop after N messages are done."},
            {.name = "json",
             .help = "Print, or give the command, the whole message as a line of JSON."},
            {.name = "worker",
             .help =
                 "The command is long-lived: it reads JSON Lines, and prints a verdict for each."},
            {.name = "webhook",
             .argument = "URL",
             .help = "POST each message to this URL, and print the response. Its status is the "
                     "verdict."},
            SERVICE_OPTIONS,
            {}},
    .roles = WARREN_INPUT,
    .takes_command = true,
    .run = run_listen,
};
