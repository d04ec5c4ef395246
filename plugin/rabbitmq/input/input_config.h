/* Reads the settings of an input. */
#pragma once

#include "config.h"

/* Returns a WARREN_ status. Release the config whatever it is. See config_begin for the rest. */
uint32_t input_config_load(struct config *config, const warren_config *given,
                           const warren_host *host, bool queue_optional);
