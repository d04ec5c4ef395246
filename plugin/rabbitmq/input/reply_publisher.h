/* Sends the replies of an input's workflows, over a connection that is made for the first one.
 * Used by the input's I/O thread alone. */
#pragma once

#include "publisher.h"
#include "work_queue.h"

struct reply_publisher {
    struct reconnector *reconnector; /* the input's */
    struct work_queue *work_queue;
    struct publisher *publisher;
    struct buffer scratch;
};

void reply_publisher_send(struct reply_publisher *reply_publisher);
/* Passes the outcome of each published reply to the work queue. */
void reply_publisher_collect(struct reply_publisher *reply_publisher);
void reply_publisher_release(struct reply_publisher *reply_publisher);
