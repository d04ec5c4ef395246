/* Reports to systemd, for a unit with Type=notify. */
#pragma once

/* Sends `state`, such as "READY=1", to $NOTIFY_SOCKET. Does nothing if that is not set. */
void readiness_notify(const char *state);
