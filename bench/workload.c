#include "workload.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "clock.h"

void exit_with_error(const char *expected)
{
    fprintf(stderr, "%s: expected %s\n", program_invocation_short_name, expected);
    exit(EXIT_FAILURE);
}

static enum operation parse_operation(const char *name)
{
    static const char *const names[] = {
        [PUBLISH] = "publish", [CONSUME] = "consume", [REQUEST] = "request", [RESPOND] = "respond"};
    enum operation operation = PUBLISH;
    while (strcmp(name, names[operation]) != 0)
        require(operation++ < RESPOND, "publish, consume, request or respond");
    return operation;
}

const struct workload *workload_parse(int argument_count, char **arguments)
{
    static struct workload workload;
    require(argument_count == 6, "OPERATION URL QUEUE COUNT BYTES HEADERS");
    workload = (struct workload){.operation = parse_operation(arguments[0]),
                                 .url = arguments[1],
                                 .queue = arguments[2],
                                 .count = strtoul(arguments[3], nullptr, 10),
                                 .body_size = strtoul(arguments[4], nullptr, 10),
                                 .header_count = strtoul(arguments[5], nullptr, 10)};
    require(workload.header_count <= MAX_HEADERS, "HEADERS to be at most 100");
    for (size_t i = 0; i < workload.header_count; i++)
        snprintf(workload.headers[i], sizeof workload.headers[i], "header-%zu", i);
    if (workload.operation == PUBLISH || workload.operation == REQUEST) {
        require((workload.body = malloc(workload.body_size + 1)), "memory for the body");
        memset(workload.body, 'x', workload.body_size);
    }
    return &workload;
}

static usec call_start;

void start_call_timer(void)
{
    call_start = clock_now();
}

void print_call_latency(void)
{
    printf("%lld\n", (long long)(clock_now() - call_start));
}
