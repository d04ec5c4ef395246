/* The extension that lists the queues and the exchanges of a virtual host. */
#pragma once

#include <warren/plugin.h>

extern const warren_plugin_catalog catalog_extension;
