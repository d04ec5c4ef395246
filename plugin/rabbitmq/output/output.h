/* The output connector. */
#pragma once

#include <warren/plugin.h>

/* The ABI's `open` for the role WARREN_OUTPUT. */
uint32_t output_open(const warren_config *host_config, const warren_host *host,
                     warren_connector **connector);
