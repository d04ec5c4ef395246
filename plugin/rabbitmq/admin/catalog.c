#include "catalog.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "blocking_operation.h"
#include "connector.h"
#include "management_api.h"
#include "queue_names.h"

enum { PAGE_SIZE = 500 }; /* the most that the API allows */

struct catalog {
    struct arena arena;    /* the entries' strings */
    struct buffer entries; /* an array of warren_catalog_entry */
};

static void catalog_release(struct catalog *catalog)
{
    arena_release(&catalog->arena);
    buffer_release(&catalog->entries);
}

/* A queue has no counts until the broker has collected its statistics. */
static int64_t get_count(const json_t *item, const char *key)
{
    const json_t *count = json_object_get(item, key);
    return json_is_integer(count) ? json_integer_value(count) : -1;
}

static void add_entry(struct catalog *catalog, const json_t *item)
{
    warren_catalog_entry entry = {
        .size = sizeof entry,
        .name = arena_copy_string(&catalog->arena, management_get_text(item, "name")),
        .type = arena_copy_string(&catalog->arena, management_get_text(item, "type")),
        .depth = get_count(item, "messages"),
        .consumers = get_count(item, "consumers"),
        .parked = -1};
    if (entry.name && *entry.name) /* the default exchange has no name */
        buffer_append(&catalog->entries, (const char *)&entry, sizeof entry);
}

static bool read_pages(struct catalog *catalog, struct reconnector *reconnector,
                       const char *resource, struct error *error)
{
    for (int64_t number = 1, page_count = 1; number <= page_count; number++) {
        char query[128];
        snprintf(query, sizeof query, "?page=%jd&page_size=%d&columns=name,type,messages,consumers",
                 (intmax_t)number, PAGE_SIZE);
        json_auto_t *page = management_get(reconnector, resource, nullptr, query, error);
        if (!page)
            return false;
        const json_t *items = json_object_get(page, "items");
        if (!json_is_array(items))
            return error_set(error, ERROR_PERMANENT, "management-url",
                             "%s is not RabbitMQ's management API",
                             reconnector->config->broker.management_url);
        for (size_t i = 0; i < json_array_size(items); i++)
            add_entry(catalog, json_array_get(items, i));
        page_count = json_array_size(items) ? get_count(page, "page_count") : 0;
    }
    if (catalog->arena.failed || catalog->entries.failed)
        return error_set_no_memory(error);
    return true;
}

static int compare_names(const void *left, const void *right)
{
    return strcmp(((const warren_catalog_entry *)left)->name,
                  ((const warren_catalog_entry *)right)->name);
}

/* Each reader of a stream has a parking queue, STREAM.READER.failed. They follow it in `entries`.
 */
static int64_t count_parked_of_stream(const warren_catalog_entry *stream,
                                      const warren_catalog_entry *end)
{
    size_t size = strlen(stream->name);
    int64_t total = 0;
    for (const warren_catalog_entry *entry = stream + 1;
         entry < end && strncmp(entry->name, stream->name, size) == 0; entry++) {
        if (entry->name[size] != '.' || strcmp(strrchr(entry->name, '.'), PARKING_SUFFIX) != 0)
            continue;
        if (entry->depth < 0)
            return -1;
        total += entry->depth;
    }
    return total;
}

static int64_t count_parked(const warren_catalog_entry *queue, const warren_catalog_entry *entries,
                            size_t count)
{
    if (strcmp(queue->type, "stream") == 0)
        return count_parked_of_stream(queue, entries + count);
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_catalog_entry key = {.name = queue_name_derive(&arena, queue->name, PARKING_SUFFIX)};
    if (!key.name)
        return -1;
    const warren_catalog_entry *parking = bsearch(&key, entries, count, sizeof key, compare_names);
    return parking ? parking->depth : 0;
}

static uint32_t list_objects(const warren_config *given, const warren_host *host,
                             const char *setting, warren_catalog_fn *visit)
{
    [[gnu::cleanup(blocking_operation_end)]] struct blocking_operation operation = {
        .queue_optional = true};
    [[gnu::cleanup(catalog_release)]] struct catalog catalog = {};
    struct config *config = &operation.config;
    uint32_t status = blocking_operation_begin(&operation, given, host, "list");
    if (status != WARREN_OK)
        return status;
    bool lists_queues = strcmp(setting, "queue") == 0;
    if (!lists_queues && strcmp(setting, "exchange") != 0)
        return host_log_error(&config->host, "only the settings queue and exchange can be listed");
    if (!config->broker.management_url) {
        settings_reject(&config->settings, "management-url", nullptr,
                        "is required, since AMQP cannot list; for example, http://localhost:15672");
        return WARREN_BAD_SETTINGS;
    }
    struct error error;
    if (!read_pages(&catalog, &operation.reconnector, lists_queues ? "queues" : "exchanges",
                    &error))
        return host_log_error(&config->host, error_get_full_text(&error));

    warren_catalog_entry *entries = (warren_catalog_entry *)(void *)catalog.entries.bytes;
    size_t count = buffer_get_size(&catalog.entries) / sizeof *entries;
    if (count)
        qsort(entries, count, sizeof *entries, compare_names);
    for (size_t i = 0; i < count; i++) {
        if (lists_queues)
            entries[i].parked = count_parked(&entries[i], entries, count);
        /* An object that is created between two pages makes another appear on both. */
        if (i == 0 || compare_names(&entries[i - 1], &entries[i]) != 0)
            visit(config->host.context, &entries[i]);
    }
    return WARREN_OK;
}

const warren_plugin_catalog catalog_extension = {.size = sizeof catalog_extension,
                                                 .list = list_objects};
