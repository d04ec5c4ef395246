#include "bindings.h"

#include <openssl/crypto.h>
#include <stdlib.h>

#include "abi.h"
#include "table.h"

#define FORMAT_PREFIX "1 "

/* ---- The text of a binding ---- */

/* `scratch` has FRAME_MAX bytes. */
static const char *encode_binding(const char *vhost, const amqp_queue_unbind_t *request,
                                  char *scratch, struct arena *arena)
{
    char *method = stpcpy(scratch, vhost) + 1;
    int method_size = frame_encode_method(AMQP_QUEUE_UNBIND_METHOD, request, method,
                                          FRAME_MAX - (size_t)(method - scratch));
    if (method_size < 0)
        return nullptr;
    size_t size = (size_t)(method - scratch) + (size_t)method_size;
    char *text = arena_alloc(arena, sizeof FORMAT_PREFIX + 2 * size, 1);
    if (text)
        OPENSSL_buf2hexstr_ex(stpcpy(text, FORMAT_PREFIX), 2 * size + 1, nullptr,
                              (const unsigned char *)scratch, size, '\0');
    return text;
}

/* Null unless `text` is a binding of the input's queue. The result lives in `arena` and `pool`. */
static const amqp_queue_unbind_t *decode_binding(const char *text, const struct config *config,
                                                 struct arena *arena, amqp_pool_t *pool)
{
    size_t size = 0, capacity = strlen(text) / 2, vhost_size = strlen(config->broker.vhost) + 1;
    char *bytes = arena_alloc(arena, capacity + 1, 1);
    if (!bytes || strncmp(text, FORMAT_PREFIX, strlen(FORMAT_PREFIX)) != 0 ||
        !OPENSSL_hexstr2buf_ex((unsigned char *)bytes, capacity, &size,
                               text + strlen(FORMAT_PREFIX), '\0') ||
        size < vhost_size + sizeof(amqp_method_number_t) ||
        strcmp(bytes, config->broker.vhost) != 0)
        return nullptr;
    const char *method = bytes + vhost_size;
    warren_bytes arguments = {.data = method + sizeof(amqp_method_number_t),
                              .size = size - vhost_size - sizeof(amqp_method_number_t)};
    void *decoded;
    if (amqp_decode_method(AMQP_QUEUE_UNBIND_METHOD, pool, to_amqp(arguments), &decoded) < 0)
        return nullptr;
    const amqp_queue_unbind_t *request = decoded;
    return bytes_equal_string(from_amqp(request->queue), config->queue.name) ? request : nullptr;
}

/* ---- The host's record ---- */

static size_t count_texts(const char *const *texts)
{
    size_t count = 0;
    while (texts[count])
        count++;
    return count;
}

/* Null if memory runs out. */
static const char **list_current_bindings(const struct config *config, struct arena *arena)
{
    size_t count = count_texts(config->binding_keys);
    const char **texts = arena_alloc(arena, count + 1, sizeof *texts);
    char *scratch = count ? arena_alloc(arena, FRAME_MAX, 1) : nullptr;
    amqp_table_t arguments;
    struct error error;
    if (arena->failed || !table_from_fields(config->binding_arguments, arena, &arguments, &error))
        return nullptr;

    /* The broker ignores the order of the arguments, so the text must too. */
    if (arguments.num_entries)
        qsort(arguments.entries, (size_t)arguments.num_entries, sizeof *arguments.entries,
              amqp_table_entry_cmp);
    for (size_t i = 0; i < count; i++) {
        amqp_queue_unbind_t request = {.queue = amqp_cstring_bytes(config->queue.name),
                                       .exchange = amqp_cstring_bytes(config->exchange.name),
                                       .routing_key = amqp_cstring_bytes(config->binding_keys[i]),
                                       .arguments = arguments};
        texts[i] = encode_binding(config->broker.vhost, &request, scratch, arena);
    }
    return arena->failed ? nullptr : texts;
}

bool obsolete_bindings_load(struct obsolete_bindings *obsolete, const struct config *config)
{
    warren_host_bindings *extension = &obsolete->extension;
    host_read_extension(&config->host, WARREN_HOST_BINDINGS, extension, sizeof *extension);
    if (!extension->record_bindings || !extension->forget_binding || config->queue.temporary)
        return true;
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    const char **current = list_current_bindings(config, &arena);
    if (!current)
        return false;
    const char *const *texts = extension->record_bindings(config->host.context, current);
    size_t count = texts ? count_texts(texts) : 0;
    if (!count)
        return true;
    obsolete->texts = arena_alloc(&obsolete->arena, count + 1, sizeof *obsolete->texts);
    for (size_t i = 0; obsolete->texts && i < count; i++)
        obsolete->texts[i] = arena_copy_string(&obsolete->arena, texts[i]);
    return !obsolete->arena.failed;
}

void obsolete_bindings_release(struct obsolete_bindings *obsolete)
{
    arena_release(&obsolete->arena);
}

/* ---- Unbinding ---- */

static const char *describe_binding(const amqp_queue_unbind_t *request, struct arena *arena)
{
    const char *text = arena_format(arena, "from the exchange \"%.*s\" with the key \"%.*s\"",
                                    BYTES_ARGUMENTS(from_amqp(request->exchange)),
                                    BYTES_ARGUMENTS(from_amqp(request->routing_key)));
    warren_fields arguments = {};
    table_to_fields(&request->arguments, arena, &arguments);
    for (uint64_t i = 0; text && i < arguments.count; i++) {
        char buffer[SCALAR_TEXT_SIZE];
        warren_bytes value = value_to_text(&arguments.items[i].value, buffer);
        text = arena_format(arena, "%s, %.*s=%.*s", text, BYTES_ARGUMENTS(arguments.items[i].name),
                            BYTES_ARGUMENTS(value));
    }
    return text ? text : "";
}

static bool remove_binding(const struct obsolete_bindings *obsolete, const char *text,
                           const struct topology_context *topology, struct event_queue *event_queue,
                           struct error *error)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    [[gnu::cleanup(empty_amqp_pool)]] amqp_pool_t pool;
    init_amqp_pool(&pool, 4096);
    const char *queue = topology->config->queue.name;
    const amqp_queue_unbind_t *request = decode_binding(text, topology->config, &arena, &pool);
    if (!request)
        return true;
    const char *description = describe_binding(request, &arena);
    if (connection_call(topology->connection, AMQP_QUEUE_UNBIND_METHOD, request, topology->deadline,
                        error)) {
        event_queue_log(event_queue, WARREN_LOG_INFO,
                        "removed the binding of %s %s, which this flow no longer names", queue,
                        description);
        event_queue_post_callback(event_queue, obsolete->extension.forget_binding, text);
        return true;
    }
    if (!error->code || !connection_is_up(topology->connection))
        return false;
    event_queue_log(event_queue, WARREN_LOG_WARNING,
                    "cannot remove the binding of %s %s, which this flow no longer names: %s",
                    queue, description, error->text);
    return true;
}

bool obsolete_bindings_remove(struct obsolete_bindings *obsolete,
                              const struct topology_context *topology,
                              struct event_queue *event_queue, struct error *error)
{
    for (; obsolete->texts && *obsolete->texts; obsolete->texts++)
        if (!remove_binding(obsolete, *obsolete->texts, topology, event_queue, error))
            return false;
    return true;
}
