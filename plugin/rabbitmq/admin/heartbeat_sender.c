#include "heartbeat_sender.h"

usec heartbeat_sender_send_due(struct heartbeat_sender *sender)
{
    usec main_due = connection_send_heartbeat(sender->main_connection);
    usec auxiliary_due = connection_send_heartbeat(sender->auxiliary_connection);
    return MIN(main_due, auxiliary_due);
}

static usec check_stop(void *context, usec)
{
    const struct heartbeat_sender *sender = context;
    return sender->is_stopping ? POLLER_CANCEL : NEVER;
}

static void *run_thread(void *argument)
{
    struct heartbeat_sender *sender = argument;
    /* Half of the shortest heartbeat, since a connection may open at any time. */
    while (poller_pause(&sender->poller, clock_now() + SECOND / 2)) {
        pthread_mutex_lock(&sender->connection_lock);
        heartbeat_sender_send_due(sender);
        pthread_mutex_unlock(&sender->connection_lock);
    }
    return nullptr;
}

bool heartbeat_sender_start(struct heartbeat_sender *sender)
{
    sender->connection_lock = (pthread_mutex_t)PTHREAD_MUTEX_INITIALIZER;
    sender->poller = (struct poller){.before_poll = check_stop, .context = sender};
    pthread_mutex_lock(&sender->connection_lock);
    if (notifier_open(&sender->poller.notifier) &&
        thread_start(&sender->thread, run_thread, sender))
        return true;
    pthread_mutex_unlock(&sender->connection_lock);
    notifier_close(&sender->poller.notifier);
    return false;
}

void heartbeat_sender_stop(struct heartbeat_sender *sender)
{
    sender->is_stopping = true;
    notifier_signal(&sender->poller.notifier);
    pthread_mutex_unlock(&sender->connection_lock);
    pthread_join(sender->thread, nullptr);
    notifier_close(&sender->poller.notifier);
    pthread_mutex_destroy(&sender->connection_lock);
}
