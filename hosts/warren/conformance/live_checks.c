/* The checks that connect. An unavailable server fails none of them if the plugin reports it. */
#include <poll.h>

#include "checks.h"
#include "value.h"

enum { MAX_IDLE_DISPATCHES = 100000, CANARY = 0x5A };

constexpr usec CLOSE_TIMEOUT = 3 * SECOND;

/* Omits the settings that only the other role defines. */
static struct mock_host *create_configured_host(const struct plugin_under_test *target)
{
    struct mock_host *mock = mock_host_new(target->plugin, target->role);
    const struct mock_host *other =
        mock_host_new(target->plugin, target->role ^ (WARREN_INPUT | WARREN_OUTPUT));
    for (char *const *setting = target->settings; *setting; setting++) {
        char **pair = g_strsplit(*setting, "=", 2);
        if (descriptor_find_setting(&mock->descriptor, pair[0]) ||
            !descriptor_find_setting(&other->descriptor, pair[0]))
            mock_host_add_setting(mock, pair[0], pair[1]);
    }
    uint32_t status = CALL(mock->plugin, validate, &mock->config, &mock->host);
    if (status == WARREN_BAD_SETTINGS && mock->setting_error)
        check_skip("%s", mock->setting_error);
    REQUIRE(status == WARREN_OK && !mock->setting_error, "validate returned %u %s a bad_setting",
            status, mock->setting_error ? "after" : "without");
    return mock;
}

void check_connection_test(const struct plugin_under_test *target)
{
    struct mock_host *mock = create_configured_host(target);
    uint32_t status = CALL(mock->plugin, test_connection, &mock->config, &mock->host);
    REQUIRE(mock->step_count, "test_connection reported no step");
    REQUIRE(status == WARREN_OK ? !mock->failed_step_count
                                : status == WARREN_ERROR && mock->reported_error,
            "test_connection returned %u after %u failed steps", status, mock->failed_step_count);
    check_pass("its result agrees with its steps, of which %u of %u failed",
               mock->failed_step_count, mock->step_count);
}

void check_source(const struct plugin_under_test *target)
{
    struct mock_host *mock = create_configured_host(target);
    const warren_config *config = &mock->config;
    char name[2048] = "", second_name[sizeof name] = "";
    REQUIRE(CALL(mock->plugin, source, config, &mock->host, name, sizeof name) == WARREN_OK &&
                *name && memchr(name, '\0', sizeof name),
            "source gave no name");
    CALL(mock->plugin, source, config, &mock->host, second_name, sizeof second_name);
    REQUIRE(strcmp(name, second_name) == 0, "source gave two names for the same settings");

    memset(second_name, CANARY, sizeof second_name);
    uint32_t status = CALL(mock->plugin, source, config, &mock->host, second_name, 1);
    REQUIRE(second_name[1] == CANARY, "source wrote past the capacity that it was given");
    REQUIRE(status != WARREN_OK, "source returned WARREN_OK for a name that did not fit");
    check_pass("the name is stable, and stays within its buffer");
}

/* ---- Connectors ---- */

static struct mock_host *open_connector(const struct plugin_under_test *target)
{
    struct mock_host *mock = create_configured_host(target);
    uint32_t status = CALL(mock->plugin, open, &mock->config, &mock->host, &mock->connector);
    if (status == WARREN_BAD_SETTINGS && mock->setting_error) /* the settings may require a store */
        check_skip("%s", mock->setting_error);
    REQUIRE(status == WARREN_OK && mock->connector, "open returned %u for valid settings", status);
    return mock;
}

static bool is_readable(struct mock_host *mock, int milliseconds)
{
    struct pollfd request = {.fd = CALL(mock->plugin, fd, mock->connector), .events = POLLIN};
    check_set_location("with its fd unreadable, though a state was due");
    int count = poll(&request, 1, request.fd < 0 ? 0 : milliseconds);
    REQUIRE(request.fd >= 0 && !(request.revents & POLLNVAL), "its fd is not an open descriptor");
    return count > 0;
}

static void dispatch_connector(struct mock_host *mock)
{
    uint32_t state = CALL(mock->plugin, dispatch, mock->connector);
    REQUIRE(state == mock->state,
            "dispatch returned the state %u, but the last state callback had %u", state,
            mock->state);
}

static void wait_for_state(struct mock_host *mock, uint32_t min_state)
{
    while (mock->state < min_state)
        if (is_readable(mock, -1))
            dispatch_connector(mock);
}

static void stop_connector(struct mock_host *mock, usec timeout)
{
    CALL(mock->plugin, stop, mock->connector, (uint64_t)(timeout / MILLISECOND));
    wait_for_state(mock, WARREN_STOPPED);
}

static void check_fd_becomes_idle(struct mock_host *mock)
{
    for (unsigned i = 0; mock->state < WARREN_STOPPED && is_readable(mock, 0); i++) {
        REQUIRE(i < MAX_IDLE_DISPATCHES, "its fd stays readable, so a host would spin");
        dispatch_connector(mock);
    }
}

static void check_health(struct mock_host *mock)
{
    warren_health health;
    memset(&health, CANARY, sizeof health);
    health.size = offsetof(warren_health, received);
    CALL(mock->plugin, health, mock->connector, &health);
    REQUIRE(health.state >= WARREN_CONNECTING && health.state <= WARREN_BROKEN,
            "health gave no state");
    for (size_t offset = offsetof(warren_health, received); offset < sizeof health; offset++)
        REQUIRE(((char *)&health)[offset] == CANARY,
                "health wrote past the size that it was given");
}

/* Returns true if the connector became ready. */
static bool run_life_cycle(const struct plugin_under_test *target, struct mock_host *mock)
{
    wait_for_state(mock, WARREN_READY);
    bool ready = mock->state == WARREN_READY || mock->run_count;
    check_fd_becomes_idle(mock);
    check_health(mock);
    check_descriptors_are_cloexec();
    stop_connector(mock, target->timeout / 4);
    CALL(mock->plugin, close, mock->connector);
    return ready;
}

void check_life_cycle(const struct plugin_under_test *target)
{
    /* The first connector may open descriptors that its libraries keep permanently. */
    bool ready = run_life_cycle(target, open_connector(target));
    unsigned baseline_fd_count = count_open_descriptors();

    struct mock_host *first = open_connector(target), *second = open_connector(target);
    REQUIRE(first->connector != second->connector, "two calls of open gave the same connector");
    /* Each needs dispatching to connect, as it may ask for a credential. */
    wait_for_state(first, WARREN_READY);
    wait_for_state(second, WARREN_READY);
    run_life_cycle(target, first);
    run_life_cycle(target, second);

    /* A detached thread may close its descriptors shortly after `close` has returned. */
    for (usec deadline = clock_now() + CLOSE_TIMEOUT; count_open_descriptors() > baseline_fd_count;
         g_usleep(10000))
        REQUIRE(clock_now() < deadline, "close leaves descriptors open");
    check_pass("alone and concurrently, connectors %s, become idle, stop and close",
               ready ? "become ready" : "report that they cannot connect");
}

/* Returns the number of confirmed messages. */
static unsigned send_and_close(const struct plugin_under_test *target, bool drains)
{
    struct mock_host *mock = open_connector(target);
    wait_for_state(mock, WARREN_READY);
    bool accepted[TOKEN_COUNT];
    const warren_message message = {.body =
                                        bytes_from_string("{\"from\": \"warren plugins check\"}")};
    for (uint64_t token = 0; token < TOKEN_COUNT; token++) {
        uint32_t status = CALL(mock->plugin, send, mock->connector, &message, nullptr, token);
        accepted[token] = status == WARREN_OK;
        REQUIRE(accepted[token] || status == WARREN_FULL || status == WARREN_ERROR,
                "send returned %u", status);
    }
    if (drains)
        stop_connector(mock, mock->state == WARREN_READY ? target->timeout / 4 : 0);
    CALL(mock->plugin, close, mock->connector);
    for (uint64_t token = 0; token < TOKEN_COUNT; token++)
        REQUIRE(mock->outcome_counts[token] == accepted[token],
                "a message that send %s got %u outcomes by the end of %s",
                accepted[token] ? "accepted" : "did not accept", mock->outcome_counts[token],
                drains ? "a drain" : "an immediate close");
    return mock->confirmed_count;
}

void check_outcomes(const struct plugin_under_test *target)
{
    unsigned confirmed = send_and_close(target, true);
    send_and_close(target, false);
    check_pass("one for each message, in a drain (%u of %d confirmed) and in an immediate close",
               confirmed, TOKEN_COUNT);
}
