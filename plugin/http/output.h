/* The HTTP output's connector. */
#pragma once

#include <warren/plugin.h>

uint32_t output_open(const warren_config *host_config, const warren_host *host,
                     warren_connector **connector);

extern const warren_plugin_calls calls_extension;
