#include "reply_publisher.h"

#include <stdio.h>

#include "properties.h"
#include "rpc_tracker.h"
#include "trace_context.h"

struct reply_route {
    warren_bytes exchange, key;
};

static warren_bytes get_address(const struct task *task)
{
    return fields_get_bytes(task->message.properties, "reply-to");
}

static struct reply_route get_queue_route(const struct task *task)
{
    return (struct reply_route){.exchange = bytes_from_string(""), .key = get_address(task)};
}

/* Parses Spring AMQP's form of an address, [TYPE://]EXCHANGE/KEY. Returns false for any other. */
static bool parse_exchange_address(warren_bytes address, struct reply_route *route)
{
    const char *end = address.data + address.size,
               *scheme_end = memmem(address.data, address.size, "://", 3);
    const char *start = scheme_end ? scheme_end + 3 : address.data;
    const char *slash = memchr(start, '/', (size_t)(end - start));
    if (!slash)
        return false;
    *route = (struct reply_route){.exchange = {.data = start, .size = (size_t)(slash - start)},
                                  .key = {.data = slash + 1, .size = (size_t)(end - slash - 1)}};
    return true;
}

/* The correlation id and the trace context come from the request. */
static bool set_reply_properties(const warren_message *reply, const warren_message *request,
                                 struct arena *arena, amqp_basic_properties_t *properties,
                                 struct error *error)
{
    for (uint64_t i = 0; i < reply->properties.count; i++) {
        const warren_field *property = &reply->properties.items[i];
        /* A workflow may return the request with a new body. */
        bool is_omitted = property_is_of_delivery(property->name) ||
                          bytes_equal_string(property->name, "reply-to") ||
                          bytes_equal_string(property->name, "user-id");
        if (!is_omitted && !properties_set(properties, property, arena, error))
            return false;
    }
    warren_bytes id = fields_get_bytes(request->properties, "correlation-id");
    if (id.data) {
        properties->_flags |= AMQP_BASIC_CORRELATION_ID_FLAG;
        properties->correlation_id = to_amqp(id);
    }
    if (!reply->headers.count && !request->headers.count)
        return true;
    warren_field *headers =
        arena_alloc(arena, reply->headers.count + TRACE_HEADER_COUNT, sizeof *headers);
    if (!headers)
        return error_set_no_memory(error);
    for (uint64_t i = 0; i < reply->headers.count; i++)
        headers[i] = reply->headers.items[i];
    uint64_t count = trace_context_inherit(request, headers, reply->headers.count);
    return !count ||
           properties_set_headers(properties, (warren_fields){.items = headers, .count = count},
                                  arena, error);
}

static struct outgoing_message *build_reply(struct reply_publisher *reply_publisher,
                                            const struct task *task, struct reply_route route,
                                            struct error *error)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    warren_message reply =
        task->reply_count ? *task->reply_messages : (warren_message){.body = task->reply};
    warren_bytes address = get_address(task);
    struct publish_params params = {
        .exchange = route.exchange,
        .key = route.key,
        /* For a direct reply-to, brokers return what they deliver, and keep what they drop. */
        .mandatory = !bytes_skip_prefix(&address, DIRECT_REPLY_TO),
        .properties = {._flags = AMQP_BASIC_DELIVERY_MODE_FLAG,
                       .delivery_mode = AMQP_DELIVERY_PERSISTENT},
        .body = reply.body,
        .frame_max = FRAME_MAX,
    };
    if (!set_reply_properties(&reply, &task->message, &arena, &params.properties, error))
        return nullptr;
    return outgoing_message_new(&params, &reply_publisher->scratch, error);
}

static void submit_reply(struct reply_publisher *reply_publisher, struct task *task,
                         struct reply_route route)
{
    struct error error;
    error_set_no_memory(&error);
    struct outgoing_message *publish =
        reply_publisher->publisher ? build_reply(reply_publisher, task, route, &error) : nullptr;
    if (!publish) {
        work_queue_complete_reply(reply_publisher->work_queue, task,
                                  error.kind == ERROR_PERMANENT ? WARREN_FAILED : WARREN_LATER,
                                  error.text);
        return;
    }
    publish->token = (uintptr_t)task;
    publisher_submit(reply_publisher->publisher, publish);
}

void reply_publisher_send(struct reply_publisher *reply_publisher)
{
    struct list tasks, *node;
    list_init(&tasks);
    work_queue_take_replies(reply_publisher->work_queue, &tasks);
    if (!reply_publisher->publisher)
        reply_publisher->publisher =
            publisher_start_helper(reply_publisher->reconnector, "replies", nullptr);
    while ((node = list_pop(&tasks))) {
        struct task *task = CONTAINER_OF(node, struct task, reply_link);
        submit_reply(reply_publisher, task, get_queue_route(task));
    }
}

static void handle_outcome(struct reply_publisher *reply_publisher,
                           const struct outgoing_message *publish)
{
    struct task *task = (struct task *)(uintptr_t)publish->token;
    /* A queue's name may contain a slash too, so the address is tried as that first. */
    bool is_queue_address = publish->key.size == get_address(task).size;
    struct reply_route route;
    if (is_queue_address && publish->outcome == WARREN_UNROUTABLE &&
        parse_exchange_address(get_address(task), &route)) {
        submit_reply(reply_publisher, task, route);
        return;
    }

    /* Several replies are sent one at a time, so that a retry repeats none that is confirmed. */
    if (publish->outcome == WARREN_CONFIRMED && task->reply_count > 1) {
        task->reply_messages++;
        task->reply_count--;
        submit_reply(reply_publisher, task,
                     (struct reply_route){.exchange = publish->exchange, .key = publish->key});
        return;
    }

    char reason[ERROR_TEXT_SIZE];
    snprintf(reason, sizeof reason, "cannot reply: %s", outgoing_message_get_reason(publish));
    /* The run is done, and a retry cannot reach a caller that has disconnected, or an exchange that
     * is missing or forbidden. */
    bool is_undeliverable =
        publish->outcome == WARREN_UNROUTABLE ||
        (!is_queue_address && publish->outcome == WARREN_REFUSED && !publish->is_nacked);
    if (is_undeliverable) {
        event_queue_log(reply_publisher->reconnector->event_queue, WARREN_LOG_WARNING, "%s%s",
                        reason, message_format_label(&task->message).text);
        if (work_queue_return_reply(reply_publisher->work_queue, task))
            return;
    }
    uint32_t verdict = is_undeliverable || publish->outcome == WARREN_CONFIRMED ? WARREN_DONE
                       : publish->outcome == WARREN_REFUSED                     ? WARREN_FAILED
                                                                                : WARREN_LATER;
    work_queue_complete_reply(reply_publisher->work_queue, task, verdict, reason);
}

void reply_publisher_collect(struct reply_publisher *reply_publisher)
{
    if (!reply_publisher->publisher || publisher_is_idle(reply_publisher->publisher))
        return;
    struct list settled;
    list_init(&settled);
    publisher_collect(reply_publisher->publisher, &settled);
    list_for_each (node, &settled)
        handle_outcome(reply_publisher, outgoing_message_from_link(node));
    outgoing_messages_free(&settled);
}

void reply_publisher_release(struct reply_publisher *reply_publisher)
{
    publisher_discard(reply_publisher->publisher);
    buffer_release(&reply_publisher->scratch);
}
