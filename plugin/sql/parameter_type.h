/* The type of a statement's parameter, and the values that the server would silently alter. */
#pragma once

#include <warren/plugin.h>

#include "arena.h"
#include "database.h"

struct parameter_type {
    Oid described_oid; /* as the server describes the parameter */
    Oid value_oid;     /* of one message's value, with domains resolved to their base type */
    const char *name;  /* of `value_oid`, with no length; null if it was not looked up */
    bool is_array;     /* whether `value_oid` is an array type */
    Oid element_oid;   /* if so, the type of its elements */
};

/* Sets all but `described_oid` to the base type of `oid`. `arena` holds the name. */
bool parameter_type_resolve(struct parameter_type *type, Oid oid, struct database *database,
                            struct arena *arena, struct error *error);

bool parameter_type_is_binary(const struct parameter_type *type);

/* Returns the reason that `value` cannot be stored unchanged, or null if only the server can check
 * it. */
const char *parameter_type_check_value(const struct parameter_type *type, warren_bytes value,
                                       bool is_crate);

/* For an xml column, converts a document with a byte-order mark or in another encoding to UTF-8, in
 * `arena`. Returns null, or the reason that it cannot. */
const char *parameter_type_convert_value(const struct parameter_type *type, warren_bytes *value,
                                         struct arena *arena);
