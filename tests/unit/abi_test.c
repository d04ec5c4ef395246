/* The plugin as a host meets it: through dlopen. */
#include <dirent.h>
#include <dlfcn.h>
#include <malloc.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "macros.h"
#include "suite.h"
#include "value.h"

enum { POLL_TIMEOUT_MS = 60000, MESSAGE_COUNT = 200 };

static struct test_host {
    void *library;
    const warren_plugin *plugin;
    warren_connector *connector;
    pthread_t host_thread;
    char queue[32];
    warren_field settings[5];
    warren_config config;
    warren_host host;

    unsigned outcomes[WARREN_UNCERTAIN + 1], runs, wrong_thread_count;
    int64_t bad_index;
    warren_run *pending[MESSAGE_COUNT];
} host_state;

static void check_thread(void)
{
    host_state.wrong_thread_count += !pthread_equal(pthread_self(), host_state.host_thread);
}

static void on_bad_setting(void *, int64_t index, const char *, const char *)
{
    host_state.bad_index = index;
}

static void on_sent(void *, const warren_outcome *outcome)
{
    check_thread();
    host_state.outcomes[outcome->outcome]++;
}

static uint32_t keep_run_pending(void *, warren_run *run)
{
    check_thread();
    host_state.pending[host_state.runs++] = run;
    return WARREN_HANDED_ON;
}

static void add_setting(const char *name, const char *text)
{
    host_state.settings[host_state.config.settings.count++] =
        make_field(name, value_from_text(bytes_from_string(text)));
}

static void load_plugin(uint32_t role, const char *url)
{
    host_state = (struct test_host){
        .library = dlopen("./rabbitmq.so", RTLD_NOW),
        .host_thread = pthread_self(),
        .config = {sizeof host_state.config, role, .settings.items = host_state.settings},
        .host = {sizeof host_state.host, .bad_setting = on_bad_setting,
                 .run_workflow = keep_run_pending, .sent = on_sent},
    };
    CHECK(host_state.library != nullptr);
    warren_plugin_entry_fn *entry = dlsym(host_state.library, "warren_plugin_entry");
    CHECK(entry && !entry(WARREN_ABI_MAJOR + 1) && (host_state.plugin = entry(WARREN_ABI_MAJOR)));
    snprintf(host_state.queue, sizeof host_state.queue, "abi-%d", getpid());
    add_setting("url", url);
    add_setting("queue", host_state.queue);
}

static void open_connector(void)
{
    CHECK(host_state.plugin->open(&host_state.config, &host_state.host, &host_state.connector) ==
          WARREN_OK);
}

static void unload_plugin(void)
{
    host_state.plugin->close(host_state.connector);
    CHECK(dlclose(host_state.library) == 0 && host_state.wrong_thread_count == 0);
}

static uint32_t dispatch(void)
{
    CHECK(poll(&(struct pollfd){host_state.plugin->fd(host_state.connector), POLLIN, 0}, 1,
               POLL_TIMEOUT_MS) == 1);
    return host_state.plugin->dispatch(host_state.connector);
}

static void wait_for_state(uint32_t state)
{
    while (dispatch() != state)
        continue;
}

/* A port of ours that refuses connections. */
static int reserve_port(char url[32])
{
    struct sockaddr_in address = {AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM, 0);
    CHECK(fd >= 0);
    CHECK(bind(fd, (struct sockaddr *)&address, sizeof address) == 0);
    CHECK(getsockname(fd, (struct sockaddr *)&address, &(socklen_t){sizeof address}) == 0);
    snprintf(url, 32, "localhost:%u", ntohs(address.sin_port));
    return fd;
}

static unsigned count_descriptors(void)
{
    unsigned count = 0;
    DIR *directory = opendir("/proc/self/fd");
    CHECK(directory != nullptr);
    while (readdir(directory))
        count++;
    closedir(directory);
    return count;
}

TEST(invalid_setting_is_reported_with_its_index)
{
    load_plugin(WARREN_INPUT, "localhost");
    CHECK(host_state.plugin->validate(&host_state.config, &host_state.host) == WARREN_OK);
    add_setting("attempts", "many");
    CHECK(host_state.plugin->open(&host_state.config, &host_state.host, &host_state.connector) ==
          WARREN_BAD_SETTINGS);
    CHECK(host_state.bad_index == 2 && !host_state.connector);
    unload_plugin();
}

TEST(shorter_host_struct_is_accepted_and_lacks_its_later_callbacks)
{
    load_plugin(WARREN_INPUT, "localhost");
    host_state.host.size = offsetof(warren_host, sent);
    memset(&host_state.host.sent, 0xFF, sizeof host_state.host - host_state.host.size);
    add_setting("synchronous", "false");
    CHECK(host_state.plugin->open(&host_state.config, &host_state.host, &host_state.connector) ==
          WARREN_BAD_SETTINGS);
    CHECK(host_state.bad_index == 2);
    unload_plugin();
}

TEST(send_applies_backpressure_and_close_reports_every_outcome)
{
    char url[32];
    int port = reserve_port(url);
    unsigned accepted = 0;
    load_plugin(WARREN_OUTPUT, url);
    open_connector();
    while (host_state.plugin->send(host_state.connector, &(warren_message){}, nullptr, accepted) ==
           WARREN_OK)
        accepted++;
    wait_for_state(WARREN_DISCONNECTED);
    warren_health health = {.size = sizeof health};
    host_state.plugin->health(host_state.connector, &health);
    CHECK(health.unfinished == accepted && strstr(health.last_error, "cannot connect"));
    unload_plugin();
    CHECK(accepted > 0 && host_state.outcomes[WARREN_NOT_SENT] == accepted);
    close(port);
}

static void publish_messages(unsigned count)
{
    load_plugin(WARREN_OUTPUT, broker_url);
    open_connector();
    for (unsigned i = 0; i < count; i++)
        CHECK(host_state.plugin->send(host_state.connector, &(warren_message){}, nullptr, i) ==
              WARREN_OK);
    host_state.plugin->stop(host_state.connector, WARREN_FOREVER);
    wait_for_state(WARREN_STOPPED);
    CHECK(host_state.outcomes[WARREN_CONFIRMED] == count);
    unload_plugin();
}

static void *finish_runs_in_reverse(void *argument)
{
    for (unsigned i = MESSAGE_COUNT; i--;)
        host_state.plugin->finish(host_state.connector, host_state.pending[i],
                                  &(warren_result){sizeof(warren_result), .verdict = WARREN_DONE});
    return argument;
}

BROKER_TEST(runs_can_be_finished_from_another_thread_in_any_order)
{
    publish_messages(MESSAGE_COUNT);
    load_plugin(WARREN_INPUT, broker_url);
    host_state.config.limit = MESSAGE_COUNT;
    add_setting("prefetch", "1000");
    open_connector();
    while (host_state.runs < MESSAGE_COUNT)
        dispatch();
    pthread_t thread;
    CHECK(pthread_create(&thread, nullptr, finish_runs_in_reverse, nullptr) == 0);
    wait_for_state(WARREN_STOPPED);
    pthread_join(thread, nullptr);

    warren_browse browse = {sizeof browse, .place = WARREN_QUEUED};
    CHECK(host_state.plugin->browse(&host_state.config, &host_state.host, &browse) == WARREN_OK &&
          browse.depth == 0);
    unload_plugin();
}

static uint32_t fail_with_memo_then_return_zero(void *, warren_run *run)
{
    host_state.runs += run->attempt == host_state.runs + 1 &&
                       bytes_equal_string(run->memo, run->attempt == 2 ? "memo" : "");
    if (run->attempt > 1)
        return run->attempt == 2 ? 0 : WARREN_DONE;
    host_state.plugin->finish(host_state.connector, run,
                              &(warren_result){sizeof(warren_result), WARREN_FAILED, "no",
                                               .memo = bytes_from_string("memo")});
    return WARREN_PENDING;
}

BROKER_TEST(zero_verdict_fails_and_memo_reaches_next_attempt)
{
    publish_messages(1);
    load_plugin(WARREN_INPUT, broker_url);
    host_state.config.limit = 1;
    host_state.host.run_workflow = fail_with_memo_then_return_zero;
    add_setting("retry-delay", "1ms");
    open_connector();
    wait_for_state(WARREN_STOPPED);
    CHECK(host_state.runs == 3);
    unload_plugin();
}

static const char *persist_without_ids(void *, const warren_message *const *, uint64_t count,
                                       uint64_t *ids)
{
    for (uint64_t i = 1; i < count; i++)
        ids[i] = i;
    return nullptr;
}

static void count_settle(void *, uint64_t, uint32_t, const warren_result *)
{
    host_state.runs++;
}

static uint32_t discard_entry(void *, const warren_entry *)
{
    return WARREN_DISCARD;
}

BROKER_TEST(persist_that_returns_null_without_every_id_acknowledges_nothing)
{
    publish_messages(1);
    load_plugin(WARREN_INPUT, broker_url);
    host_state.host.persist = persist_without_ids;
    host_state.host.settle = count_settle;
    add_setting("synchronous", "false");
    open_connector();
    wait_for_state(WARREN_PAUSED);
    warren_health health = {.size = sizeof health};
    host_state.plugin->health(host_state.connector, &health);
    CHECK(strstr(health.cause, "no id") && host_state.runs == 0);
    host_state.plugin->stop(host_state.connector, WARREN_FOREVER);
    wait_for_state(WARREN_STOPPED);
    unload_plugin();

    load_plugin(WARREN_INPUT, broker_url);
    host_state.config.limit = 1;
    open_connector();
    while (!host_state.runs)
        dispatch();
    host_state.plugin->finish(host_state.connector, host_state.pending[0],
                              &(warren_result){sizeof(warren_result), .verdict = WARREN_DONE});
    wait_for_state(WARREN_STOPPED);
    unload_plugin();
}

/* What lies beyond `size` is not zero, and would be taken for a pointer. */
static void answer_with_short_credential(void *, const char *, warren_answer *answer, void *request)
{
    warren_credential credential = {.size = offsetof(warren_credential, file),
                                    .status = WARREN_OK,
                                    .login = bytes_from_string("guest"),
                                    .secret = bytes_from_string("guest")};
    memset(&credential.file, 0x7F, sizeof credential.file);
    answer(request, &credential);
}

BROKER_TEST(shorter_browse_and_credential_are_accessed_within_their_size)
{
    publish_messages(0);
    load_plugin(WARREN_INPUT, broker_url);
    host_state.host.lookup_credential = answer_with_short_credential;
    add_setting("credential", "short");
    warren_browse browse = {.size = offsetof(warren_browse, consumers),
                            .place = WARREN_PARKED,
                            .visit = discard_entry,
                            .depth = 7,
                            .consumers = 7,
                            .restored = 7,
                            .discarded = 7};
    CHECK(host_state.plugin->browse(&host_state.config, &host_state.host, &browse) == WARREN_OK);
    CHECK(browse.size == offsetof(warren_browse, consumers) && browse.depth == 0);
    CHECK(browse.consumers == 7 && browse.restored == 7 && browse.discarded == 7);
    unload_plugin();
}

BROKER_TEST(repeated_loading_leaks_no_descriptor_or_memory)
{
    unsigned descriptors = 0;
    size_t heap = 0;
    for (unsigned round = 0; round < 1020; round++) {
        if (round == 20) {
            descriptors = count_descriptors();
            heap = mallinfo2().uordblks;
        }
        load_plugin(round % 2 ? WARREN_INPUT : WARREN_OUTPUT, broker_url);
        open_connector();
        if (round % 10 < 2) /* the others are closed in the middle of connecting */
            wait_for_state(WARREN_READY);
        unload_plugin();
    }
    CHECK(count_descriptors() == descriptors);
    CHECK(mallinfo2().uordblks < heap + 16000);
}
