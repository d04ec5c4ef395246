#include <poll.h>

#include "poller.h"
#include "suite.h"

/* A close waits for the server like this, with no `before_poll` that could cancel the wait. */
TEST(abort_cancels_a_wait_that_has_no_deadline)
{
    struct poller poller = {};
    struct error error = {};
    CHECK(notifier_open(&poller.notifier));
    poller_abort(&poller);
    CHECK(!poller_wait_for_fd(&poller, -1, POLLIN, NEVER, &error) && error.kind == ERROR_CANCELLED);
    notifier_close(&poller.notifier);
}
