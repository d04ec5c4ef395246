/* The connection test. It connects, and sends no request. */
#pragma once

#include <warren/plugin.h>

uint32_t test_connection(const warren_config *host_config, const warren_host *host);
