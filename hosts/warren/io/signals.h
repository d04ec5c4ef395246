/* Handles SIGTERM, SIGINT and SIGHUP: the first signal requests a drain, and the second an
 * immediate stop. SIGHUP stays ignored if it was ignored at start-up, as under nohup. */
#pragma once

#include "clock.h"

/* Installs handlers that wake the main loop. If the loop is blocked, as in a write to an
 * unavailable file system, SIGALRM ends the process shortly after `drain_timeout`. */
void signals_install_handlers(usec drain_timeout);
/* From here on SIGHUP requests a reload, and not a drain. Call it after the above. */
void signals_reload_on_hangup(void);
/* Returns true if a reload was requested since the last call. */
bool signals_take_reload(void);
/* Returns the number of signals received. */
int signals_get_count(void);
