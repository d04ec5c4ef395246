#include "notifier.h"

#include <sys/eventfd.h>
#include <unistd.h>

bool notifier_open(struct notifier *notifier)
{
    atomic_init(&notifier->is_signalled, false);
    notifier->fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    return notifier->fd >= 0;
}

void notifier_close(struct notifier *notifier)
{
    if (notifier->fd >= 0)
        close(notifier->fd);
    notifier->fd = -1;
}

void notifier_signal(struct notifier *notifier)
{
    if (!atomic_exchange(&notifier->is_signalled, true))
        eventfd_write(notifier->fd, 1);
}

void notifier_reset(struct notifier *notifier)
{
    eventfd_t count;
    eventfd_read(notifier->fd, &count);
    atomic_store(&notifier->is_signalled, false);
}
