/* warren peek: a queue's depth, and its first messages. */
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "printer.h"
#include "subcommands.h"

struct peek {
    warren_browse browse;
    bool json, has_printed_summary;
};

static void print_summary(struct peek *peek)
{
    if (!peek->has_printed_summary)
        printf(peek->json ? "{\"messages\":%" PRIu64 ",\"consumers\":%" PRIu64 "}\n"
                          : "messages: %" PRIu64 "\nconsumers: %" PRIu64 "\n",
               peek->browse.depth, peek->browse.consumers);
    peek->has_printed_summary = true;
}

static uint32_t print_entry(void *context, const warren_entry *entry)
{
    struct peek *peek = get_instance_owner(context);
    g_autoptr(GString) line = g_string_new(nullptr);
    print_summary(peek);
    append_message(line, entry->message, peek->json, isatty(STDOUT_FILENO));
    g_string_append_c(line, '\n');
    return fwrite(line->str, line->len, 1, stdout) == 1 ? WARREN_KEEP : WARREN_KEEP_THE_REST;
}

static int run_peek(struct invocation *invocation)
{
    struct peek peek = {
        .browse = {.size = sizeof peek.browse, .place = WARREN_QUEUED, .visit = print_entry},
        .json = option_get_text(invocation, "json")};
    [[gnu::cleanup(flow_config_release)]] struct flow_config config = {};
    GPtrArray *arguments = invocation->arguments;
    if (arguments->len > 1)
        return log_usage_error("give one flow file");
    if (!option_get_count(invocation, "messages", &peek.browse.limit) ||
        !flow_config_from_invocation(invocation, arguments->len ? arguments->pdata[0] : nullptr,
                                     &config))
        return EXIT_USAGE;

    struct connector_instance *input = config.input;
    input->owner = &peek;
    uint32_t status = input->plugin->browse(&input->config, &input->host, &peek.browse);
    if (status == WARREN_OK)
        print_summary(&peek);
    return finish_output(exit_status_from_result(status));
}

const struct subcommand peek_command = {
    .name = "peek",
    .synopsis = "[settings | FLOW] [--messages N] [--json]",
    .summary = "Show how many messages wait in a queue, and how many consumers it has.",
    .options =
        (const struct option_spec[]){
            {.name = "messages",
             .argument = "N",
             .help = "Also show the first N messages, which are put back."},
            {.name = "json",
             .help = "Print the counts, and then each whole message, as a line of JSON."},
            {}},
    .roles = WARREN_INPUT,
    .run = run_peek,
};
