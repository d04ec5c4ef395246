/* The names of the queues that warren adds beside a user's queue. They are a stored format. */
#pragma once

#include "arena.h"

#define PARKING_SUFFIX ".failed"
#define RESTORE_SUFFIX ".restored"

/* Returns `base` followed by `suffix`. If that is too long for AMQP, a prefix of `base` and its
 * hash replace `base`. Returns null if `base` is null or memory runs out. */
const char *queue_name_derive(struct arena *arena, const char *base, const char *suffix);
