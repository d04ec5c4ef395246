/* Names what an input reads, so that a host can find its stored messages and its position. */
#pragma once

#include <warren/plugin.h>

/* Implements `warren_plugin.source`. Hosts store the name and hash it, so its text is frozen. */
uint32_t write_source_name(const warren_config *given, const warren_host *host, char *name,
                           uint64_t capacity);

extern const warren_plugin_identity identity_extension;
