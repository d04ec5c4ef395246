/* Reads a line of a worker's stdout, which is a JSON object, as a result. */
#pragma once

#include "result_json.h"

/* Returns an error message that suggests the right key if `answer` has a misspelled one, else null.
 * Logs each other unknown key under `subject`, unless it is in `logged_keys`, and adds it there. */
char *worker_answer_check_keys(const json_t *answer, GHashTable *logged_keys, const char *subject);
/* Returns false if `answer` is not a valid verdict. `result` points into `arena`. */
bool worker_answer_read(const json_t *answer, const struct flow_config *config, struct arena *arena,
                        warren_result *result);
