/* RabbitMQ checks permissions before arguments. So a request with an argument of the wrong type
 * never takes effect, and its reply code shows whether the user has the permission. */
#include "permissions.h"

#include <string.h>

#include "broker_error.h"

static bool probe_permission(struct connection *connection, amqp_method_number_t id,
                             const void *request, usec deadline, struct error *error)
{
    error->code = 0;
    if (connection_call(connection, id, request, deadline, error))
        return connection_close_channel(connection, deadline, error);
    return connection_was_refused(connection, error, AMQP_PRECONDITION_FAILED) ||
           connection_was_refused(connection, error, AMQP_NOT_FOUND);
}

static amqp_table_entry_t make_invalid_argument(const char *name)
{
    return (amqp_table_entry_t){.key = amqp_cstring_bytes(name),
                                .value = {.kind = AMQP_FIELD_KIND_BOOLEAN}};
}

static bool check_unreserved_name(const char *name, struct error *error)
{
    if (strncmp(name, "amq.", 4) != 0)
        return true;
    return error_set(error, ERROR_PERMANENT, nullptr, "names that start with amq. are reserved");
}

bool check_create_exchange_permission(struct connection *connection, const char *name,
                                      const char *type, usec deadline, struct error *error)
{
    amqp_table_entry_t argument = make_invalid_argument("alternate-exchange");
    amqp_exchange_declare_t request = {.exchange = amqp_cstring_bytes(name),
                                       .type = amqp_cstring_bytes(type),
                                       .arguments = {1, &argument}};
    return check_unreserved_name(name, error) &&
           probe_permission(connection, AMQP_EXCHANGE_DECLARE_METHOD, &request, deadline, error) &&
           !broker_error_is_unknown_exchange_type(error);
}

/* A replicated queue cannot be exclusive, and the broker checks that after everything else. */
bool check_create_queue_permission(struct connection *connection, const char *name,
                                   amqp_table_t arguments, usec deadline, struct error *error)
{
    amqp_queue_declare_t request = {.queue = amqp_cstring_bytes(name),
                                    .durable = true,
                                    .exclusive = true,
                                    .arguments = arguments};
    return check_unreserved_name(name, error) &&
           probe_permission(connection, AMQP_QUEUE_DECLARE_METHOD, &request, deadline, error) &&
           (!error->code || broker_error_is_invalid_property(error));
}

/* An unbind needs the same permissions as a bind. No binding has this argument, so none is removed.
 */
bool check_bind_permission(struct connection *connection, const char *queue, const char *exchange,
                           const char *key, usec deadline, struct error *error)
{
    amqp_table_entry_t argument = make_invalid_argument("x-warren-probe");
    amqp_queue_unbind_t request = {.queue = amqp_cstring_bytes(queue),
                                   .exchange = amqp_cstring_bytes(exchange),
                                   .routing_key = amqp_cstring_bytes(key),
                                   .arguments = {1, &argument}};
    return probe_permission(connection, AMQP_QUEUE_UNBIND_METHOD, &request, deadline, error);
}

bool check_read_permission(struct connection *connection, const char *queue, usec deadline,
                           struct error *error)
{
    amqp_table_entry_t argument = make_invalid_argument("x-priority");
    amqp_basic_consume_t request = {.queue = amqp_cstring_bytes(queue),
                                    .consumer_tag = amqp_cstring_bytes("probe"),
                                    .arguments = {1, &argument}};
    return probe_permission(connection, AMQP_BASIC_CONSUME_METHOD, &request, deadline, error);
}

/* A publish inside a transaction is checked at once, and reaches no queue without a commit. */
bool check_publish_permission(struct connection *connection, const char *exchange, const char *key,
                              usec deadline, struct error *error)
{
    static const char empty_content[CONTENT_PREAMBLE + 2] = {0, AMQP_BASIC_CLASS};
    if (!connection_call(connection, AMQP_TX_SELECT_METHOD, nullptr, deadline, error))
        return false;
    connection_write_method(connection, AMQP_BASIC_PUBLISH_METHOD,
                            &(amqp_basic_publish_t){.exchange = amqp_cstring_bytes(exchange),
                                                    .routing_key = amqp_cstring_bytes(key)});
    frames_put(&connection->out, AMQP_FRAME_HEADER, connection->channel,
               (warren_bytes){.data = empty_content, .size = sizeof empty_content});
    return connection_call(connection, AMQP_TX_ROLLBACK_METHOD, nullptr, deadline, error) &&
           connection_close_channel(connection, deadline, error);
}
