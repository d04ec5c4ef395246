/* Runs a conformance check in a child process. The check fails if the plugin crashes, hangs, exits,
 * prints, changes signal handling or has descriptors without FD_CLOEXEC. The child exits at the
 * first result, so check code frees nothing. */
#pragma once

#include <glib.h>

#include "clock.h"

struct check_result {
    uint32_t status;   /* WARREN_STEP_PASSED, _FAILED or _SKIPPED */
    char detail[1024]; /* may quote the plugin */
};

/* Runs `body(context)` in a child for at most `timeout`. The calling process must be
 * single-threaded. `body` must end with check_pass(), check_skip() or check_fail(). */
struct check_result check_run_in_child(void (*body)(const void *context), const void *context,
                                       usec timeout);

/* ---- In the child process ---- */

/* Records `location`, such as "in open", for the report of a crash or a hang. */
void check_set_location(const char *location);
/* Fails the check if an open descriptor lacks FD_CLOEXEC. */
void check_descriptors_are_cloexec(void);
unsigned count_open_descriptors(void);

[[noreturn]] void check_pass(const char *format, ...) G_GNUC_PRINTF(1, 2);
[[noreturn]] void check_skip(const char *format, ...) G_GNUC_PRINTF(1, 2);
/* May be called from any thread. */
[[noreturn]] void check_fail(const char *format, ...) G_GNUC_PRINTF(1, 2);

#define REQUIRE(condition, ...) ((condition) ? (void)0 : check_fail(__VA_ARGS__))
