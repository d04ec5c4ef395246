/* The JSON form of a flow file, without its secrets:
 *
 *   {"name": TEXT, "input": SIDE, "run": RUN, "call": SIDE, "output": SIDE, "output2": SIDE, ...}
 *   RUN is {"command": TEXT, "worker": BOOLEAN, "json": BOOLEAN}
 *   SIDE is {"plugin": TEXT, "settings": [{"name": TEXT, "value": TEXT, "at": NUMBER}, ...]}, and
 *   an output may have a "name".
 *
 * "at" is the index of the setting's element. The value of a secret is empty, and it has
 * "withheld" and possibly a "hint". flow_patch.h accepts the same form.
 */
#pragma once

#include <jansson.h>

#include "flow_file.h"

/* Converts the <flow> element to JSON. Sets `has_secret` if a value is withheld. */
json_t *flow_to_json(xmlNode *flow, bool *has_secret);
void flow_json_clear_cache(void);

/* Returns the first child element `name` of `parent`, or null. */
xmlNode *find_child_element(xmlNode *parent, const char *name);
/* Returns the <output> elements of `flow`. */
GPtrArray *find_outputs(xmlNode *flow);
const char *get_default_plugin(const xmlNode *connector);
/* Returns null if `plugin` is not installed, or has no setting `name` in `role`. */
const struct setting_definition *find_setting_definition(const char *plugin, uint32_t role,
                                                         const char *name);
bool run_is_worker(const xmlNode *run);
bool run_is_json(const xmlNode *run);
