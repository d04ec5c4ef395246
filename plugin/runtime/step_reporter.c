#include "step_reporter.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

struct setting_names {
    char storage[128];
    const char *items[8]; /* null-terminated; they point into `storage` */
};

/* Splits `text`, which has the form of error.setting: "a", "a or b" or "a, b or c". */
static void split_setting_names(const char *text, struct setting_names *names)
{
    size_t count = 0;
    char *position;
    snprintf(names->storage, sizeof names->storage, "%s", text);
    for (const char *word = strtok_r(names->storage, ", ", &position);
         word && count < LENGTH(names->items) - 1; word = strtok_r(nullptr, ", ", &position))
        if (strcmp(word, "or") != 0)
            names->items[count++] = word;
    names->items[count] = nullptr;
}

/* Completes `report`, which has its result, and passes it to the host. */
static void report_step(struct step_reporter *reporter, unsigned step, warren_step report)
{
    if (!reporter)
        return;
    struct setting_names names;
    if (report.setting) {
        split_setting_names(report.setting, &names);
        report.settings = names.items;
    }
    report.size = sizeof report;
    report.name = step_get_name(reporter, step);
    reporter->next = step + 1;
    if (reporter->host->step)
        reporter->host->step(reporter->host->context, &report);
}

PRINTF_LIKE(4, 0) static void report_success(struct step_reporter *reporter, unsigned step,
                                             uint64_t flags, const char *format, va_list arguments)
{
    char detail[2 * ERROR_TEXT_SIZE];
    vsnprintf(detail, sizeof detail, format, arguments);
    report_step(reporter, step,
                (warren_step){.result = WARREN_STEP_PASSED, .detail = detail, .flags = flags});
}

void step_report_passed(struct step_reporter *reporter, unsigned step, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_success(reporter, step, 0, format, arguments);
    va_end(arguments);
}

void step_report_unverified(struct step_reporter *reporter, unsigned step, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    report_success(reporter, step, WARREN_STEP_UNVERIFIED, format, arguments);
    va_end(arguments);
}

void step_report_skipped(struct step_reporter *reporter, unsigned step, const char *reason)
{
    report_step(reporter, step, (warren_step){.result = WARREN_STEP_SKIPPED, .detail = reason});
}

void step_report_failed(struct step_reporter *reporter, const struct error *error, unsigned last)
{
    report_step(reporter, MIN(reporter->next, last),
                (warren_step){.result = WARREN_STEP_FAILED,
                              .detail = error->text,
                              .setting = error->setting});
    while (reporter->next <= last)
        step_report_skipped(reporter, reporter->next, "an earlier step failed");
}
