/* A flag that the clients of one broker share: an exclusive queue, named after another queue. It
 * holds no message, one connection owns it, and the broker clears it when that connection ends. */
#pragma once

#include "connection.h"

enum flag_state {
    FLAG_CLEAR,
    FLAG_OWNED,       /* by this connection */
    FLAG_SET,         /* by another connection */
    FLAG_UNAVAILABLE, /* the user lacks the permission, or the name would be too long */
};

struct queue_flag {
    const char *queue, *suffix;
    enum flag_state state; /* as of the last call */
};

/* Each updates `flag->state`, and is false only if the connection fails. */
bool queue_flag_read(struct queue_flag *flag, struct connection *connection, usec deadline,
                     struct error *error);
bool queue_flag_acquire(struct queue_flag *flag, struct connection *connection, usec deadline,
                        struct error *error);
/* Does nothing unless the flag is FLAG_OWNED. */
bool queue_flag_release(struct queue_flag *flag, struct connection *connection, usec deadline,
                        struct error *error);
