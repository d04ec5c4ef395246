/* The connection test: connects as an output does, and reports each step to the host. */
#pragma once

#include <warren/plugin.h>

uint32_t test_connection(const warren_config *host_config, const warren_host *host);
