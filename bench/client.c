#include "client.h"

#include <stdlib.h>
#include <string.h>

#include "macros.h"

#if __has_include(<rabbitmq-c/tcp_socket.h>)
#include <rabbitmq-c/ssl_socket.h>
#include <rabbitmq-c/tcp_socket.h>
#else
#include <amqp_ssl_socket.h>
#include <amqp_tcp_socket.h>
#endif

#define CONSUMER_TAG "bench"

enum { WINDOW = 1000, WINDOW_BYTES = 64 << 20 };

amqp_connection_state_t client_connect(const struct workload *workload)
{
    struct amqp_connection_info address;
    char *url = strdup(workload->url); /* amqp_parse_url() modifies its argument */
    amqp_connection_state_t connection = amqp_new_connection();
    require(url && connection && amqp_parse_url(url, &address) == AMQP_STATUS_OK, "a URL");

    amqp_socket_t *socket =
        address.ssl ? amqp_ssl_socket_new(connection) : amqp_tcp_socket_new(connection);
    require(!address.ssl || amqp_ssl_socket_set_cacert(socket, getenv("SSL_CERT_FILE")) == 0,
            "a truststore");
    require(amqp_socket_open(socket, address.host, address.port) == AMQP_STATUS_OK, "a connection");
    amqp_rpc_reply_t login = amqp_login(connection, address.vhost, 0, FRAME_MAX, 0,
                                        AMQP_SASL_METHOD_PLAIN, address.user, address.password);
    require(login.reply_type == AMQP_RESPONSE_NORMAL && amqp_channel_open(connection, CHANNEL),
            "a login");
    free(url);
    return connection;
}

void client_close(amqp_connection_state_t connection)
{
    amqp_channel_close(connection, CHANNEL, AMQP_REPLY_SUCCESS);
    amqp_connection_close(connection, AMQP_REPLY_SUCCESS);
    amqp_destroy_connection(connection);
}

size_t client_get_window(const struct workload *workload)
{
    return MIN(WINDOW, WINDOW_BYTES / (workload->body_size + 1) + 1);
}

amqp_basic_properties_t client_make_properties(const struct workload *workload)
{
    static amqp_table_entry_t headers[MAX_HEADERS];
    for (size_t i = 0; i < workload->header_count; i++) {
        amqp_bytes_t text = amqp_cstring_bytes(workload->headers[i]);
        headers[i] = (amqp_table_entry_t){
            .key = text, .value = {.kind = AMQP_FIELD_KIND_UTF8, .value.bytes = text}};
    }
    return (amqp_basic_properties_t){
        ._flags =
            AMQP_BASIC_DELIVERY_MODE_FLAG | (workload->header_count ? AMQP_BASIC_HEADERS_FLAG : 0),
        .headers = {.num_entries = (int)workload->header_count, .entries = headers},
        .delivery_mode = AMQP_DELIVERY_PERSISTENT};
}

void client_subscribe(amqp_connection_state_t connection, const struct workload *workload)
{
    require(amqp_basic_qos(connection, CHANNEL, 0, (uint16_t)client_get_window(workload), false) &&
                amqp_basic_consume(connection, CHANNEL, amqp_cstring_bytes(workload->queue),
                                   amqp_cstring_bytes(CONSUMER_TAG), false, false, false,
                                   amqp_empty_table),
            "a consumer");
}

void client_unsubscribe(amqp_connection_state_t connection)
{
    require(amqp_basic_cancel(connection, CHANNEL, amqp_cstring_bytes(CONSUMER_TAG)),
            "basic.cancel-ok");
}

size_t client_wait_for_confirm(amqp_connection_state_t connection)
{
    amqp_frame_t frame;
    amqp_maybe_release_buffers(connection);
    require(amqp_simple_wait_frame(connection, &frame) == AMQP_STATUS_OK &&
                frame.payload.method.id == AMQP_BASIC_ACK_METHOD,
            "a confirm");
    return ((amqp_basic_ack_t *)frame.payload.method.decoded)->delivery_tag;
}
