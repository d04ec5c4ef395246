/* Reads the messages that a workflow returns, or that `send` is given, in the JSON form. */
#pragma once

#include "flow_config.h"
#include "message_json.h"

/* The property that names the only output of a message. */
#define OUTPUT_PROPERTY "output"

/* Returns false, with a suggestion in `error`, if `descriptor` has no property `name`. `hint` is
 * appended if no name is similar. */
bool validate_property_name(const struct descriptor *descriptor, warren_bytes name,
                            const char *hint, GError **error);

/* Both functions set the `messages` of `result`, in `arena`, or turn `result` into a failure.
 * `array` is a JSON array of messages, and `text` has any number of JSON objects. */
void result_read_array(const json_t *array, const struct flow_config *config, struct arena *arena,
                       warren_result *result);
void result_read_text(warren_bytes text, const struct flow_config *config, struct arena *arena,
                      warren_result *result);
