/* The host's credential lookup. It searches the Credentials Manager, then systemd's credentials,
 * then a directory of mounted secrets. Only fetched tokens are cached, so a change takes effect at
 * the next connect. */
#pragma once

#include <warren/plugin.h>

#include "host_error.h"

/* Accepts letters, digits and . _ - @, but no leading dot, because `name` is also a file name. */
bool credential_validate_name(const char *name, GError **error);
void credentials_answer(const char *name, warren_answer *answer, void *request);
