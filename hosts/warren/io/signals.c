#include "signals.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/eventfd.h>

/* timeout(1) signals the process and then its group; the two signals count as one. */
constexpr usec DEBOUNCE_INTERVAL = 10 * MILLISECOND;
/* When a terminal closes, both the shell and the kernel send SIGHUP. */
constexpr usec HANGUP_DEBOUNCE_INTERVAL = 250 * MILLISECOND;

enum { GRACE_SECONDS = 3 };

static volatile sig_atomic_t signal_count, is_reload_requested;
static unsigned drain_seconds;
static int wakeup_fd;

static void on_signal(int signal_number)
{
    static usec last_signal_time;
    usec now = clock_now();
    if (signal_count && now - last_signal_time < (signal_number == SIGHUP ? HANGUP_DEBOUNCE_INTERVAL
                                                                          : DEBOUNCE_INTERVAL))
        return;
    last_signal_time = now;

    int saved_errno = errno;
    signal_count = signal_count + 1;
    alarm((signal_count == 1 ? drain_seconds : 0) + GRACE_SECONDS);
    eventfd_write(wakeup_fd, 1);
    errno = saved_errno;
}

static void on_reload_signal(int)
{
    int saved_errno = errno;
    is_reload_requested = true;
    eventfd_write(wakeup_fd, 1);
    errno = saved_errno;
}

static void on_alarm(int)
{
    _exit(EXIT_FAILURE);
}

static gboolean on_wakeup(int fd, GIOCondition, gpointer)
{
    eventfd_t wakeup_count;
    eventfd_read(fd, &wakeup_count);
    return G_SOURCE_CONTINUE;
}

void signals_install_handlers(usec drain_timeout)
{
    drain_seconds = (unsigned)MIN(drain_timeout / SECOND + GRACE_SECONDS, INT32_MAX);
    wakeup_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    g_unix_fd_add(wakeup_fd, G_IO_IN, on_wakeup, nullptr);

    struct sigaction action = {.sa_handler = on_signal, .sa_flags = SA_RESTART};
    sigfillset(&action.sa_mask);
    sigaction(SIGTERM, &action, nullptr);
    sigaction(SIGINT, &action, nullptr);
    struct sigaction inherited;
    if (sigaction(SIGHUP, nullptr, &inherited) == 0 && inherited.sa_handler != SIG_IGN)
        sigaction(SIGHUP, &action, nullptr);
    action.sa_handler = on_alarm;
    sigaction(SIGALRM, &action, nullptr);
}

void signals_reload_on_hangup(void)
{
    sigaction(SIGHUP, &(struct sigaction){.sa_handler = on_reload_signal, .sa_flags = SA_RESTART},
              nullptr);
}

bool signals_take_reload(void)
{
    if (!is_reload_requested)
        return false;
    is_reload_requested = false;
    return true;
}

int signals_get_count(void)
{
    return signal_count;
}
