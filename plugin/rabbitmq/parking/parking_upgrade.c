#include "parking_upgrade.h"

#include <stdio.h>

#include "browser.h"

#define STAGING_SUFFIX ".upgrade"
#define LOCK_SUFFIX ".upgrading"

constexpr usec LOCK_INTERVAL = 100 * MILLISECOND;
constexpr usec LOCK_TIMEOUT = 10 * MINUTE;

struct upgrade {
    struct reconnector *reconnector;
    struct parking_queue_config queue_config;
    struct queue_info *parking;
    char staging_name[SHORT_STRING_MAX + 1];
    bool has_staging;
};

static usec get_deadline(const struct upgrade *upgrade)
{
    return clock_now() + upgrade->reconnector->config->broker.confirm_timeout;
}

/* Sets `exists` to false if the name is too long or the user may not see the queue. */
static bool find_staging(struct connection *connection, const struct config *config, usec deadline,
                         char name[SHORT_STRING_MAX + 1], bool *exists, struct error *error)
{
    *exists = false;
    if (snprintf(name, SHORT_STRING_MAX + 1, "%s" STAGING_SUFFIX, config->parking_queue) >
        SHORT_STRING_MAX)
        return true;
    return queue_exists(connection, name, deadline, exists, error) ||
           connection_was_refused(connection, error, AMQP_ACCESS_REFUSED);
}

/* A queue with any other arguments was declared by another program, and must not be replaced. */
static bool is_outdated(const struct queue_info *queue)
{
    if (!queue->existed || !queue->verified || !queue->rejects_overflow)
        return false;
    return queue->type == QUEUE_CLASSIC
               ? queue->argument_count == 1
               : queue->argument_count == 2 && queue->delivery_limit == INT32_MAX;
}

/* Returns once `source` is empty and has no consumer. */
static bool move_messages(struct upgrade *upgrade, const struct queue_info *source,
                          const char *destination, struct error *error)
{
    struct connection *connection = &upgrade->reconnector->connection;
    for (;;) {
        [[gnu::cleanup(browser_release)]] struct browser browser = {.reconnector =
                                                                        upgrade->reconnector,
                                                                    .connection = connection,
                                                                    .queue = *source,
                                                                    .request.place = WARREN_PARKED,
                                                                    .destination = destination};
        browser_init(&browser);
        if (!queue_update_counts(connection, get_deadline(upgrade), &browser.queue, error) ||
            !browser_wait_for_no_consumer(&browser, error))
            return false;
        if (!browser.queue.messages)
            return true;
        if (!queue_wait_until_recorded(connection, error) ||
            !browser_read_all(&browser, false, nullptr, error))
            return false;
    }
}

/* A quorum queue without a leader also counts as empty, but does not answer a get. */
static bool delete_if_empty(struct upgrade *upgrade, const struct queue_info *queue,
                            struct error *error)
{
    struct connection *connection = &upgrade->reconnector->connection;
    struct browser browser = {.reconnector = upgrade->reconnector,
                              .connection = connection,
                              .queue = *queue,
                              .request.place = WARREN_PARKED,
                              .max_requeues = UINT32_MAX};
    browser_init(&browser);
    bool is_read = browser_read_head(&browser, 1, error);
    browser_release(&browser);
    if (!is_read)
        return false;
    if (!browser.is_empty)
        return error_set(error, ERROR_PERMANENT, nullptr, "another program publishes to %s",
                         queue->name);
    return queue_delete(connection, queue->name, queue->type == QUEUE_CLASSIC,
                        get_deadline(upgrade), error);
}

static bool check_no_listener(struct upgrade *upgrade, struct error *error)
{
    struct queue_info source = {};
    snprintf(source.name, sizeof source.name, "%s", upgrade->reconnector->config->restore_queue);
    if (!queue_update_counts(&upgrade->reconnector->connection, get_deadline(upgrade), &source,
                             error))
        return false;
    if (source.consumers)
        return error_set(
            error, ERROR_PERMANENT, nullptr,
            "%s has a consumer; stop all its listeners once, or run `warren declare` while "
            "none runs",
            source.name);
    return true;
}

static bool declare_staging(struct upgrade *upgrade, struct queue_info *staging,
                            struct error *error)
{
    struct queue_config queue_config = upgrade->queue_config.queue;
    queue_config.name = upgrade->staging_name;
    queue_config.dead_letter_argument_count = 0;
    if (!queue_find(&upgrade->reconnector->connection, &queue_config, true, get_deadline(upgrade),
                    staging, error))
        return false;
    upgrade->has_staging = true;
    return true;
}

static bool find_parking(struct upgrade *upgrade, struct error *error)
{
    return queue_find(&upgrade->reconnector->connection, &upgrade->queue_config.queue, true,
                      get_deadline(upgrade), upgrade->parking, error);
}

static bool replace_parking_queue(struct upgrade *upgrade, struct error *error)
{
    struct reconnector *reconnector = upgrade->reconnector;
    struct queue_info *parking = upgrade->parking, staging;
    if (!check_no_listener(upgrade, error) ||
        !reconnector_check_publish(reconnector, parking->name, error) ||
        !queue_update_counts(&reconnector->connection, get_deadline(upgrade), parking, error))
        return false;
    bool is_in_use = parking->messages || parking->consumers;
    if (is_in_use && !(declare_staging(upgrade, &staging, error) &&
                       move_messages(upgrade, parking, upgrade->staging_name, error)))
        return false;
    if (!check_no_listener(upgrade, error) || !delete_if_empty(upgrade, parking, error) ||
        !find_parking(upgrade, error))
        return false;
    event_queue_log(reconnector->event_queue, WARREN_LOG_WARNING,
                    "%s was declared again, with dead-lettering to %s; if you had bound it to an "
                    "exchange, bind it again",
                    parking->name, reconnector->config->restore_queue);
    return true;
}

static bool empty_staging(struct upgrade *upgrade, struct error *error)
{
    struct queue_info staging;
    return declare_staging(upgrade, &staging, error) &&
           move_messages(upgrade, &staging, upgrade->parking->name, error) &&
           delete_if_empty(upgrade, &staging, error);
}

static bool acquire_lock(struct upgrade *upgrade, struct queue_flag *lock, struct error *error)
{
    struct connection *connection = &upgrade->reconnector->connection;
    usec deadline = clock_now() + LOCK_TIMEOUT;
    while (queue_flag_acquire(lock, connection, get_deadline(upgrade), error)) {
        if (lock->state == FLAG_OWNED)
            return true;
        if (lock->state == FLAG_UNAVAILABLE || clock_now() >= deadline)
            return error_set(error, ERROR_PERMANENT, nullptr,
                             "cannot create the queue %s" LOCK_SUFFIX, lock->queue);
        if (!connection_run_until(connection, clock_now() + LOCK_INTERVAL, error))
            break;
    }
    return false;
}

/* Returns whether the connection is still usable. */
static bool log_failure(struct upgrade *upgrade, const char *consequence, struct error *error)
{
    struct connection *connection = &upgrade->reconnector->connection;
    if (error->kind == ERROR_CANCELLED || !connection_is_up(connection) ||
        connection->channel != 1) {
        error->kind = error->kind == ERROR_CANCELLED ? ERROR_CANCELLED : ERROR_TRANSIENT;
        return false;
    }
    event_queue_log(upgrade->reconnector->event_queue, WARREN_LOG_WARNING,
                    "cannot upgrade %s, so %s: %s", upgrade->reconnector->config->parking_queue,
                    consequence, error->text);
    return connection_close_channel(connection, get_deadline(upgrade), error);
}

bool parking_upgrade(struct reconnector *reconnector, struct queue_info *parking,
                     struct error *error)
{
    static const char at_risk[] =
        "a policy's TTL, length limit or delivery limit would delete its messages";
    const struct config *config = reconnector->config;
    struct connection *connection = &reconnector->connection;
    struct upgrade upgrade = {.reconnector = reconnector, .parking = parking};
    parking_queue_config_init(&upgrade.queue_config, config, parking->type);
    if (!find_staging(connection, config, get_deadline(&upgrade), upgrade.staging_name,
                      &upgrade.has_staging, error))
        return log_failure(&upgrade, at_risk, error);
    if (!upgrade.has_staging && !is_outdated(parking))
        return true;

    /* Another process may have done the work while this one waited for the lock. */
    struct queue_flag lock = {.queue = config->parking_queue, .suffix = LOCK_SUFFIX};
    if (!acquire_lock(&upgrade, &lock, error))
        return log_failure(&upgrade, at_risk, error);
    bool is_upgraded = find_staging(connection, config, get_deadline(&upgrade),
                                    upgrade.staging_name, &upgrade.has_staging, error) &&
                       find_parking(&upgrade, error) &&
                       (!is_outdated(parking) || replace_parking_queue(&upgrade, error));
    if (!is_upgraded && !log_failure(&upgrade, at_risk, error))
        return false;
    if (upgrade.has_staging && !empty_staging(&upgrade, error) &&
        !log_failure(&upgrade, "some parked messages wait in its " STAGING_SUFFIX " queue", error))
        return false;
    return queue_flag_release(&lock, connection, get_deadline(&upgrade), error);
}

bool parking_upgrade_check_complete(struct connection *connection, const struct config *config,
                                    usec deadline, struct error *error)
{
    struct queue_flag lock = {.queue = config->parking_queue, .suffix = LOCK_SUFFIX};
    char name[SHORT_STRING_MAX + 1];
    bool exists, was_unlocked = false;
    while (find_staging(connection, config, deadline, name, &exists, error)) {
        if (!exists)
            return true;
        if (was_unlocked || clock_now() + 10 * LOCK_INTERVAL >= deadline)
            return error_set(
                error, ERROR_PERMANENT, nullptr,
                "the upgrade of %s is not complete, and some parked messages are in %s; "
                "start the flow, or run `warren declare`",
                config->parking_queue, name);
        if (!queue_flag_read(&lock, connection, deadline, error) ||
            !connection_run_until(connection, clock_now() + LOCK_INTERVAL, error))
            break;
        was_unlocked = lock.state != FLAG_SET;
    }
    return false;
}
