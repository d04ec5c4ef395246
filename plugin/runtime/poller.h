/* All blocking waits of a plugin's thread.
 *
 * Connecting is written as sequential code. Every wait goes through the poller, so it can be
 * cancelled, and `before_poll` keeps running during it.
 */
#pragma once

#include <pthread.h>

#include "clock.h"
#include "error.h"
#include "notifier.h"

constexpr usec POLLER_CANCEL = -1;

struct poller {
    struct notifier notifier;
    /* Runs before each sleep. Returns when it must run again, or POLLER_CANCEL. May be null. */
    usec (*before_poll)(void *context, usec now);
    void *context;
    _Atomic usec abort_time; /* unless 0, every wait is cancelled from then on */
};

/* Cancels every wait, including those without `before_poll`, such as the wait for the reply to a
 * close. A short delay first lets a responsive server reply. Any thread may call it. */
void poller_abort(struct poller *poller);

/* Runs `before_poll`, and lowers `deadline` to its result. Returns false if cancelled. */
bool poller_run_callback(struct poller *poller, usec *deadline);
/* Sleeps once: until `fd` is ready, `notifier` is signalled or the deadline passes. Returns poll's
 * revents for `fd`, which may be -1 to watch none. */
int poller_poll(struct poller *poller, int fd, short events, usec deadline);
/* poller_run_callback, then poller_poll. Returns -1 if the wait is cancelled. */
int poller_sleep(struct poller *poller, int fd, short events, usec deadline);
/* Sleeps until `fd` is ready. Fails if cancelled, or with "timed out" at `deadline`. */
bool poller_wait_for_fd(struct poller *poller, int fd, short events, usec deadline,
                        struct error *error);
/* Sleeps until `deadline`. Returns false if the wait was cancelled. */
bool poller_pause(struct poller *poller, usec deadline);

/* Starts a thread with all signals blocked, so that it receives none of the host's. */
bool thread_start(pthread_t *thread, void *(*entry_point)(void *), void *argument);
