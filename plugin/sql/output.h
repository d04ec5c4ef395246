/* The host-thread side of the output: converts messages to rows, and reports their outcomes. */
#pragma once

#include <warren/plugin.h>

uint32_t output_open(const warren_config *host_config, const warren_host *host,
                     warren_connector **connector);
