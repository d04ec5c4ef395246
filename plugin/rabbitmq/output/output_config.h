/* Reads the settings of an output. */
#pragma once

#include "config.h"

/* Returns a WARREN_ status. Call config_release even on failure. See also config_begin. */
uint32_t output_config_load(struct config *config, const warren_config *host_config,
                            const warren_host *host, bool queue_optional);
