#include <stdio.h>
#include <string.h>

#include "steps.h"
#include "suite.h"

enum { TRANSCRIPT_SIZE = 256 };

/* Appends "NAME[SETTING][SETTING];" to the transcript. */
static void record_step(void *context, const warren_step *step)
{
    FILE *transcript = context;
    fputs(step->name, transcript);
    for (const char *const *name = step->settings; name && *name; name++)
        fprintf(transcript, "[%s]", *name);
    fputc(';', transcript);
}

static bool failure_is_reported_as(const char *setting, const char *expected)
{
    char text[TRANSCRIPT_SIZE] = "";
    FILE *transcript = fmemopen(text, sizeof text, "w");
    CHECK(transcript != nullptr);
    warren_host host = {.size = sizeof host, .context = transcript, .step = record_step};
    struct step_reporter reporter = {.host = &host, .next = STEP_CONNECT};
    struct error error;
    error_set(&error, ERROR_PERMANENT, setting, "failed");
    step_report_failed(&reporter, &error, STEP_TLS);
    fclose(transcript);
    return strcmp(text, expected) == 0;
}

TEST(only_the_failed_step_lists_its_settings)
{
    CHECK(failure_is_reported_as(nullptr, "connect;TLS;"));
    CHECK(failure_is_reported_as("url", "connect[url];TLS;"));
    CHECK(failure_is_reported_as("url or port", "connect[url][port];TLS;"));
    CHECK(failure_is_reported_as("url, port or order-by", "connect[url][port][order-by];TLS;"));
}
