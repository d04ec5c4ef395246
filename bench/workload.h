/* The workload that every benchmark client in this directory reads from its command line:
 *
 *     OPERATION URL QUEUE COUNT BYTES HEADERS
 *
 * OPERATION is publish or consume, or for RPC request or respond. A requester makes one call at a
 * time and prints each latency in microseconds. A client exits 0 only after all COUNT messages.
 */
#pragma once

#include <stddef.h>

enum operation { PUBLISH, CONSUME, REQUEST, RESPOND };

enum { MAX_HEADERS = 100 };

struct workload {
    enum operation operation;
    char *url;
    const char *queue;
    size_t count;
    char *body;
    size_t body_size;
    size_t header_count;
    char headers[MAX_HEADERS][16]; /* each string is both a header's name and its value */
};

[[noreturn]] void exit_with_error(const char *expected);

/* Exits with the message "expected EXPECTED" unless `condition` is true. */
static inline void require(bool condition, const char *expected)
{
    if (!condition)
        exit_with_error(expected);
}

/* Returns a static workload, or exits if the arguments are invalid. */
const struct workload *workload_parse(int argument_count, char **arguments);

/* Bracket one RPC. The second prints the elapsed microseconds to stdout. */
void start_call_timer(void);
void print_call_latency(void);
