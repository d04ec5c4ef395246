/* The connector through the ABI, with default settings and a host that does nothing else.
 * The first argument is the plugin, and workload.h describes the others. */
#include <dlfcn.h>
#include <poll.h>

#include "value.h"
#include "workload.h"

struct host {
    const struct workload *workload;
    const warren_plugin *plugin;
    warren_connector *connector;
    warren_message message;
    size_t sent, succeeded;
};

static uint32_t on_run(void *context, warren_run *run)
{
    struct host *host = context;
    warren_bytes body = run->messages[0]->body;
    require(body.size == host->workload->body_size, "a body of BYTES bytes");
    host->succeeded++;
    if (host->workload->operation == CONSUME)
        return WARREN_DONE;
    host->plugin->finish(
        host->connector, run,
        &(warren_result){.size = sizeof(warren_result), .verdict = WARREN_DONE, .reply = body});
    return WARREN_PENDING;
}

static void on_sent(void *context, const warren_outcome *outcome)
{
    struct host *host = context;
    bool is_rpc = host->workload->operation == REQUEST;
    require(outcome->outcome == (is_rpc ? WARREN_REPLIED : WARREN_CONFIRMED),
            "a confirm or a reply");
    host->succeeded++;
    if (is_rpc)
        print_call_latency();
}

static void fill_window(struct host *host)
{
    bool is_rpc = host->workload->operation == REQUEST;
    size_t send_limit =
        is_rpc ? MIN(host->succeeded + 1, host->workload->count) : host->workload->count;
    while (host->sent < send_limit) {
        if (is_rpc)
            start_call_timer();
        if (host->plugin->send(host->connector, &host->message, nullptr, host->sent) != WARREN_OK)
            return;
        if (++host->sent == host->workload->count)
            host->plugin->stop(host->connector, WARREN_FOREVER);
    }
}

static warren_message make_message(const struct workload *workload)
{
    static warren_field headers[MAX_HEADERS];
    for (size_t i = 0; i < workload->header_count; i++)
        headers[i] = make_field(workload->headers[i],
                                value_from_text(bytes_from_string(workload->headers[i])));
    return (warren_message){.body = {workload->body, workload->body_size},
                            .headers = {headers, workload->header_count}};
}

int main(int argc, char **argv)
{
    const struct workload *workload = workload_parse(argc - 2, argv + 2);
    void *library = dlopen(argv[1], RTLD_NOW);
    warren_plugin_entry_fn *entry = library ? dlsym(library, "warren_plugin_entry") : nullptr;
    require(entry, "a plugin");

    bool is_output = workload->operation == PUBLISH || workload->operation == REQUEST;
    struct host host = {
        .workload = workload, .plugin = entry(WARREN_ABI_MAJOR), .message = make_message(workload)};
    warren_field settings[] = {
        make_field("url", value_from_text(bytes_from_string(workload->url))),
        make_field("queue", value_from_text(bytes_from_string(workload->queue))),
        make_field("request", value_from_text(bytes_from_string("true")))};
    warren_config config = {.size = sizeof config,
                            .role = is_output ? WARREN_OUTPUT : WARREN_INPUT,
                            .settings = {settings, workload->operation == REQUEST ? 3 : 2},
                            .limit = workload->count};
    warren_host callbacks = {
        .size = sizeof callbacks, .context = &host, .run_workflow = on_run, .sent = on_sent};
    require(host.plugin->open(&config, &callbacks, &host.connector) == WARREN_OK, "a connector");

    struct pollfd poll_fd = {.fd = host.plugin->fd(host.connector), .events = POLLIN};
    for (uint32_t state = WARREN_CONNECTING; state != WARREN_STOPPED;) {
        if (is_output && state == WARREN_READY)
            fill_window(&host);
        poll(&poll_fd, 1, -1);
        state = host.plugin->dispatch(host.connector);
        require(state != WARREN_BROKEN, "a clean stop");
    }
    host.plugin->close(host.connector);
    require(host.succeeded == workload->count, "COUNT successful messages");
    return 0;
}
