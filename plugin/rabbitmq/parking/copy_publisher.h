/* Publishes copies of deliveries to queues, and returns each delivery with the outcome of its copy.
 * The connection is made for the first copy. Only the thread of `reconnector` uses it. */
#pragma once

#include "publisher.h"

struct copy_publisher {
    struct reconnector *reconnector;
    const char *purpose;
    const struct queue_config *queue; /* declared on each connect; may be null */

    struct publisher *publisher;
    struct buffer scratch;
    struct list pending;  /* of deliveries, in the order of submission */
    struct list outcomes; /* of publishes that are collected and not yet returned */
    uint32_t pending_count;
};

struct copy_result {
    struct delivery *delivery;
    uint32_t outcome;
    char reason[ERROR_TEXT_SIZE];
};

void copy_publisher_init(struct copy_publisher *copies, struct reconnector *reconnector,
                         const char *purpose, const struct queue_config *queue);
/* Frees the deliveries that are pending. */
void copy_publisher_release(struct copy_publisher *copies);

/* Starts to connect, if it has not yet. False if that is not possible. */
bool copy_publisher_start(struct copy_publisher *copies);
/* Takes ownership of `delivery`, unless it fails. The outcome wakes the poller of `reconnector`. */
bool copy_publisher_submit(struct copy_publisher *copies, struct delivery *delivery,
                           enum copy_purpose purpose, const char *queue, struct error *error);
/* False if no outcome is known yet. */
bool copy_publisher_take_result(struct copy_publisher *copies, struct copy_result *result);
