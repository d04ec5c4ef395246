/* Reads the settings of either role, for the calls that take both. */
#pragma once

#include "input_config.h"
#include "output_config.h"

static inline uint32_t role_config_load(struct config *config, const warren_config *given,
                                        const warren_host *host, bool queue_optional)
{
    return given->role == WARREN_OUTPUT ? output_config_load(config, given, host, queue_optional)
                                        : input_config_load(config, given, host, queue_optional);
}
