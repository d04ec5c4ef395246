/* Starts the transfer of a request, and converts its end to an outcome. */
#pragma once

#include "session.h"

/* Returns false, after settling `request`, if it cannot start. */
bool transfer_start(struct session *session, struct request *request);
/* Settles and returns a request whose transfer has ended, or returns null. */
struct request *transfer_take_finished(struct session *session);
/* Ends the transfer without settling `request`. */
void transfer_cancel(struct session *session, struct request *request);
