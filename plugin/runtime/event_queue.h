/* Passes events and credential requests from a plugin's threads to the host's thread.
 *
 * The host's callbacks may run only on the host's thread. Other threads therefore enqueue here and
 * signal `notifier`; `fd` becomes readable, and the host calls dispatch.
 */
#pragma once

#include <warren/plugin.h>

#include "arena.h"
#include "list.h"
#include "poller.h"

struct credential {
    struct arena arena; /* owns the members below; wipe it after use */
    warren_bytes login, secret, file;
    bool is_token;
    bool is_pending; /* the host is fetching a token, and the lookup must be repeated */
    usec expiry;     /* of a token; NEVER if it is unknown */
};

constexpr usec PENDING_LOOKUP_INTERVAL = 5 * MILLISECOND;

/* A lookup that the host's thread answers. The requester sets the members up to `notifier`. */
struct credential_request {
    const char *setting, *name;
    struct credential *credential;
    struct error *error; /* on success, its text is empty or says why a token was not renewed */
    struct notifier *notifier; /* signalled after the answer */
    struct list link;
    bool is_found, is_answered;
};

static inline void credential_release(struct credential *credential)
{
    arena_wipe(&credential->arena);
}

struct event_queue {
    warren_host host;
    int fd; /* readable when `notifier` is signalled or `timer` has expired */
    struct notifier notifier;
    int timer;
    usec timer_deadline; /* the host's thread only */
    bool blocking;       /* the host is inside a blocking call, on the thread `caller` */
    pthread_t caller;

    pthread_mutex_t lock; /* guards the members below */
    struct list events, requests;
    pthread_cond_t answered; /* signalled when a request is answered */
    size_t unread_log_count;
    uint32_t posted_state;
    uint64_t posted_hash, reconnects;
    char last_error[sizeof((warren_health *)0)->last_error];
    char cause[sizeof((warren_health *)0)->cause];
};

/* Call event_queue_close even if this fails. */
bool event_queue_open(struct event_queue *event_queue, const warren_host *host, bool blocking);
void event_queue_close(struct event_queue *event_queue);

/* ---- Any thread ---- */

void event_queue_log(struct event_queue *event_queue, uint32_t level, const char *format, ...)
    PRINTF_LIKE(3, 4);
/* Does nothing if `state` and `detail` are unchanged, or if a final state was set. `detail` is
 * also warren_health.cause, so it must not quote a message. */
void event_queue_set_state(struct event_queue *event_queue, uint32_t state, const char *detail);
/* For a `detail` that may quote a message; `cause` must not. */
void event_queue_set_state_with_cause(struct event_queue *event_queue, uint32_t state,
                                      const char *detail, const char *cause);
/* Makes the next dispatch call `callback(host.context, text)`. `text` is copied. */
void event_queue_post_callback(struct event_queue *event_queue,
                               void (*callback)(void *context, const char *text), const char *text);
void event_queue_count_reconnect(struct event_queue *event_queue);
void event_queue_get_health(struct event_queue *event_queue, warren_health *health);
/* Waits for the host to look up the credential `name`, and until `deadline` for a token that it is
 * fetching. On failure, `error` names `setting`. */
bool event_queue_lookup_credential(struct event_queue *event_queue, struct poller *poller,
                                   const char *setting, const char *name, usec deadline,
                                   struct credential *credential, struct error *error);
/* A lookup without waiting. The host's thread uses `request` until event_queue_is_answered()
 * returns true or event_queue_cancel_lookup() returns. */
void event_queue_begin_lookup(struct event_queue *event_queue, struct credential_request *request);
bool event_queue_is_answered(struct event_queue *event_queue,
                             const struct credential_request *request);
void event_queue_cancel_lookup(struct event_queue *event_queue, struct credential_request *request);

/* ---- The host's thread ---- */

/* Answers credential requests and delivers the queued events. `work`, which may be null, runs
 * before a final state is delivered, so the host first receives the outcomes that preceded it. */
uint32_t event_queue_dispatch(struct event_queue *event_queue, void (*work)(void *), void *context);
/* Makes `fd` readable at `deadline` or earlier. */
void event_queue_wake_at(struct event_queue *event_queue, usec deadline);
