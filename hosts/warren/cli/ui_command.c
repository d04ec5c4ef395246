/* warren ui: the web console for a directory of flow files. */
#include <inttypes.h>
#include <stdio.h>

#include "flow_json.h"
#include "server.h"
#include "signals.h"
#include "subcommands.h"

/* Runs until a signal has arrived, the flows have drained and every API request is answered. */
static void run_main_loop(struct server *server)
{
    struct console *console = server->console;
    int handled_signal_count = 0;
    while (supervisor_reap(&console->supervisor) || server->worker_count || !handled_signal_count) {
        g_main_context_iteration(nullptr, true);
        if (handled_signal_count == signals_get_count())
            continue;
        handled_signal_count = signals_get_count();
        log_message(WARREN_LOG_INFO, nullptr,
                    handled_signal_count == 1 ? "draining" : "stopping at once");
        g_atomic_int_set(&console->is_shutting_down, true);
        supervisor_stop_all(&console->supervisor,
                            handled_signal_count == 1 ? DEFAULT_DRAIN_TIMEOUT : 0);
    }
}

static int print_console_url(const struct server *server)
{
    g_autofree char *url = server_get_url(server);
    log_message(
        WARREN_LOG_INFO, nullptr,
        "the console is at this link. Whoever has it can run commands as you. Ctrl-C drains the "
        "flows that it runs, and ends it");
    puts(url);
    return finish_output(EXIT_SUCCESS);
}

static int run_ui(struct invocation *invocation)
{
    GPtrArray *arguments = invocation->arguments;
    struct console console = {.directory = arguments->len ? arguments->pdata[0] : "."};
    struct server server;
    uint64_t port = 0;
    if (arguments->len > 1)
        return log_usage_error("give one directory");
    if (!g_file_test(console.directory, G_FILE_TEST_IS_DIR))
        return log_usage_error("%s is not a directory", console.directory);
    if (!option_get_count(invocation, "port", &port))
        return EXIT_USAGE;
    if (port > UINT16_MAX)
        return log_usage_error("--port: %" PRIu64 " exceeds the maximum of 65535", port);
    log_set_nonblocking();
    if (!server_start(&server, &console, (uint16_t)port))
        return EXIT_FAILURE;

    supervisor_init(&console.supervisor);
    signals_install_handlers(DEFAULT_DRAIN_TIMEOUT);
    log_set_sink(&console.supervisor.sink);
    int status = print_console_url(&server);
    if (status == EXIT_SUCCESS)
        run_main_loop(&server);
    log_set_sink(nullptr);
    server_stop(&server);
    supervisor_release(&console.supervisor);
    flow_json_clear_cache();
    return status;
}

const struct subcommand ui_command = {
    .name = "ui",
    .synopsis = "[DIR] [--port N]",
    .summary = "Serve the web console for a directory of flow files, on this machine only, and "
               "print its link.",
    .options = (const struct option_spec[]){{.name = "port",
                                             .argument = "N",
                                             .help = "The port on 127.0.0.1. Default: a free one."},
                                            {}},
    .run = run_ui,
};
