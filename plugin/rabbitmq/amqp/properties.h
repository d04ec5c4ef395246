/* A message's AMQP properties, to and from the ABI's named values. */
#pragma once

#include "table.h"

/* Carries the user-id of a republished message; the broker would reject another user's. */
#define USER_ID_HEADER "x-warren-user-id"

/* Returns an upper bound on the number of fields that properties_decode appends. */
size_t properties_count(warren_bytes encoded);
/* Appends to `fields`, whose length is `count`. Strings stay in `encoded`; the pool is scratch.
 * Returns null, or why the bytes cannot be read. */
const char *properties_decode(warren_bytes encoded, amqp_pool_t *pool, struct arena *arena,
                              warren_field *fields, uint64_t *count, warren_fields *headers);

/* Converts `field` to the property's type. Fails on a value that the broker would reject. */
bool properties_set(amqp_basic_properties_t *properties, const warren_field *field,
                    struct arena *arena, struct error *error);
bool properties_set_headers(amqp_basic_properties_t *properties, warren_fields headers,
                            struct arena *arena, struct error *error);

/* Returns true if the property `name` describes the delivery, and is never published. */
static inline bool property_is_of_delivery(warren_bytes name)
{
    return bytes_equal_string(name, "exchange") || bytes_equal_string(name, "routing-key") ||
           bytes_equal_string(name, "redelivered");
}
