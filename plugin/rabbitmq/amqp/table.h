/* AMQP field tables, to and from the ABI's values. */
#pragma once

#include "codec.h"
#include "error.h"
#include "value.h"

/* Returns true if `encoded` starts with a well-formed table that nests no deeper than
 * WARREN_MAX_DEPTH. rabbitmq-c 0.11 recurses without limit, so nothing may reach its decoder
 * unchecked. */
bool table_is_safe(warren_bytes encoded);

/* Neither function copies strings. Everything else is allocated in `arena`. */
bool table_to_fields(const amqp_table_t *table, struct arena *arena, warren_fields *fields);
/* Fails on a value that would make the broker close the connection. */
bool table_from_fields(warren_fields fields, struct arena *arena, amqp_table_t *table,
                       struct error *error);
