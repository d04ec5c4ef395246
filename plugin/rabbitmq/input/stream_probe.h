/* Finds the end of a stream, to resolve "last" and "next" and to check a saved position.
 *
 * Sent again after an outage, those words would skip what came during it. So would a time from the
 * client's clock, if that is ahead of the broker's. Only an offset is exact, and the one way to
 * learn it over AMQP is to read the stream's last chunk.
 */
#pragma once

#include "queue.h"
#include "stream.h"

/* Call it before each subscription. Sets `stream->resolved` if the reader starts at "last" or
 * "next". If the stream is new, or ends before a position that the reader has reached, it was
 * deleted and created again, and the reader starts over. `timeout` applies to each request. */
bool stream_probe_end(struct stream *stream, struct connection *connection,
                      const struct queue_info *queue, struct event_queue *event_queue, usec timeout,
                      struct error *error);
