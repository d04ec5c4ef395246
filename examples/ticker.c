/* A complete plugin: an input that produces the messages 1, 2, 3... with a pause before each.
 * A number whose run fails is retried. docs/plugins.md builds, checks and runs it.
 *
 * It needs no thread. Its descriptor is a timer, which expires whenever dispatch has work.
 */
#include <inttypes.h>
#include <pthread.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/timerfd.h>
#include <time.h>
#include <unistd.h>

#include <warren/plugin.h>

#define DEFAULT_PAUSE "1000"

static const char dialog[] =
    "<dialog name='ticker' label='Ticker'>"
    "<field name='pause' type='integer' label='Pause' min='1' max='1000000' "
    "default='" DEFAULT_PAUSE "'><help>Milliseconds before each message.</help></field>"
    "</dialog>";

struct warren_connector {
    warren_host host;
    uint64_t pause, limit;
    int timer;

    char digits[24];
    warren_message message;
    const warren_message *messages[1];
    warren_run run;

    pthread_mutex_t lock; /* for the rest, as stop, health and finish come from any thread */
    uint32_t state, attempt;
    bool running;
    uint64_t done;
    uint64_t next_run, deadline; /* in milliseconds; WARREN_FOREVER for no deadline */
    bool stopping;
};

/* ---- Settings ---- */

/* An older host's struct is shorter, and its missing members must read as zero. */
static warren_host read_host(const warren_host *given)
{
    warren_host host = {};
    memcpy(&host, given, given->size < sizeof host ? given->size : sizeof host);
    return host;
}

static warren_status log_error(const warren_host *given, const char *message)
{
    warren_host host = read_host(given);
    if (host.log)
        host.log(host.context, WARREN_LOG_ERROR, message);
    return WARREN_ERROR;
}

/* Returns 0 unless `value` is a number within the dialog's limits. */
static uint64_t read_pause(const warren_value *value)
{
    uint64_t number = 0;
    for (uint64_t i = 0; value->type == WARREN_TEXT && i < value->as.bytes.size; i++) {
        char digit = value->as.bytes.data[i];
        if (digit < '0' || digit > '9' ||
            (number = 10 * number + (uint64_t)(digit - '0')) > 1000000)
            return 0;
    }
    return number;
}

static warren_status read_settings(const warren_config *config, const warren_host *given,
                                   uint64_t *pause)
{
    warren_host host = read_host(given);
    warren_status status = WARREN_OK;
    *pause = strtoull(DEFAULT_PAUSE, nullptr, 10);
    for (uint64_t i = 0; i < config->settings.count; i++) {
        const warren_field *setting = &config->settings.items[i];
        char name[64];
        snprintf(name, sizeof name, "%.*s", (int)setting->name.size, setting->name.data);
        bool known = strcmp(name, "pause") == 0;
        if (known && (*pause = read_pause(&setting->value)))
            continue;
        status = WARREN_BAD_SETTINGS;
        if (host.bad_setting)
            host.bad_setting(host.context, (int64_t)i, name,
                             known ? "must be a number from 1 to 1000000" : "no such setting");
    }
    return config->role == WARREN_INPUT ? status : log_error(given, "a ticker is an input");
}

static const char *describe(uint32_t index)
{
    return index == 0 ? dialog : nullptr;
}

static warren_status validate(const warren_config *config, const warren_host *host)
{
    return read_settings(config, host, &(uint64_t){});
}

static warren_status get_source(const warren_config *, const warren_host *host, char *name,
                                uint64_t capacity)
{
    return (uint64_t)snprintf(name, capacity, "ticker") < capacity
               ? WARREN_OK
               : log_error(host, "the source's name does not fit");
}

static warren_status test_connection(const warren_config *config, const warren_host *given)
{
    warren_host host = read_host(given);
    warren_status status = validate(config, given);
    warren_step step = {.size = sizeof step,
                        .result = WARREN_STEP_PASSED,
                        .name = "settings",
                        .detail = "there is no server"};
    if (status == WARREN_OK && host.step)
        host.step(host.context, &step);
    return status;
}

static warren_status browse(const warren_config *, const warren_host *host, warren_browse *)
{
    return log_error(host, "a ticker keeps no messages");
}

/* ---- The connector ---- */

static uint64_t get_time(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000 + (uint64_t)time.tv_nsec / 1000000;
}

/* When dispatch next has work. With the lock held. */
static uint64_t get_due_time(const warren_connector *ticker)
{
    if (ticker->state >= WARREN_STOPPED)
        return WARREN_FOREVER;
    if (ticker->running)
        return ticker->deadline;
    return ticker->stopping || ticker->state == WARREN_CONNECTING ? 1 : ticker->next_run;
}

/* Setting the timer also makes its descriptor unreadable until it expires. */
static void unlock_and_set_timer(warren_connector *ticker)
{
    uint64_t time = get_due_time(ticker) == WARREN_FOREVER ? 0 : get_due_time(ticker);
    struct itimerspec expiry = {.it_value = {(time_t)(time / 1000), (long)(time % 1000) * 1000000}};
    timerfd_settime(ticker->timer, TFD_TIMER_ABSTIME, &expiry, nullptr);
    pthread_mutex_unlock(&ticker->lock);
}

static warren_status open_ticker(const warren_config *config, const warren_host *host,
                                 warren_connector **connector)
{
    uint64_t pause;
    warren_status status = read_settings(config, host, &pause);
    if (status != WARREN_OK)
        return status;
    if (!read_host(host).run_workflow)
        return log_error(host, "the host runs no workflows");
    warren_connector *ticker = calloc(1, sizeof *ticker);
    if (!ticker || (ticker->timer = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC)) < 0) {
        free(ticker);
        return log_error(host, "out of memory or descriptors");
    }
    ticker->host = read_host(host);
    ticker->pause = pause;
    ticker->limit = config->limit;
    ticker->messages[0] = &ticker->message;
    ticker->state = WARREN_CONNECTING;
    ticker->next_run = get_time() + pause;
    ticker->deadline = WARREN_FOREVER;
    pthread_mutex_init(&ticker->lock, nullptr);
    pthread_mutex_lock(&ticker->lock);
    unlock_and_set_timer(ticker);
    *connector = ticker;
    return WARREN_OK;
}

static int32_t get_fd(warren_connector *ticker)
{
    return ticker->timer;
}

static void finish(warren_connector *ticker, warren_run *, const warren_result *result)
{
    if (result->size > offsetof(warren_result, each) && result->each) /* a run has one message */
        result = result->each;
    if (result->verdict == WARREN_PENDING || result->verdict == WARREN_HANDED_ON)
        return;
    pthread_mutex_lock(&ticker->lock);
    ticker->running = false;
    ticker->next_run = get_time() + ticker->pause;
    if (result->verdict == WARREN_DONE) {
        ticker->attempt = 0;
        ticker->stopping |= ++ticker->done == ticker->limit;
    } else if (result->verdict != WARREN_LATER) {
        ticker->attempt++;
    }
    unlock_and_set_timer(ticker);
}

/* Decides under the lock and calls back outside it, since a callback may call finish or stop. */
static warren_state dispatch(warren_connector *ticker)
{
    static const char *const details[] = {[WARREN_READY] = "ticking",
                                          [WARREN_STOPPED] = "stopped",
                                          [WARREN_BROKEN] = "a run outlasted the drain"};
    const warren_host *host = &ticker->host;
    pthread_mutex_lock(&ticker->lock);
    warren_state previous_state = ticker->state;
    bool is_due = get_due_time(ticker) <= get_time();
    if (is_due)
        ticker->state = !ticker->stopping ? WARREN_READY
                        : ticker->running ? WARREN_BROKEN
                                          : WARREN_STOPPED;
    warren_state state = ticker->state;
    bool starts_run = is_due && state == previous_state;
    if (starts_run) {
        int length = snprintf(ticker->digits, sizeof ticker->digits, "%" PRIu64, ticker->done + 1);
        ticker->message.body = (warren_bytes){ticker->digits, (uint64_t)length};
        ticker->run =
            (warren_run){sizeof ticker->run, ticker->attempt + 1, ticker->messages, .count = 1};
        ticker->running = true;
    }
    unlock_and_set_timer(ticker);

    if (state != previous_state && host->state)
        host->state(host->context, state, details[state]);
    if (starts_run) {
        warren_verdict verdict = host->run_workflow(host->context, &ticker->run);
        finish(ticker, &ticker->run, &(warren_result){sizeof(warren_result), .verdict = verdict});
    }
    return state;
}

static void stop(warren_connector *ticker, uint64_t milliseconds)
{
    pthread_mutex_lock(&ticker->lock);
    uint64_t time = get_time();
    ticker->stopping = true;
    if (ticker->deadline > time && milliseconds < ticker->deadline - time)
        ticker->deadline = time + milliseconds;
    unlock_and_set_timer(ticker);
}

static void close_ticker(warren_connector *ticker)
{
    close(ticker->timer);
    pthread_mutex_destroy(&ticker->lock);
    free(ticker);
}

static void get_health(warren_connector *ticker, warren_health *health_out)
{
    pthread_mutex_lock(&ticker->lock);
    warren_health current = {.state = ticker->state, .done = ticker->done};
    pthread_mutex_unlock(&ticker->lock);
    current.size = health_out->size < sizeof current ? health_out->size : sizeof current;
    memcpy(health_out, &current, current.size);
}

static warren_status resume(warren_connector *ticker, const warren_message *, uint64_t)
{
    return log_error(&ticker->host, "a ticker has no asynchronous mode");
}

const warren_plugin *warren_plugin_entry(uint32_t major)
{
    static const warren_plugin plugin = {
        .size = sizeof plugin,
        .roles = WARREN_INPUT,
        .name = "ticker",
        .version = "1.0",
        .describe = describe,
        .validate = validate,
        .source = get_source,
        .test_connection = test_connection,
        .declare = test_connection,
        .browse = browse,
        .open = open_ticker,
        .fd = get_fd,
        .dispatch = dispatch,
        .stop = stop,
        .close = close_ticker,
        .health = get_health,
        .finish = finish,
        .resume = resume,
        /* `send` stays NULL, since this plugin has no output. */
    };
    return major == WARREN_ABI_MAJOR ? &plugin : nullptr;
}
