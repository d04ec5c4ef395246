/* The rabbitmq-c baseline: the library as its examples use it, with warren's guarantees (persistent
 * messages, confirms, and an ack only after processing). workload.h describes the arguments. */
#include <stdio.h>
#include <string.h>

#include "client.h"
#include "macros.h"

#define DIRECT_REPLY_TO "amq.rabbitmq.reply-to"

static void publish_one(amqp_connection_state_t connection, const struct workload *workload,
                        const amqp_basic_properties_t *properties)
{
    require(amqp_basic_publish(connection, CHANNEL, amqp_empty_bytes,
                               amqp_cstring_bytes(workload->queue), true, false, properties,
                               (amqp_bytes_t){workload->body_size, workload->body}) ==
                AMQP_STATUS_OK,
            "basic.publish to be sent");
}

static void publish_messages(amqp_connection_state_t connection, const struct workload *workload)
{
    amqp_basic_properties_t properties = client_make_properties(workload);
    size_t window = client_get_window(workload);
    require(amqp_confirm_select(connection, CHANNEL), "confirm mode");
    for (size_t sent = 0, confirmed = 0; confirmed < workload->count;) {
        for (; sent < MIN(confirmed + window, workload->count); sent++)
            publish_one(connection, workload, &properties);
        size_t delivery_tag = client_wait_for_confirm(connection);
        confirmed = MAX(confirmed, delivery_tag);
    }
}

/* Consumes and acks each message. If `replies` is not null, publishes a reply on it first. */
static void process_deliveries(amqp_connection_state_t connection, const struct workload *workload,
                               amqp_connection_state_t replies)
{
    client_subscribe(connection, workload);
    for (size_t i = 0; i < workload->count; i++) {
        amqp_envelope_t envelope;
        amqp_maybe_release_buffers(connection);
        require(amqp_consume_message(connection, &envelope, nullptr, 0).reply_type ==
                    AMQP_RESPONSE_NORMAL,
                "a delivery");
        if (replies) {
            amqp_basic_properties_t *properties = &envelope.message.properties;
            properties->_flags &= ~(amqp_flags_t)AMQP_BASIC_REPLY_TO_FLAG;
            require(amqp_basic_publish(replies, CHANNEL, amqp_empty_bytes, properties->reply_to,
                                       false, false, properties, envelope.message.body) == 0,
                    "the reply to be sent");
            client_wait_for_confirm(replies);
        }
        require(amqp_basic_ack(connection, CHANNEL, envelope.delivery_tag, false) == 0,
                "basic.ack to be sent");
        amqp_destroy_envelope(&envelope);
    }
    client_unsubscribe(connection);
}

static void consume_messages(amqp_connection_state_t connection, const struct workload *workload)
{
    process_deliveries(connection, workload, nullptr);
}

/* Replies have their own connection, since a resource alarm that blocks it would block acks too. */
static void respond_to_requests(amqp_connection_state_t connection, const struct workload *workload)
{
    amqp_connection_state_t replies = client_connect(workload);
    require(amqp_confirm_select(replies, CHANNEL), "confirm mode");
    process_deliveries(connection, workload, replies);
    client_close(replies);
}

/* The confirm and the reply arrive in either order. */
static void wait_for_confirm_and_reply(amqp_connection_state_t connection, amqp_bytes_t id)
{
    for (int pending_count = 2; pending_count; pending_count--) {
        amqp_frame_t frame;
        amqp_message_t reply;
        require(amqp_simple_wait_frame(connection, &frame) == AMQP_STATUS_OK,
                "a confirm or a reply");
        if (frame.payload.method.id == AMQP_BASIC_ACK_METHOD)
            continue;
        require(frame.payload.method.id == AMQP_BASIC_DELIVER_METHOD, "a reply");
        require(amqp_read_message(connection, CHANNEL, &reply, 0).reply_type ==
                        AMQP_RESPONSE_NORMAL &&
                    reply.properties.correlation_id.len == id.len &&
                    memcmp(reply.properties.correlation_id.bytes, id.bytes, id.len) == 0,
                "the request's correlation id");
        amqp_destroy_message(&reply);
    }
    amqp_maybe_release_buffers(connection);
}

static void send_requests(amqp_connection_state_t connection, const struct workload *workload)
{
    amqp_basic_properties_t properties = client_make_properties(workload);
    properties._flags |= AMQP_BASIC_REPLY_TO_FLAG | AMQP_BASIC_CORRELATION_ID_FLAG;
    properties.reply_to = amqp_cstring_bytes(DIRECT_REPLY_TO);
    require(amqp_basic_consume(connection, CHANNEL, properties.reply_to, amqp_empty_bytes, false,
                               true, false, amqp_empty_table) &&
                amqp_confirm_select(connection, CHANNEL),
            "direct reply-to");
    for (size_t i = 0; i < workload->count; i++) {
        char id[24];
        start_call_timer();
        snprintf(id, sizeof id, "%zu", i);
        properties.correlation_id = amqp_cstring_bytes(id);
        publish_one(connection, workload, &properties);
        wait_for_confirm_and_reply(connection, properties.correlation_id);
        print_call_latency();
    }
}

int main(int argc, char **argv)
{
    static void (*const operations[])(amqp_connection_state_t,
                                      const struct workload *) = {[PUBLISH] = publish_messages,
                                                                  [CONSUME] = consume_messages,
                                                                  [REQUEST] = send_requests,
                                                                  [RESPOND] = respond_to_requests};
    const struct workload *workload = workload_parse(argc - 1, argv + 1);
    amqp_connection_state_t connection = client_connect(workload);
    operations[workload->operation](connection, workload);
    client_close(connection);
    return 0;
}
