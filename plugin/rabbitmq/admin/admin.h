/* The plugin's blocking calls. See the ABI for each. */
#pragma once

#include <warren/plugin.h>

uint32_t test_connection(const warren_config *given, const warren_host *host);
uint32_t declare_topology(const warren_config *given, const warren_host *host);
uint32_t browse_messages(const warren_config *given, const warren_host *host,
                         warren_browse *browse);
