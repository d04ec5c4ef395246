#include "reconnector.h"

#include <stdarg.h>
#include <stdio.h>

#include "permissions.h"

/* A connection that fails sooner than this does not reset the backoff delay. */
constexpr usec MIN_STABLE_TIME = 5 * SECOND;
constexpr usec CLOSE_TIMEOUT = 2 * SECOND;

void reconnector_report_state(struct reconnector *reconnector, uint32_t state, const char *format,
                              ...)
{
    char detail[ERROR_TEXT_SIZE + 64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(detail, sizeof detail, format, arguments);
    va_end(arguments);

    reconnect_loop_report_state(&reconnector->loop, state, detail);
}

void reconnector_set_ready(struct reconnector *reconnector)
{
    reconnect_loop_set_ready(&reconnector->loop);
}

/* Of several errors, selects the same one on each attempt, so that it is reported only once. */
static bool connect_to_any_node(struct reconnector *reconnector, usec deadline, struct error *error)
{
    const struct connection_config *broker = &reconnector->config->broker;
    size_t count = broker->node_count, reported_index = 0;
    for (size_t attempt = 0; attempt < count; attempt++) {
        size_t index = (reconnector->next_node + attempt) % count;
        usec now = clock_now();
        struct error failure;
        struct connect_params params = {.config = reconnector->config,
                                        .node = &broker->nodes[index],
                                        .purpose = reconnector->purpose,
                                        .first_address = reconnector->loop.failure_count,
                                        .deadline =
                                            now + (deadline - now) / (usec)(count - attempt),
                                        .event_queue = reconnector->event_queue};
        if (connection_open(&reconnector->connection, &params, &failure)) {
            reconnector->next_node = index + 1;
            return true;
        }
        if (!attempt || failure.kind > error->kind ||
            (failure.kind == error->kind && index < reported_index)) {
            *error = failure;
            reported_index = index;
        }
        if (failure.kind == ERROR_CANCELLED)
            return false;
    }
    if (count > 1)
        error_set(error, error->kind, error->setting, "none of %zu nodes is reachable; %s", count,
                  error->text);
    return false;
}

bool reconnector_open_auxiliary_connection(struct reconnector *reconnector,
                                           struct connection *connection, struct error *error)
{
    const struct connection_config *broker = &reconnector->config->broker;
    struct connect_params params = {.config = reconnector->config,
                                    .node = &broker->nodes[reconnector->next_node - 1],
                                    .purpose = reconnector->purpose,
                                    .deadline = clock_now() + broker->connect_timeout,
                                    .event_queue = reconnector->event_queue};
    return connection_open(connection, &params, error);
}

bool reconnector_check_publish(struct reconnector *reconnector, const char *queue,
                               struct error *error)
{
    struct connection connection;
    connection_init(&connection, &reconnector->poller);
    bool is_allowed =
        reconnector_open_auxiliary_connection(reconnector, &connection, error) &&
        check_publish_permission(&connection, "", queue,
                                 clock_now() + reconnector->config->broker.connect_timeout, error);
    connection_close(&connection, clock_now() + CLOSE_TIMEOUT);
    return is_allowed;
}

static bool connect_and_serve(void *context, usec deadline, struct error *error)
{
    struct reconnector *reconnector = context;
    struct connection *connection = &reconnector->connection;
    if (!connect_to_any_node(reconnector, deadline, error))
        return false;
    usec setup_deadline = clock_now() + reconnector->config->broker.connect_timeout;
    bool is_complete = reconnector->serve(reconnector->poller.context, setup_deadline, error);
    connection_close(connection, clock_now() + CLOSE_TIMEOUT);
    if (is_complete)
        return true;

    bool was_up = reconnect_loop_is_ready(&reconnector->loop);
    if (was_up && clock_now() - reconnector->loop.ready_since > MIN_STABLE_TIME)
        reconnector->loop.failure_count = 0;
    return error_set(error, error->kind, error->setting, "%s%s: %s", was_up ? "lost " : "",
                     connection->peer, error->text);
}

bool reconnector_init(struct reconnector *reconnector, usec (*before_poll)(void *, usec),
                      void *context)
{
    reconnector->poller.before_poll = before_poll;
    reconnector->poller.context = context;
    reconnector->loop = (struct reconnect_loop){
        .connect_and_serve = connect_and_serve,
        .context = reconnector,
        .poller = &reconnector->poller,
        .event_queue = reconnector->event_queue,
        .last_error = &reconnector->last_error,
        .prefix = reconnector->helper ? reconnector->purpose : nullptr,
        .is_one_shot = reconnector->one_shot,
        .is_helper = reconnector->helper,
        .is_silent = reconnector->is_silent,
    };
    reconnect_loop_init(&reconnector->loop);
    connection_init(&reconnector->connection, &reconnector->poller);
    return notifier_open(&reconnector->poller.notifier);
}

void reconnector_release(struct reconnector *reconnector)
{
    connection_abort(&reconnector->connection);
    notifier_close(&reconnector->poller.notifier);
}

bool reconnector_run(struct reconnector *reconnector)
{
    const struct connection_config *broker = &reconnector->config->broker;
    reconnector->loop.connect_timeout = broker->connect_timeout;
    reconnector->loop.is_retry_disabled = !broker->reconnect;
    return reconnect_loop_run(&reconnector->loop);
}
