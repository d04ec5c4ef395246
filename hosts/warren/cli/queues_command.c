/* warren queues: the queues of a virtual host, with their counts. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "message_json.h"
#include "subcommands.h"

enum { NAME_WIDTH = 40, TYPE_WIDTH = 7, COUNT_WIDTH = 10 };

static json_t *count_to_json(int64_t count)
{
    return count < 0 ? json_null() : json_integer(count);
}

static void print_json(void *, const warren_catalog_entry *queue)
{
    g_autoptr(GString) line = g_string_new(nullptr);
    json_auto_t *json =
        json_pack("{ss ss so so so}", "name", queue->name, "type", queue->type, "messages",
                  count_to_json(queue->depth), "consumers", count_to_json(queue->consumers),
                  "failed", count_to_json(queue->parked));
    append_json(line, json, isatty(STDOUT_FILENO));
    puts(line->str);
}

static void print_row(void *context, const warren_catalog_entry *queue)
{
    bool *has_heading = get_instance_owner(context);
    if (!*has_heading)
        printf("%-*s  %-*s  %*s%*s%*s\n", NAME_WIDTH, "NAME", TYPE_WIDTH, "TYPE", COUNT_WIDTH,
               "MESSAGES", COUNT_WIDTH + 1, "CONSUMERS", COUNT_WIDTH + 1, "FAILED");
    *has_heading = true;
    g_autoptr(GString) line = g_string_new(nullptr);
    append_cell(line, bytes_from_string(queue->name), NAME_WIDTH, false);
    append_cell(line, bytes_from_string(queue->type), TYPE_WIDTH, false);
    const int64_t counts[] = {queue->depth, queue->consumers, queue->parked};
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++)
        if (counts[i] < 0)
            g_string_append_printf(line, "%*s ", COUNT_WIDTH, "-");
        else
            g_string_append_printf(line, "%*" PRId64 " ", COUNT_WIDTH, counts[i]);
    puts(g_strchomp(line->str));
}

static int run_queues(struct invocation *invocation)
{
    [[gnu::cleanup(flow_config_release)]] struct flow_config config = {};
    GPtrArray *arguments = invocation->arguments;
    if (arguments->len > 1)
        return log_usage_error("give one flow file");
    if (!flow_config_from_invocation(invocation, arguments->len ? arguments->pdata[0] : nullptr,
                                     &config))
        return EXIT_USAGE;
    bool has_heading = false;
    config.input->owner = &has_heading;
    uint32_t status = connector_instance_list(
        config.input, "queue", option_get_text(invocation, "json") ? print_json : print_row);
    return finish_output(exit_status_from_result(status));
}

const struct subcommand queues_command = {
    .name = "queues",
    .synopsis = "[settings | FLOW] [--json]",
    .summary =
        "List the queues of the virtual host, with their type, messages, consumers and parked "
        "messages. It needs management-url.",
    .options =
        (const struct option_spec[]){
            {.name = "json", .help = "Print a line of JSON for each queue."}, {}},
    .roles = WARREN_INPUT,
    .run = run_queues,
};
