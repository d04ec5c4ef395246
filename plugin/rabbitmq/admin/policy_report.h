/* The steps of a connection test that need the management API. None of them can fail, since a flow
 * runs without that API. */
#pragma once

#include "queue.h"
#include "reconnector.h"

/* Reports the policies of `queue` and of its parking queue, and the bindings that are not named. */
void policy_report_steps(struct reconnector *reconnector, const struct queue_info *queue,
                         struct step_reporter *reporter);
