/* Formats the health of flows for /metrics and /healthz. */
#pragma once

#include "supervisor.h"

/* Appends the metrics of its flows to `out` in the Prometheus text format. */
void format_metrics(GString *out, const struct supervisor *supervisor);
/* Appends one line per connector, with the cause if it is not ready. Returns true if all are ready,
 * or paused by an operator, and stderr is not stalled. */
bool format_health(GString *out, const struct supervisor *supervisor);
