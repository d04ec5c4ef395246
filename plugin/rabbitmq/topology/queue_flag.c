#include "queue_flag.h"

#include <stdio.h>

#include "queue.h"

static bool format_name(const struct queue_flag *flag, char name[SHORT_STRING_MAX + 1])
{
    return snprintf(name, SHORT_STRING_MAX + 1, "%s%s", flag->queue, flag->suffix) <=
           SHORT_STRING_MAX;
}

/* RabbitMQ 4.2 keeps the exclusive queues of a node that is down, and a passive declare would wait
 * for such a queue's counts. With `nowait` it needs none; channel.flow then awaits its result. */
static bool call_declare(struct connection *connection, const amqp_queue_declare_t *request,
                         usec deadline, struct error *error)
{
    if (!request->nowait)
        return connection_call(connection, AMQP_QUEUE_DECLARE_METHOD, request, deadline, error);
    connection_open_channel(connection);
    connection_write_method(connection, AMQP_QUEUE_DECLARE_METHOD, request);
    return connection_call(connection, AMQP_CHANNEL_FLOW_METHOD,
                           &(amqp_channel_flow_t){.active = true}, deadline, error);
}

static bool declare_flag(struct queue_flag *flag, bool passive, struct connection *connection,
                         usec deadline, struct error *error)
{
    char name[SHORT_STRING_MAX + 1];
    flag->state = FLAG_UNAVAILABLE;
    if (!format_name(flag, name))
        return true;
    amqp_queue_declare_t request = {.queue = amqp_cstring_bytes(name),
                                    .passive = passive,
                                    .exclusive = true,
                                    .nowait = passive};
    if (call_declare(connection, &request, deadline, error))
        flag->state = FLAG_OWNED;
    else if (error->code == AMQP_RESOURCE_LOCKED)
        flag->state = FLAG_SET;
    else if (error->code == AMQP_NOT_FOUND)
        flag->state = FLAG_CLEAR;
    return flag->state == FLAG_OWNED || (error->code && connection_is_up(connection));
}

bool queue_flag_read(struct queue_flag *flag, struct connection *connection, usec deadline,
                     struct error *error)
{
    return declare_flag(flag, true, connection, deadline, error);
}

bool queue_flag_acquire(struct queue_flag *flag, struct connection *connection, usec deadline,
                        struct error *error)
{
    return declare_flag(flag, false, connection, deadline, error);
}

bool queue_flag_release(struct queue_flag *flag, struct connection *connection, usec deadline,
                        struct error *error)
{
    char name[SHORT_STRING_MAX + 1];
    if (flag->state != FLAG_OWNED || !format_name(flag, name))
        return true;
    flag->state = FLAG_CLEAR;
    return queue_delete(connection, name, false, deadline, error);
}
