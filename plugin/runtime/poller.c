#include "poller.h"

#include <poll.h>
#include <signal.h>

constexpr usec ABORT_DELAY = 50 * MILLISECOND;

void poller_abort(struct poller *poller)
{
    usec unset = 0;
    atomic_compare_exchange_strong(&poller->abort_time, &unset, clock_now() + ABORT_DELAY);
    notifier_signal(&poller->notifier);
}

bool poller_run_callback(struct poller *poller, usec *deadline)
{
    usec abort_time = atomic_load_explicit(&poller->abort_time, memory_order_relaxed);
    if (abort_time) {
        if (clock_now() >= abort_time)
            return false;
        *deadline = MIN(*deadline, abort_time);
    }
    usec callback_deadline =
        poller->before_poll ? poller->before_poll(poller->context, clock_now()) : NEVER;
    *deadline = MIN(*deadline, callback_deadline);
    return callback_deadline != POLLER_CANCEL;
}

int poller_poll(struct poller *poller, int fd, short events, usec deadline)
{
    usec now = clock_now();
    struct pollfd watched[] = {{.fd = fd, .events = events},
                               {.fd = poller->notifier.fd, .events = POLLIN}};
    struct timespec timeout = clock_to_timespec(MAX(deadline - now, 0));
    if (ppoll(watched, LENGTH(watched), deadline == NEVER ? nullptr : &timeout, nullptr) <= 0)
        return 0;
    if (watched[1].revents)
        notifier_reset(&poller->notifier);
    return watched[0].revents;
}

int poller_sleep(struct poller *poller, int fd, short events, usec deadline)
{
    return poller_run_callback(poller, &deadline) ? poller_poll(poller, fd, events, deadline) : -1;
}

bool poller_wait_for_fd(struct poller *poller, int fd, short events, usec deadline,
                        struct error *error)
{
    do {
        int ready = poller_sleep(poller, fd, events, deadline);
        if (ready < 0)
            return error_set_cancelled(error);
        if (ready > 0)
            return true;
    } while (clock_now() < deadline);
    return error_set(error, ERROR_TRANSIENT, nullptr, "timed out");
}

bool poller_pause(struct poller *poller, usec deadline)
{
    struct error error = {};
    poller_wait_for_fd(poller, -1, 0, deadline, &error);
    return error.kind != ERROR_CANCELLED;
}

bool thread_start(pthread_t *thread, void *(*entry_point)(void *), void *argument)
{
    sigset_t all_signals, previous_mask;
    sigfillset(&all_signals);
    pthread_sigmask(SIG_SETMASK, &all_signals, &previous_mask);
    bool started = pthread_create(thread, nullptr, entry_point, argument) == 0;
    pthread_sigmask(SIG_SETMASK, &previous_mask, nullptr);
    if (started)
        pthread_setname_np(*thread, "warren-io");
    return started;
}
