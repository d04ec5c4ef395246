/* The input connector. */
#pragma once

#include <warren/plugin.h>

/* The ABI's `open` for the role WARREN_INPUT. */
uint32_t input_open(const warren_config *given, const warren_host *host,
                    warren_connector **connector);
