/* Reads the settings of the exchange, the queue and the bindings, which both roles have. */
#pragma once

#include "config.h"

/* Call it after config_begin. Errors go to settings_reject. */
void topology_config_read(struct config *config);
