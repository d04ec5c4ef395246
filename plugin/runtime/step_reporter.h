/* Reports each step of a connection test or a declare to the host.
 *
 * A plugin numbers its steps from 0, in the order in which they run. The functions that report a
 * single step do nothing if `reporter` is null, so the code that connects also runs without a test.
 */
#pragma once

#include <warren/plugin.h>

#include "error.h"

struct step_reporter {
    const warren_host *host;
    unsigned next; /* the first step that has not been reported */
};

/* Returns the public name of `step`. Each plugin defines this function. */
const char *step_get_name(const struct step_reporter *reporter, unsigned step);

void step_report_passed(struct step_reporter *reporter, unsigned step, const char *format, ...)
    PRINTF_LIKE(3, 4);
void step_report_unverified(struct step_reporter *reporter, unsigned step, const char *format, ...)
    PRINTF_LIKE(3, 4);
void step_report_skipped(struct step_reporter *reporter, unsigned step, const char *reason);
/* Reports `reporter->next` as failed, and the steps after it, up to `last`, as skipped. */
void step_report_failed(struct step_reporter *reporter, const struct error *error, unsigned last);
