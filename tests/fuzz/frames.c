/* Any bytes from a broker, through the connection's frame loop, decoding and the envelopes. */
#include "parked_format.h"
#include "target.h"

static bool handle_message(void *context, struct delivery *delivery, struct error *)
{
    struct connection *connection = context;
    delivery_decode(delivery, &connection->pool);
    parked_format_decode_parked(delivery, connection);
    parked_format_decode_restored(delivery, connection);
    delivery_get_fingerprint(delivery);
    delivery_free(delivery);
    return true;
}

static usec cancel_wait(void *, usec)
{
    return POLLER_CANCEL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct poller poller = {.before_poll = cancel_wait};
    struct connection connection;
    struct error error;
    connection_init(&connection, &poller);
    connection.handler =
        (struct connection_handler){.message = handle_message, .context = &connection};
    buffer_append(&connection.in, data, size);
    while (connection_poll(&connection, 0, &error))
        continue;
    connection_abort(&connection);
    return 0;
}
