/* Patches a flow's XML document to match its JSON form (flow_json.h). Everything else is preserved:
 * its name, comments, order, indentation and the spelling of unchanged values. */
#pragma once

#include "flow_json.h"
#include "host_error.h"

/* Also sets the error location of each node, allocated in `locations`: "input", "run", "output",
 * and "input.N" or "output.N" for the setting at index N in `flow_json`. */
bool flow_patch_apply(xmlNode *flow, const json_t *flow_json, GStringChunk *locations,
                      GError **error);

/* Serializes `document` in its original encoding, and with the line ends of `old_content`. */
GString *flow_patch_serialize(xmlDoc *document, warren_bytes old_content);
