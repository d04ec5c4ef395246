/* A lookup runs on a thread of its own, which is abandoned if it takes too long. That thread may
 * outlive dlclose, so the plugin is linked with -z nodelete. */
#include "resolver.h"

#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct lookup {
    atomic_int reference_count;
    struct notifier done;
    int status;
    struct addrinfo *addresses;
    char port[8];
    char host[];
};

static void release_lookup(struct lookup *lookup)
{
    if (atomic_fetch_sub(&lookup->reference_count, 1) > 1)
        return;
    if (lookup->addresses)
        freeaddrinfo(lookup->addresses);
    notifier_close(&lookup->done);
    free(lookup);
}

static void call_getaddrinfo(struct lookup *lookup, int flags)
{
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV | flags};
    lookup->status = getaddrinfo(lookup->host, lookup->port, &hints, &lookup->addresses);
}

static void *run_lookup_thread(void *argument)
{
    struct lookup *lookup = argument;
    call_getaddrinfo(lookup, 0);
    notifier_signal(&lookup->done);
    release_lookup(lookup);
    return nullptr;
}

static bool resolve_on_thread(struct lookup *lookup, struct poller *poller, usec deadline,
                              struct error *error)
{
    pthread_t thread;
    atomic_store(&lookup->reference_count, 2);
    if (!notifier_open(&lookup->done) || !thread_start(&thread, run_lookup_thread, lookup)) {
        atomic_store(&lookup->reference_count, 1);
        return error_set(error, ERROR_TRANSIENT, nullptr, "out of threads or descriptors");
    }
    if (!poller_wait_for_fd(poller, lookup->done.fd, POLLIN, deadline, error)) {
        pthread_detach(thread);
        return false;
    }
    pthread_join(thread, nullptr);
    if (lookup->status)
        return error_set(error, ERROR_TRANSIENT, nullptr, "%s", gai_strerror(lookup->status));
    return true;
}

struct addrinfo *resolver_lookup(const char *host, uint16_t port, struct poller *poller,
                                 usec deadline, struct error *error)
{
    size_t size = strlen(host) + 1;
    struct lookup *lookup = calloc(1, sizeof *lookup + size);
    if (!lookup) {
        error_set_no_memory(error);
        return nullptr;
    }
    atomic_init(&lookup->reference_count, 1);
    lookup->done.fd = -1;
    memcpy(lookup->host, host, size);
    snprintf(lookup->port, sizeof lookup->port, "%u", port);

    struct addrinfo *addresses = nullptr;
    call_getaddrinfo(lookup, AI_NUMERICHOST);
    if (lookup->status == 0 || resolve_on_thread(lookup, poller, deadline, error)) {
        addresses = lookup->addresses;
        lookup->addresses = nullptr;
    } else {
        error_set(error, error->kind, "url", "cannot find the host %s: %s", host, error->text);
    }
    release_lookup(lookup);
    return addresses;
}

struct address_text format_address(const struct addrinfo *address)
{
    struct address_text result = {.text = "?"};
    getnameinfo(address->ai_addr, address->ai_addrlen, result.text, sizeof result.text, nullptr, 0,
                NI_NUMERICHOST);
    return result;
}
