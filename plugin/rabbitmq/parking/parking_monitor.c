#include "parking_monitor.h"

#include <stdlib.h>

#include "broker_error.h"
#include "browser.h"

constexpr usec POLL_INTERVAL = 500 * MILLISECOND;
constexpr usec HELD_POLL_INTERVAL = 200 * MILLISECOND;
constexpr usec GET_INTERVAL = SECOND;
constexpr usec REPUBLISH_RETRY_DELAY = MINUTE;
/* A message that was parked again may be removed again, and is then in transit to the listener. */
constexpr usec HELD_FLAG_DURATION = MINUTE;

/* Until a policy is seen to act, a queue that dead-letters needs few republishes. They are still
 * needed, since a quorum queue truncates its log only up to its oldest message. */
enum { MAX_PROTECTED_REQUEUES = 100 };

struct parking_monitor {
    const struct queue_config *queue_config;
    bool recreates;
    struct notifier *owner;
    _Atomic uint32_t *depth;
    pthread_t thread;
    atomic_bool is_stopping, has_reader;
    _Atomic usec held_until; /* 0 if nothing was ever held */

    /* The thread's own. */
    struct reconnector reconnector;
    struct queue_info queue;
    struct queue_flag held_flag;
    usec next_get;
    usec next_republish; /* after a failed one */
};

static usec get_deadline(const struct parking_monitor *monitor)
{
    return clock_now() + monitor->reconnector.config->broker.confirm_timeout;
}

static usec check_stop(void *context, usec)
{
    const struct parking_monitor *monitor = context;
    return monitor->is_stopping ? POLLER_CANCEL : NEVER;
}

static bool is_holding(const struct parking_monitor *monitor)
{
    return clock_now() < monitor->held_until;
}

static uint32_t get_max_requeues(const struct parking_monitor *monitor)
{
    const struct queue_info *queue = &monitor->queue;
    /* A republish that waits out an alarm delays the next get, and the queue could expire. */
    if (queue->dead_letters && clock_now() < monitor->next_republish)
        return UINT32_MAX;
    return queue->dead_letters && !monitor->held_until ? MAX_PROTECTED_REQUEUES
                                                       : queue_get_max_requeues(queue, false);
}

/* A declare counts as use of a classic queue. A quorum queue counts only a consumer or a get. */
static bool get_oldest_message(struct parking_monitor *monitor, struct error *error)
{
    struct connection *connection = &monitor->reconnector.connection;
    struct browser browser = {.reconnector = &monitor->reconnector,
                              .connection = connection,
                              .queue = monitor->queue,
                              .request.place = WARREN_PARKED,
                              .max_requeues = get_max_requeues(monitor)};
    browser_init(&browser);
    bool is_read = browser_read_head(&browser, 1, error);
    browser_release(&browser);
    monitor->next_get = clock_now() + GET_INTERVAL;
    if (is_read || error->kind != ERROR_PERMANENT || !connection_is_up(connection))
        return is_read;
    if (clock_now() < monitor->next_republish) /* already reported */
        return true;
    monitor->next_republish = clock_now() + REPUBLISH_RETRY_DELAY;
    event_queue_log(monitor->reconnector.event_queue, WARREN_LOG_WARNING,
                    "cannot keep %s in use, so a policy's expires could delete it: %s",
                    monitor->queue.name, error->text);
    if (error->code == AMQP_ACCESS_REFUSED)
        monitor->next_get = NEVER;
    return true;
}

static bool update_held_flag(struct parking_monitor *monitor, struct error *error)
{
    struct queue_flag *flag = &monitor->held_flag;
    struct connection *connection = &monitor->reconnector.connection;
    if (!is_holding(monitor))
        return queue_flag_release(flag, connection, get_deadline(monitor), error);
    if (monitor->queue.consumers) {
        monitor->has_reader = true;
        notifier_signal(monitor->owner);
    }
    return flag->state == FLAG_UNAVAILABLE ||
           queue_flag_acquire(flag, connection, get_deadline(monitor), error);
}

static bool find_queue(struct parking_monitor *monitor, struct error *error)
{
    return queue_find(&monitor->reconnector.connection, monitor->queue_config, monitor->recreates,
                      get_deadline(monitor), &monitor->queue, error);
}

static bool poll_queue(struct parking_monitor *monitor, struct error *error)
{
    struct queue_info *queue = &monitor->queue;
    if (queue->is_hidden)
        return true;
    if (!queue->existed && !queue->created)
        return find_queue(monitor, error);
    if (!queue_update_counts(&monitor->reconnector.connection, get_deadline(monitor), queue,
                             error)) {
        if (!broker_error_is_missing_queue(error))
            return false;
        event_queue_log(monitor->reconnector.event_queue, WARREN_LOG_WARNING,
                        "%s was deleted or has expired; messages at its last count: %u",
                        queue->name, queue->messages);
        return find_queue(monitor, error);
    }
    if (!queue->consumers) /* the count omits what a reader holds */
        *monitor->depth = queue->messages;
    if (!update_held_flag(monitor, error))
        return false;
    if (!queue_may_be_quorum(queue) || queue->consumers || clock_now() < monitor->next_get)
        return true;
    return get_oldest_message(monitor, error);
}

static bool serve_connection(void *context, usec, struct error *error)
{
    struct parking_monitor *monitor = context;
    monitor->held_flag =
        (struct queue_flag){.queue = monitor->queue_config->name, .suffix = HELD_FLAG_SUFFIX};
    if (!find_queue(monitor, error))
        return false;
    reconnector_set_ready(&monitor->reconnector);
    while (poll_queue(monitor, error)) {
        bool was_holding = is_holding(monitor);
        usec next_poll = clock_now() + (was_holding ? HELD_POLL_INTERVAL : POLL_INTERVAL);
        while (clock_now() < next_poll && is_holding(monitor) == was_holding)
            if (!connection_poll(&monitor->reconnector.connection, next_poll, error))
                return false;
    }
    return false;
}

static void *run_thread(void *argument)
{
    struct parking_monitor *monitor = argument;
    reconnector_run(&monitor->reconnector);
    return nullptr;
}

struct parking_monitor *parking_monitor_start(struct reconnector *owner,
                                              const struct queue_config *queue_config,
                                              bool recreates, _Atomic uint32_t *depth)
{
    struct parking_monitor *monitor = malloc(sizeof *monitor);
    if (!monitor)
        return nullptr;
    *monitor = (struct parking_monitor){.queue_config = queue_config,
                                        .recreates = recreates,
                                        .depth = depth,
                                        .owner = &owner->poller.notifier,
                                        .reconnector = {.config = owner->config,
                                                        .event_queue = owner->event_queue,
                                                        .purpose = "parking monitor",
                                                        .helper = true,
                                                        .is_silent = true,
                                                        .serve = serve_connection}};
    if (reconnector_init(&monitor->reconnector, check_stop, monitor) &&
        thread_start(&monitor->thread, run_thread, monitor))
        return monitor;
    reconnector_release(&monitor->reconnector);
    free(monitor);
    return nullptr;
}

void parking_monitor_free(struct parking_monitor *monitor)
{
    if (!monitor)
        return;
    monitor->is_stopping = true;
    poller_abort(&monitor->reconnector.poller);
    pthread_join(monitor->thread, nullptr);
    reconnector_release(&monitor->reconnector);
    free(monitor);
}

void parking_monitor_record_held(struct parking_monitor *monitor, usec now)
{
    if (atomic_exchange(&monitor->held_until, now + HELD_FLAG_DURATION) <= now)
        notifier_signal(&monitor->reconnector.poller.notifier);
}

bool parking_monitor_take_reader(struct parking_monitor *monitor)
{
    return atomic_exchange(&monitor->has_reader, false);
}
