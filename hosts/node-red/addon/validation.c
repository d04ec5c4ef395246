/* Validates settings synchronously, and runs the connection test in Node's thread pool. */
#include <stdlib.h>

#include "event_buffer.h"
#include "exports.h"

napi_value addon_validate(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct reader reader = call_create_reader(&call, 0);
    struct event_buffer event_buffer;
    warren_config config;
    napi_value events = nullptr;
    event_buffer_init(&event_buffer);
    if (call_read_config(&call, &reader, &config)) {
        call.plugin->validate(&config, &event_buffer.host);
        events = call_take_buffer(&call, &event_buffer.events);
    }
    event_buffer_release(&event_buffer);
    reader_release(&reader);
    return events;
}

/* Returns an empty string if the settings are invalid; connector_open() reports the errors. */
napi_value addon_get_source(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct reader reader = call_create_reader(&call, 0);
    const warren_host silent_host = {.size = sizeof silent_host};
    warren_config config;
    char name[2048];
    napi_value text = nullptr;
    if (call_read_config(&call, &reader, &config) && call_check_role(&call, WARREN_INPUT)) {
        bool has_name = call.plugin->source(&config, &silent_host, name, sizeof name) == WARREN_OK;
        napi_create_string_utf8(env, has_name ? name : "", NAPI_AUTO_LENGTH, &text);
    }
    reader_release(&reader);
    return text;
}

struct connection_test {
    typeof((warren_plugin){}.test_connection) test_connection;
    napi_ref buffer; /* keeps alive the Buffer that `config` points into */
    struct reader reader;
    warren_config config;
    struct event_buffer event_buffer;
    napi_async_work work;
    napi_deferred result;
};

static void free_test(napi_env env, struct connection_test *test)
{
    if (test->work)
        napi_delete_async_work(env, test->work);
    if (test->buffer)
        napi_delete_reference(env, test->buffer);
    event_buffer_release(&test->event_buffer);
    reader_release(&test->reader);
    free(test);
}

static void run_test(napi_env, void *data)
{
    struct connection_test *test = data;
    test->test_connection(&test->config, &test->event_buffer.host);
}

/* A test is never cancelled, so the status is always napi_ok. */
static void complete_test(napi_env env, napi_status, void *data)
{
    struct connection_test *test = data;
    napi_value error,
        events = call_take_buffer(&(struct call){.env = env}, &test->event_buffer.events);
    if (events)
        napi_resolve_deferred(env, test->result, events);
    else if (napi_get_and_clear_last_exception(env, &error) == napi_ok)
        napi_reject_deferred(env, test->result, error);
    free_test(env, test);
}

napi_value addon_test_connection(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connection_test *test = malloc(sizeof *test);
    if (!test)
        return call_throw(&call, "out of memory");
    *test = (struct connection_test){.reader = call_create_reader(&call, 0)};
    event_buffer_init(&test->event_buffer);

    if (!call_read_config(&call, &test->reader, &test->config)) {
        free_test(env, test);
        return nullptr;
    }
    test->test_connection = call.plugin->test_connection;

    napi_value name, promise;
    if (napi_create_reference(env, call.arguments[0], 1, &test->buffer) == napi_ok &&
        napi_create_string_utf8(env, "warren test", NAPI_AUTO_LENGTH, &name) == napi_ok &&
        napi_create_async_work(env, nullptr, name, run_test, complete_test, test, &test->work) ==
            napi_ok &&
        napi_create_promise(env, &test->result, &promise) == napi_ok &&
        napi_queue_async_work(env, test->work) == napi_ok)
        return promise;
    free_test(env, test);
    return call_throw(&call, "cannot start the connection test");
}
