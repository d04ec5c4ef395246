#include "connection_test.h"

#include "connect.h"
#include "connector.h"
#include "statement.h"
#include "step_reporter.h"

struct test_report {
    struct step_reporter reporter;
    const struct config *config;
};

const char *step_get_name(const struct step_reporter *reporter, unsigned step)
{
    const struct config *config = CONTAINER_OF(reporter, struct test_report, reporter)->config;
    const char *const names[STEP_COUNT] = {
        [STEP_CONNECT] = "connect",
        [STEP_TLS] = "TLS",
        [STEP_LOGIN] = "login",
        [STEP_DATABASE] = "database",
        [STEP_ROWS] = config->table ? "table" : "statement",
    };
    return names[step];
}

static void report_completed_step(struct test_report *report, const struct database *database,
                                  enum step step)
{
    struct step_reporter *reporter = &report->reporter;
    const struct config *config = report->config;
    if (step == STEP_CONNECT)
        step_report_passed(reporter, step, "%s, port %s", config->server, config->port);
    else if (step == STEP_TLS && !config->truststore)
        step_report_skipped(reporter, step, "it is off");
    else if (step == STEP_TLS)
        step_report_passed(reporter, step, "verified with %s", config->truststore);
    else if (step == STEP_LOGIN)
        step_report_passed(reporter, step, "as %s", PQuser(database->connection));
    else if (step == STEP_DATABASE)
        step_report_passed(reporter, step, "%s, on %s", config->database,
                           database->is_crate ? "CrateDB, which cannot roll back" : "PostgreSQL");
    else
        step_report_passed(reporter, step, "%s can be written",
                           config->table ? config->table : "its rows");
}

/* `reached` is the step that failed with `error`, or STEP_COUNT if none did. */
static void report_steps(const struct config *config, const struct database *database,
                         enum step reached, const struct error *error)
{
    struct test_report report = {.reporter = {.host = &config->host}, .config = config};
    for (enum step step = STEP_CONNECT; step < reached; step++)
        report_completed_step(&report, database, step);
    if (reached != STEP_COUNT)
        step_report_failed(&report.reporter, error, STEP_ROWS);
}

static uint32_t run_steps(const struct config *config, struct event_queue *event_queue,
                          struct poller *poller)
{
    [[gnu::cleanup(database_close)]] struct database database = {
        .poller = poller, .deadline = clock_now() + config->connect_timeout};
    [[gnu::cleanup(statement_release)]] struct statement statement = {};
    struct error error = {};
    enum step reached;
    if (database_connect(&database, config, event_queue, &reached, &error) &&
        statement_prepare(&statement, &database, config, &error))
        reached = STEP_COUNT;
    report_steps(config, &database, reached, &error);
    if (reached == STEP_COUNT)
        return WARREN_OK;
    return config->host.step ? WARREN_ERROR
                             : host_log_error(&config->host, error_get_full_text(&error));
}

uint32_t test_connection(const warren_config *host_config, const warren_host *host)
{
    [[gnu::cleanup(config_release)]] struct config config;
    uint32_t status = config_load(&config, host_config, host);
    if (status != WARREN_OK)
        return status;

    struct event_queue event_queue;
    struct poller poller = {};
    bool resources_allocated = event_queue_open(&event_queue, &config.host, true);
    resources_allocated = notifier_open(&poller.notifier) && resources_allocated;
    status = resources_allocated ? run_steps(&config, &event_queue, &poller)
                                 : host_log_error(&config.host, OUT_OF_RESOURCES);
    notifier_close(&poller.notifier);
    event_queue_close(&event_queue);
    return status;
}
