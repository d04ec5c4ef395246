/* Wraps the conforming plugin at $SOUND_PLUGIN, and injects the one fault that $FAULT names. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <warren/plugin.h>

static const warren_plugin *delegate;
static warren_host original_host;

static bool has_fault(const char *fault)
{
    const char *selected = getenv("FAULT");
    return selected && strcmp(selected, fault) == 0;
}

[[gnu::constructor]] static void on_load(void)
{
    while (has_fault("hangs"))
        pause();
    if (has_fault("ignores-sigpipe"))
        signal(SIGPIPE, SIG_IGN);
}

static const char *describe(uint32_t index)
{
    const char *dialog = getenv("DIALOG");
    return dialog && index == 0 ? dialog
                                : delegate->describe(has_fault("endless-dialogs") ? 0 : index);
}

static uint32_t validate(const warren_config *config, const warren_host *host)
{
    warren_host full_host = {};
    if (has_fault("crashes"))
        raise(SIGSEGV);
    if (has_fault("exits"))
        exit(0);
    if (has_fault("prints"))
        printf("\033[31mhello");
    if (has_fault("ignores-size") && host->size < sizeof full_host) {
        full_host = *host;
        full_host.size = sizeof full_host;
        host = &full_host;
    }
    if (has_fault("needs-callbacks") && host->size == sizeof full_host && !host->bad_setting)
        abort();
    uint32_t status = delegate->validate(config, has_fault("names-no-setting") ? &full_host : host);
    return has_fault("accepts-anything") ? WARREN_OK : status;
}

static uint32_t get_source(const warren_config *config, const warren_host *host, char *name,
                           uint64_t capacity)
{
    return delegate->source(config, host, name, has_fault("overruns-source") ? 100 : capacity);
}

static uint32_t test_connection(const warren_config *config, const warren_host *host)
{
    uint32_t status = delegate->test_connection(config, host);
    return has_fault("fails-in-silence") && status == WARREN_OK ? WARREN_ERROR : status;
}

static void on_sent(void *context, const warren_outcome *outcome)
{
    if (!has_fault("loses-outcomes"))
        original_host.sent(context, outcome);
    if (has_fault("repeats-outcomes"))
        original_host.sent(context, outcome);
}

static void *log_from_thread(void *unused)
{
    original_host.log(original_host.context, WARREN_LOG_INFO, "hello");
    return unused;
}

static void settle_without_reason(void *context, uint64_t id, uint32_t attempts,
                                  const warren_result *result)
{
    original_host.settle(context, id, attempts,
                         &(warren_result){.size = sizeof *result, .verdict = result->verdict});
}

static uint32_t open_connector(const warren_config *config, const warren_host *host,
                               warren_connector **connector)
{
    warren_host wrapped_host = original_host = *host;
    wrapped_host.sent = on_sent;
    if (has_fault("settles-without-reason"))
        wrapped_host.settle = settle_without_reason;
    uint32_t status = delegate->open(config, &wrapped_host, connector);
    if (status != WARREN_OK)
        return status;
    pthread_t thread;
    if (has_fault("calls-from-a-thread") &&
        pthread_create(&thread, nullptr, log_from_thread, nullptr) == 0)
        pthread_join(thread, nullptr);
    if (has_fault("inheritable-fd"))
        fcntl(delegate->fd(*connector), F_SETFD, 0);
    if (has_fault("leaks-fds"))
        eventfd(0, EFD_CLOEXEC);
    return status;
}

static int32_t get_fd(warren_connector *connector)
{
    static int always_readable;
    if (has_fault("spins") && !always_readable)
        always_readable = eventfd(1, EFD_CLOEXEC);
    return always_readable ? always_readable : delegate->fd(connector);
}

static void get_health(warren_connector *connector, warren_health *output)
{
    if (has_fault("overruns-health"))
        output->size = sizeof *output;
    delegate->health(connector, output);
}

static const void *abort_on_call(const char *)
{
    abort();
}

const warren_plugin *warren_plugin_entry(uint32_t major)
{
    static warren_plugin plugin;
    if (!has_fault("any-major") && major != WARREN_ABI_MAJOR + (uint32_t)has_fault("wrong-major"))
        return nullptr;
    warren_plugin_entry_fn *entry;
    /* NOLINTNEXTLINE(clang-analyzer-optin.taint.GenericTaint): the test names the file */
    *(void **)&entry = dlsym(dlopen(getenv("SOUND_PLUGIN"), RTLD_NOW), "warren_plugin_entry");
    delegate = entry(WARREN_ABI_MAJOR);
    plugin = *delegate;
    plugin.size = has_fault("short-table") ? 16 : sizeof plugin;
    if (has_fault("released-table")) {
        plugin.size = offsetof(warren_plugin, get_extension);
        plugin.get_extension = abort_on_call;
    }
    plugin.roles = has_fault("no-role") ? 0 : delegate->roles;
    plugin.version = has_fault("colours") ? "\033[31m" : delegate->version;
    plugin.resume = has_fault("null-member") ? nullptr : delegate->resume;
    plugin.describe = describe;
    plugin.validate = validate;
    plugin.source = get_source;
    plugin.test_connection = test_connection;
    plugin.open = open_connector;
    plugin.fd = get_fd;
    plugin.health = get_health;
    if (has_fault("input-only")) {
        plugin.roles = WARREN_INPUT;
        plugin.send = nullptr;
    }
    if (has_fault("output-only")) {
        plugin.roles = WARREN_OUTPUT;
        plugin.source = nullptr;
        plugin.browse = nullptr;
        plugin.finish = nullptr;
        plugin.resume = nullptr;
    }
    return &plugin;
}
