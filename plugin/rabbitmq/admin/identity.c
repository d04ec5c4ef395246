#include "identity.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "config.h"
#include "connector.h"
#include "role_config.h"
#include "value.h"

#define TEMPORARY_PREFIX "temporary for "
#define SERVER_SEPARATOR " at "

static uint32_t load_input(struct config *config, const warren_config *given,
                           const warren_host *host)
{
    uint32_t status = role_config_load(config, given, host, false);
    if (status == WARREN_OK && config->role != WARREN_INPUT)
        return host_log_error(&config->host, "only an input has a source");
    return status;
}

/* The functions that take an arena set `arena->failed` if memory runs out. */
static const char *format_resource(const struct config *config, struct arena *arena)
{
    bool is_unnamed = !*config->reader;
    return arena_format(arena, "%s%s in %s", is_unnamed ? TEMPORARY_PREFIX : "",
                        is_unnamed ? config->exchange.name : config->reader, config->broker.vhost);
}

uint32_t write_source_name(const warren_config *given, const warren_host *host, char *name,
                           uint64_t capacity)
{
    [[gnu::cleanup(config_release)]] struct config config;
    uint32_t status = load_input(&config, given, host);
    if (status != WARREN_OK)
        return status;
    const char *resource = format_resource(&config, &config.settings.arena);
    if (!resource)
        return host_log_error(&config.host, "out of memory");
    int length = snprintf(name, capacity, "%s" SERVER_SEPARATOR "%s", resource,
                          config.broker.nodes[0].label);
    return (uint64_t)length < capacity
               ? WARREN_OK
               : host_log_error(&config.host, "the source's name is too long");
}

/* ---- Servers ---- */

/* Returns the canonical form of a host name or an IP address. It uses no DNS, because the result
 * must be the same while the network is down. May change `host`, or write to `buffer`. */
static const char *normalize_host(char *host, char buffer[static INET6_ADDRSTRLEN])
{
    size_t length = strlen(host);
    if (length && host[length - 1] == '.')
        host[length - 1] = '\0';
    for (char *letter = host; *letter; letter++)
        if (*letter >= 'A' && *letter <= 'Z')
            *letter += 'a' - 'A';

    struct in_addr ipv4;
    struct in6_addr ipv6;
    if (inet_pton(AF_INET6, host, &ipv6) == 1) {
        if (IN6_IS_ADDR_LOOPBACK(&ipv6))
            return "localhost";
        if (!IN6_IS_ADDR_V4MAPPED(&ipv6))
            return inet_ntop(AF_INET6, &ipv6, buffer, INET6_ADDRSTRLEN);
        memcpy(&ipv4, &ipv6.s6_addr[sizeof ipv6 - sizeof ipv4], sizeof ipv4);
    } else if (!inet_aton(host, &ipv4)) {
        return host;
    }
    if (ntohl(ipv4.s_addr) == INADDR_LOOPBACK)
        return "localhost";
    return inet_ntop(AF_INET, &ipv4, buffer, INET6_ADDRSTRLEN);
}

/* `label` is HOST:PORT or [HOST]:PORT. */
static const char *normalize_server(const char *label, struct arena *arena)
{
    char buffer[INET6_ADDRSTRLEN];
    const char *port = strrchr(label, ':');
    size_t length = (size_t)(port - label), bracket = length >= 2 && label[0] == '[';
    char *host = arena_copy(arena, label + bracket, length - 2 * bracket);
    return host ? arena_format(arena, "%s%s", normalize_host(host, buffer), port) : nullptr;
}

/* ---- Selectors ---- */

static int compare_strings(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

/* Joins the distinct `terms` in sorted order, so that the order of the settings is irrelevant. */
static const char *join_terms(const char **terms, size_t count, struct arena *arena)
{
    size_t capacity = 1;
    for (size_t i = 0; i < count; i++)
        capacity += strlen(terms[i]) + strlen(", ");
    char *joined = arena_alloc(arena, capacity, 1), *end = joined;
    qsort(terms, count, sizeof *terms, compare_strings);
    for (size_t i = 0; joined && i < count; i++)
        if (i == 0 || strcmp(terms[i], terms[i - 1]) != 0)
            end = stpcpy(stpcpy(end, i ? ", " : ""), terms[i]);
    return joined;
}

/* Describes the bindings of a queue that the broker names. A named queue has no selector. */
static const char *format_selector(const struct config *config, struct arena *arena)
{
    if (*config->reader)
        return "";
    warren_fields headers;
    size_t key_count = 0, count = 0;
    while (config->binding_keys[key_count])
        key_count++;
    if (!fields_copy(arena, config->binding_arguments, &headers))
        return nullptr;
    if (!key_count)
        return "no binding";
    const char **terms = arena_alloc(arena, key_count + headers.count, sizeof *terms);
    if (!terms)
        return nullptr;
    for (size_t i = 0; i < key_count; i++)
        terms[count++] = arena_format(arena, "key \"%s\"", config->binding_keys[i]);
    for (const warren_field *header = headers.items; count < key_count + headers.count; header++) {
        char buffer[SCALAR_TEXT_SIZE];
        warren_bytes value = value_to_text(&header->value, buffer);
        const char *quote = header->value.type == WARREN_TEXT ? "\"" : "";
        terms[count++] = arena_format(arena, "header %.*s=%s%.*s%s", (int)header->name.size,
                                      header->name.data, quote, (int)value.size, value.data, quote);
    }
    return arena->failed ? nullptr : join_terms(terms, count, arena);
}

/* ---- The extension ---- */

static uint32_t identify_input(const warren_config *given, const warren_host *host,
                               warren_identity_fn *receive, void *request)
{
    [[gnu::cleanup(config_release)]] struct config config;
    uint32_t status = load_input(&config, given, host);
    if (status != WARREN_OK)
        return status;
    struct arena *arena = &config.settings.arena;
    const char **servers = arena_alloc(arena, config.broker.node_count + 1, sizeof *servers);
    for (size_t i = 0; servers && i < config.broker.node_count; i++)
        servers[i] = normalize_server(config.broker.nodes[i].label, arena);
    warren_identity identity = {.size = sizeof identity,
                                .resource = format_resource(&config, arena),
                                .selector = format_selector(&config, arena),
                                .servers = servers};
    if (arena->failed)
        return host_log_error(&config.host, "out of memory");
    receive(request, &identity);
    return WARREN_OK;
}

static uint32_t identify_source(const char *name, warren_identity_fn *receive, void *request)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    const char *separator = nullptr;
    for (const char *next = name; (next = strstr(next, SERVER_SEPARATOR)); next++)
        separator = next;
    if (!separator || !strchr(separator, ':'))
        return WARREN_ERROR;
    bool is_unnamed = strncmp(name, TEMPORARY_PREFIX, strlen(TEMPORARY_PREFIX)) == 0;
    const char *servers[] = {normalize_server(separator + strlen(SERVER_SEPARATOR), &arena),
                             nullptr};
    warren_identity identity = {.size = sizeof identity,
                                .resource = arena_copy(&arena, name, (size_t)(separator - name)),
                                .selector = is_unnamed ? "unknown bindings" : "",
                                .servers = servers};
    if (arena.failed)
        return WARREN_ERROR;
    receive(request, &identity);
    return WARREN_OK;
}

const warren_plugin_identity identity_extension = {
    .size = sizeof identity_extension,
    .identify_input = identify_input,
    .identify_source = identify_source,
};
