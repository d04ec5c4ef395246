/* Wakes a thread that waits in poll. Signalling a signalled notifier makes no system call. */
#pragma once

#include <stdatomic.h>

struct notifier {
    int fd;
    atomic_bool is_signalled;
};

/* Call notifier_close even if this fails. */
bool notifier_open(struct notifier *notifier);
void notifier_close(struct notifier *notifier);

/* Call it after enqueuing the work. */
void notifier_signal(struct notifier *notifier);
/* Call it before checking for work, so that no signal is missed. */
void notifier_reset(struct notifier *notifier);
