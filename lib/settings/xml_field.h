/* Reads a string from an XML body, with XPath 1.0. Nothing outside the body is ever loaded. */
#pragma once

#include "arena.h"
#include "error.h"
#include "value.h"

struct xml_body;

/* Returns null, with the position in `error`, unless `body` is well-formed and declares no
 * entities. */
struct xml_body *xml_field_parse(warren_bytes body, struct error *error);
void xml_field_release(struct xml_body *body);

bool xml_field_is_valid_path(warren_bytes path);
/* Sets `text`, in `arena`, to the string value of `path`. Its data is null if that selects no node.
 * A path may use the prefixes that the root element declares, and needs none for a default
 * namespace. */
bool xml_field_find(struct xml_body *body, warren_bytes path, struct arena *arena,
                    warren_bytes *text, struct error *error);
