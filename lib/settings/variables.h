/* The variables of one message: NAME is a property, header.NAME a header, body the whole body,
 * body.PATH a field of a JSON body, and xpath:PATH a string from an XML body. */
#pragma once

#include "descriptor.h"
#include "json_field.h"
#include "xml_field.h"

/* The body is parsed once, when a variable first needs it. Set the first three members. */
struct variable_scope {
    const warren_message *message; /* gives the properties and the headers */
    warren_bytes body;
    struct arena *arena;
    struct json_t *json;
    struct xml_body *xml;
    bool is_invalid; /* an error was caused by the body's content, so a retry cannot help */
};

void variable_scope_release(struct variable_scope *scope);

/* Returns false, with the reason, unless `name` is well formed and known to the descriptor. */
bool variable_check_name(warren_bytes name, const struct descriptor *descriptor,
                         struct error *error);
bool variable_reads_body(warren_bytes name);
/* Fails only if the body cannot be read. Without `*is_found`, `value` is void. It is valid until
 * the scope is released. */
bool variable_find(struct variable_scope *scope, warren_bytes name, warren_value *value,
                   bool *is_found, struct error *error);
