#include "client.h"

#include "transfer.h"

enum { MAX_QUEUED_REQUESTS = 20000, MAX_QUEUED_BYTES = 256 << 20 };

static void fail_requests(struct client *client, struct list *requests, uint32_t outcome,
                          const char *reason)
{
    for (struct list *node; (node = list_pop(requests));) {
        transfer_cancel(&client->session, request_from_link(node));
        request_settle(request_from_link(node), outcome, 0, "%s", reason);
        list_append(&client->settled, node);
    }
}

static usec before_poll(void *context, usec now)
{
    struct client *client = context;
    usec stop_deadline = send_queue_take(&client->send_queue, &client->waiting);
    if (client->loop.failure_count && !reconnect_loop_is_ready(&client->loop))
        fail_requests(client, &client->waiting, WARREN_NOT_SENT, client->last_error.text);
    bool has_submitted = send_queue_settle(&client->send_queue, &client->settled, true);
    if (has_submitted)
        return now;
    if (stop_deadline == NOT_STOPPING)
        return NEVER;
    client->has_unconfirmed = !list_is_empty(&client->waiting) || client->in_flight_count;
    return !client->has_unconfirmed || now >= stop_deadline ? POLLER_CANCEL : stop_deadline;
}

static bool can_start_request(const struct client *client)
{
    return !list_is_empty(&client->waiting) &&
           client->in_flight_count < request_from_link(client->waiting.next)->concurrency;
}

static bool start_requests(struct client *client, struct error *error)
{
    struct session *session = &client->session;
    if (can_start_request(client) &&
        !session_refresh_credential(session, clock_now() + session->config->timeout, error))
        return false;
    while (can_start_request(client)) {
        struct list *node = list_pop(&client->waiting);
        bool is_started = transfer_start(session, request_from_link(node));
        list_append(is_started ? &client->in_flight : &client->settled, node);
        client->in_flight_count += is_started;
    }
    return true;
}

/* After a failed credential lookup, the transfers in flight still run to their end. */
static void run_transfers(struct client *client, struct error *error)
{
    bool has_credential = true;
    while (has_credential || client->in_flight_count) {
        usec deadline = NEVER;
        if (!poller_run_callback(&client->poller, &deadline)) {
            error_set_cancelled(error);
            return;
        }
        has_credential = has_credential && start_requests(client, error);
        bool has_work =
            !list_is_empty(&client->settled) || (!has_credential && !client->in_flight_count);
        session_poll(&client->session, has_work ? 0 : deadline);
        for (struct request *request; (request = transfer_take_finished(&client->session));) {
            list_remove(&request->link);
            list_append(&client->settled, &request->link);
            client->in_flight_count--;
        }
    }
}

static bool open_and_serve(void *context, usec deadline, struct error *error)
{
    struct client *client = context;
    if (session_open(&client->session, deadline, error)) {
        client->loop.failure_count = 0;
        reconnect_loop_set_ready(&client->loop);
        reconnect_loop_report_state(&client->loop, WARREN_READY, "ready for requests");
        run_transfers(client, error);
    }
    fail_requests(client, &client->in_flight, WARREN_UNCERTAIN, "the output has stopped");
    client->in_flight_count = 0;
    session_close(&client->session);
    return false;
}

static void *run_thread(void *argument)
{
    struct client *client = argument;
    bool was_stopped = reconnect_loop_run(&client->loop);
    send_queue_stop(&client->send_queue, 0);
    send_queue_take(&client->send_queue, &client->waiting);
    fail_requests(client, &client->waiting, WARREN_NOT_SENT,
                  was_stopped ? "the output has stopped" : client->last_error.text);
    send_queue_settle(&client->send_queue, &client->settled, false);
    reconnect_loop_report_output_end(&client->loop, was_stopped, client->has_unconfirmed);
    return nullptr;
}

static size_t get_request_size(struct list *node)
{
    return sizeof(struct request) + request_from_link(node)->body.size;
}

void client_init(struct client *client, const struct config *config,
                 struct event_queue *event_queue)
{
    *client = (struct client){
        .poller = {.notifier.fd = -1, .before_poll = before_poll, .context = client},
        .session = {.config = config, .event_queue = event_queue, .poller = &client->poller}};
    send_queue_init(&client->send_queue,
                    &(struct send_queue_config){.owner = &event_queue->notifier,
                                                .io_thread = &client->poller.notifier,
                                                .get_item_size = get_request_size,
                                                .max_items = MAX_QUEUED_REQUESTS,
                                                .max_bytes = MAX_QUEUED_BYTES});
    list_init(&client->waiting);
    list_init(&client->in_flight);
    list_init(&client->settled);
}

bool client_start(struct client *client)
{
    const struct config *config = client->session.config;
    client->loop = (struct reconnect_loop){.connect_and_serve = open_and_serve,
                                           .context = client,
                                           .poller = &client->poller,
                                           .event_queue = client->session.event_queue,
                                           .last_error = &client->last_error,
                                           .prefix = config->server,
                                           .connect_timeout = config->timeout,
                                           .is_one_shot = config->is_one_shot};
    reconnect_loop_init(&client->loop);
    client->is_started = notifier_open(&client->poller.notifier) &&
                         thread_start(&client->thread, run_thread, client);
    return client->is_started;
}

void client_finish(struct client *client)
{
    send_queue_stop(&client->send_queue, 0);
    if (client->is_started)
        pthread_join(client->thread, nullptr);
}

void client_release(struct client *client)
{
    send_queue_destroy(&client->send_queue);
    notifier_close(&client->poller.notifier);
}
