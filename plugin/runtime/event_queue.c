#include "event_queue.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "abi.h"
#include "value.h"

/* A host that does not dispatch must not make logs grow without bound. */
enum { MAX_UNREAD_LOGS = 10000 };

struct host_event {
    struct list link;
    uint32_t state; /* 0 for a log line */
    uint32_t level;
    void (*callback)(void *context, const char *text); /* if set, not a state or log line */
    char text[];
};

static bool add_to_epoll(int epoll, int fd)
{
    return epoll_ctl(epoll, EPOLL_CTL_ADD, fd, &(struct epoll_event){.events = EPOLLIN}) == 0;
}

bool event_queue_open(struct event_queue *event_queue, const warren_host *host, bool blocking)
{
    *event_queue = (struct event_queue){
        .host = *host,
        .fd = epoll_create1(EPOLL_CLOEXEC),
        .timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK),
        .timer_deadline = NEVER,
        .posted_state = WARREN_CONNECTING,
        .blocking = blocking,
        .caller = pthread_self(),
    };
    pthread_mutex_init(&event_queue->lock, nullptr);
    pthread_cond_init(&event_queue->answered, nullptr);
    list_init(&event_queue->events);
    list_init(&event_queue->requests);
    return notifier_open(&event_queue->notifier) &&
           add_to_epoll(event_queue->fd, event_queue->notifier.fd) &&
           add_to_epoll(event_queue->fd, event_queue->timer);
}

void event_queue_close(struct event_queue *event_queue)
{
    list_for_each (node, &event_queue->events)
        free(CONTAINER_OF(node, struct host_event, link));
    notifier_close(&event_queue->notifier);
    if (event_queue->timer >= 0)
        close(event_queue->timer);
    if (event_queue->fd >= 0)
        close(event_queue->fd);
    pthread_cond_destroy(&event_queue->answered);
    pthread_mutex_destroy(&event_queue->lock);
}

static bool is_final_state(uint32_t state)
{
    return state == WARREN_STOPPED || state == WARREN_BROKEN;
}

/* The caller holds `event_queue->lock`. Returns null if memory runs out. */
static struct host_event *post_event(struct event_queue *event_queue, uint32_t state,
                                     uint32_t level, const char *text)
{
    size_t size = strlen(text) + 1;
    struct host_event *event = malloc(sizeof *event + size);
    if (event) {
        *event = (struct host_event){.state = state, .level = level};
        memcpy(event->text, text, size);
        list_append(&event_queue->events, &event->link);
    }
    if (level != WARREN_LOG_INFO)
        snprintf(event_queue->last_error, sizeof event_queue->last_error, "%s", text);
    notifier_signal(&event_queue->notifier);
    return event;
}

void event_queue_post_callback(struct event_queue *event_queue,
                               void (*callback)(void *context, const char *text), const char *text)
{
    pthread_mutex_lock(&event_queue->lock);
    struct host_event *event = post_event(event_queue, 0, WARREN_LOG_INFO, text);
    if (event)
        event->callback = callback;
    pthread_mutex_unlock(&event_queue->lock);
}

void event_queue_log(struct event_queue *event_queue, uint32_t level, const char *format, ...)
{
    char text[2 * ERROR_TEXT_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    pthread_mutex_lock(&event_queue->lock);
    if (event_queue->unread_log_count++ < MAX_UNREAD_LOGS)
        post_event(event_queue, 0, level, text);
    pthread_mutex_unlock(&event_queue->lock);
}

void event_queue_set_state(struct event_queue *event_queue, uint32_t state, const char *detail)
{
    event_queue_set_state_with_cause(event_queue, state, detail,
                                     state == WARREN_READY ? "" : detail);
}

void event_queue_set_state_with_cause(struct event_queue *event_queue, uint32_t state,
                                      const char *detail, const char *cause)
{
    uint64_t hash = bytes_hash(HASH_SEED, bytes_from_string(detail));
    bool is_healthy = state == WARREN_READY || state == WARREN_STOPPED;
    pthread_mutex_lock(&event_queue->lock);
    if (!is_final_state(event_queue->posted_state) &&
        (state != event_queue->posted_state || hash != event_queue->posted_hash)) {
        event_queue->posted_state = state;
        event_queue->posted_hash = hash;
        snprintf(event_queue->cause, sizeof event_queue->cause, "%s", cause);
        post_event(event_queue, state, is_healthy ? WARREN_LOG_INFO : WARREN_LOG_ERROR, detail);
    }
    pthread_mutex_unlock(&event_queue->lock);
}

void event_queue_count_reconnect(struct event_queue *event_queue)
{
    pthread_mutex_lock(&event_queue->lock);
    event_queue->reconnects++;
    pthread_mutex_unlock(&event_queue->lock);
}

void event_queue_get_health(struct event_queue *event_queue, warren_health *health)
{
    pthread_mutex_lock(&event_queue->lock);
    health->state = event_queue->posted_state;
    health->reconnects = event_queue->reconnects;
    memcpy(health->last_error, event_queue->last_error, sizeof health->last_error);
    memcpy(health->cause, event_queue->cause, sizeof health->cause);
    pthread_mutex_unlock(&event_queue->lock);
}

/* ---- Credentials ---- */

static void copy_credential(void *argument, const warren_credential *host_answer)
{
    warren_credential copy;
    abi_read(&copy, sizeof copy, host_answer);
    const warren_credential *answer = &copy;
    struct credential_request *request = argument;
    struct credential *credential = request->credential;
    credential->is_pending = answer->flags & WARREN_CREDENTIAL_PENDING;
    if (answer->status != WARREN_OK) {
        bool is_transient = credential->is_pending || answer->flags & WARREN_CREDENTIAL_TEMPORARY;
        error_set(request->error, is_transient ? ERROR_TRANSIENT : ERROR_PERMANENT,
                  is_transient ? nullptr : request->setting, "%s",
                  answer->error ? answer->error : "the credential lookup failed");
        return;
    }
    error_set(request->error, ERROR_TRANSIENT, nullptr, "%s", answer->error ? answer->error : "");
    credential->is_token = answer->flags & WARREN_CREDENTIAL_TOKEN;
    int64_t expires_in = MIN(MAX(answer->expires_in, -1), INT32_MAX);
    credential->expiry = expires_in ? clock_now() + expires_in * MILLISECOND : NEVER;
    const warren_bytes *sources[] = {&answer->login, &answer->secret, &answer->file};
    warren_bytes *targets[] = {&credential->login, &credential->secret, &credential->file};
    for (size_t i = 0; i < LENGTH(sources); i++)
        *targets[i] = (warren_bytes){
            .data = arena_copy(&credential->arena, sources[i]->data, sources[i]->size),
            .size = sources[i]->size};
    request->is_found = !credential->arena.failed;
    if (!request->is_found)
        error_set_no_memory(request->error);
}

static void request_credential(struct event_queue *event_queue, struct credential_request *request)
{
    error_set(request->error, ERROR_PERMANENT, request->setting,
              "this host knows no credential \"%s\"", request->name);
    if (event_queue->host.lookup_credential)
        event_queue->host.lookup_credential(event_queue->host.context, request->name,
                                            copy_credential, request);
}

void event_queue_begin_lookup(struct event_queue *event_queue, struct credential_request *request)
{
    request->is_found = request->credential->is_pending = false;
    request->is_answered =
        event_queue->blocking && pthread_equal(event_queue->caller, pthread_self());
    if (request->is_answered) {
        request_credential(event_queue, request);
        return;
    }
    pthread_mutex_lock(&event_queue->lock);
    list_append(&event_queue->requests, &request->link);
    notifier_signal(&event_queue->notifier);
    pthread_mutex_unlock(&event_queue->lock);
}

bool event_queue_is_answered(struct event_queue *event_queue,
                             const struct credential_request *request)
{
    pthread_mutex_lock(&event_queue->lock);
    bool is_answered = request->is_answered;
    pthread_mutex_unlock(&event_queue->lock);
    return is_answered;
}

void event_queue_cancel_lookup(struct event_queue *event_queue, struct credential_request *request)
{
    pthread_mutex_lock(&event_queue->lock);
    /* A request that is unanswered and in no list is being answered now. */
    while (!request->is_answered && list_is_empty(&request->link))
        pthread_cond_wait(&event_queue->answered, &event_queue->lock);
    if (!request->is_answered)
        list_remove(&request->link);
    pthread_mutex_unlock(&event_queue->lock);
}

static bool wait_for_answer(struct event_queue *event_queue, struct poller *poller,
                            struct credential_request *request)
{
    while (!event_queue_is_answered(event_queue, request))
        if (poller_sleep(poller, -1, 0, NEVER) < 0) {
            event_queue_cancel_lookup(event_queue, request);
            return false;
        }
    return true;
}

bool event_queue_lookup_credential(struct event_queue *event_queue, struct poller *poller,
                                   const char *setting, const char *name, usec deadline,
                                   struct credential *credential, struct error *error)
{
    struct credential_request request = {.setting = setting,
                                         .name = name,
                                         .credential = credential,
                                         .error = error,
                                         .notifier = &poller->notifier};
    do {
        event_queue_begin_lookup(event_queue, &request);
        if (!wait_for_answer(event_queue, poller, &request))
            break;
        if (request.is_found || !credential->is_pending || clock_now() >= deadline)
            return request.is_found;
    } while (poller_pause(poller, clock_now() + PENDING_LOOKUP_INTERVAL));
    return error_set_cancelled(error);
}

/* The caller holds `event_queue->lock`, which is released during each host callback. */
static void answer_requests(struct event_queue *event_queue)
{
    struct list *node;
    while ((node = list_pop(&event_queue->requests))) {
        struct credential_request *request = CONTAINER_OF(node, struct credential_request, link);
        pthread_mutex_unlock(&event_queue->lock);
        request_credential(event_queue, request);
        pthread_mutex_lock(&event_queue->lock);
        request->is_answered = true;
        notifier_signal(request->notifier);
        pthread_cond_broadcast(&event_queue->answered);
    }
}

/* ---- Dispatch ---- */

static void deliver_event(struct event_queue *event_queue, struct host_event *event)
{
    const warren_host *host = &event_queue->host;
    if (event->callback)
        event->callback(host->context, event->text);
    else if (event->state && host->state)
        host->state(host->context, event->state, event->text);
    else if (!event->state && host->log)
        host->log(host->context, event->level, event->text);
    list_remove(&event->link);
    free(event);
}

uint32_t event_queue_dispatch(struct event_queue *event_queue, void (*work)(void *), void *context)
{
    notifier_reset(&event_queue->notifier);
    if (event_queue->timer_deadline <= clock_now()) {
        timerfd_settime(event_queue->timer, 0, &(struct itimerspec){}, nullptr);
        event_queue->timer_deadline = NEVER;
    }

    struct list events;
    list_init(&events);
    pthread_mutex_lock(&event_queue->lock);
    answer_requests(event_queue);
    if (event_queue->unread_log_count > MAX_UNREAD_LOGS)
        post_event(event_queue, 0, WARREN_LOG_INFO,
                   "the log queue overflowed, and some lines were dropped");
    event_queue->unread_log_count = 0;
    list_splice(&events, &event_queue->events);
    uint32_t state = event_queue->posted_state;
    pthread_mutex_unlock(&event_queue->lock);

    list_for_each (node, &events)
        if (!is_final_state(CONTAINER_OF(node, struct host_event, link)->state))
            deliver_event(event_queue, CONTAINER_OF(node, struct host_event, link));
    if (work)
        work(context);
    list_for_each (node, &events)
        deliver_event(event_queue, CONTAINER_OF(node, struct host_event, link));
    return state;
}

void event_queue_wake_at(struct event_queue *event_queue, usec deadline)
{
    if (deadline >= event_queue->timer_deadline)
        return;
    event_queue->timer_deadline = deadline;
    struct itimerspec expiry = {.it_value = clock_to_timespec(MAX(deadline, 1))};
    timerfd_settime(event_queue->timer, TFD_TIMER_ABSTIME, &expiry, nullptr);
}
