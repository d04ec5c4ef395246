/* An open connector, whose file descriptor Node's event loop polls.
 *
 * JavaScript refers to it by a handle: an object that wraps it from open until close.
 */
#include <stdlib.h>
#include <uv.h>

#include "event_buffer.h"
#include "exports.h"

struct connector {
    warren_connector *handle;
    struct event_buffer event_buffer;
    uv_poll_t poll;
    napi_env env;
    napi_ref on_readable;
};

static struct connector *unwrap_connector(const struct call *call)
{
    void *connector = nullptr;
    if (napi_unwrap(call->env, call->arguments[0], &connector) != napi_ok)
        call_throw(call, "the connector is not open");
    return connector;
}

/* ---- Lifecycle ---- */

static void on_readable(uv_poll_t *poll, int, int)
{
    struct connector *connector = poll->data;
    napi_env env = connector->env;
    napi_handle_scope scope;
    napi_value function = nullptr, error;
    if (napi_open_handle_scope(env, &scope) != napi_ok)
        return;
    napi_get_reference_value(env, connector->on_readable, &function);
    if (napi_make_callback(env, nullptr, function, function, 0, nullptr, nullptr) ==
            napi_pending_exception &&
        napi_get_and_clear_last_exception(env, &error) == napi_ok)
        napi_fatal_exception(env, error);
    napi_close_handle_scope(env, scope);
}

static void connector_free(struct connector *connector)
{
    event_buffer_release(&connector->event_buffer);
    free(connector);
}

static void on_poll_closed(uv_handle_t *poll)
{
    connector_free(poll->data);
}

/* Polling stops first, because the plugin closes the descriptor. on_poll_closed() frees `connector`
 * in a later iteration of the event loop. */
static void close_connector(const struct call *call, struct connector *connector)
{
    if (connector->on_readable)
        napi_delete_reference(call->env, connector->on_readable);
    uv_close((uv_handle_t *)&connector->poll, on_poll_closed);
    call->plugin->close(connector->handle);
}

/* Takes ownership of `connector`, also on failure. */
static bool start_polling(const struct call *call, struct connector *connector)
{
    napi_env env = connector->env = call->env;
    uv_loop_t *loop;
    if (napi_get_uv_event_loop(env, &loop) != napi_ok ||
        uv_poll_init(loop, &connector->poll, call->plugin->fd(connector->handle)) != 0) {
        call->plugin->close(connector->handle);
        connector_free(connector);
        return false;
    }
    connector->poll.data = connector;
    if (uv_poll_start(&connector->poll, UV_READABLE, on_readable) == 0 &&
        napi_create_reference(env, call->arguments[2], 1, &connector->on_readable) == napi_ok &&
        napi_wrap(env, call->arguments[0], connector, nullptr, nullptr, nullptr) == napi_ok)
        return true;
    close_connector(call, connector);
    return false;
}

napi_value connector_open(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connector *connector = calloc(1, sizeof *connector);
    if (!connector)
        return call_throw(&call, "out of memory");
    event_buffer_init(&connector->event_buffer);

    struct reader reader = call_create_reader(&call, 1);
    struct reader position_reader = call_create_reader(&call, 3);
    connector->event_buffer.position = read_text(&position_reader);
    connector->event_buffer.env = env;
    connector->event_buffer.on_bindings = call.arguments[4];
    warren_config config;
    bool has_config = call_read_config(&call, &reader, &config);
    bool is_open = has_config && call.plugin->open(&config, &connector->event_buffer.host,
                                                   &connector->handle) == WARREN_OK;
    connector->event_buffer.position = nullptr;
    connector->event_buffer.on_bindings = nullptr;
    reader_release(&reader);
    if (is_open)
        return start_polling(&call, connector)
                   ? nullptr
                   : call_throw(&call, "cannot poll the connector's file descriptor");
    napi_value error_events =
        has_config ? call_take_buffer(&call, &connector->event_buffer.events) : nullptr;
    connector_free(connector);
    return error_events;
}

napi_value connector_dispatch(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connector *connector = unwrap_connector(&call);
    if (!connector)
        return nullptr;
    call.plugin->dispatch(connector->handle);
    return call_take_buffer(&call, &connector->event_buffer.events);
}

napi_value connector_stop(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connector *connector = unwrap_connector(&call);
    uint32_t timeout_ms = 0;
    napi_get_value_uint32(env, call.arguments[1], &timeout_ms);
    if (connector)
        call.plugin->stop(connector->handle, timeout_ms);
    return nullptr;
}

napi_value connector_close(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connector *connector = unwrap_connector(&call);
    if (!connector)
        return nullptr;
    napi_remove_wrap(env, call.arguments[0], nullptr);
    close_connector(&call, connector);
    return call_take_buffer(&call, &connector->event_buffer.events);
}

/* ---- Results and messages ---- */

/* Each serialized result is: slot, verdict, flags, reason, whether a reply follows, the reply. */
napi_value connector_finish(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connector *connector = unwrap_connector(&call);
    struct reader reader = call_create_reader(&call, 1);
    while (connector && reader.cursor < reader.end) {
        uint32_t slot = read_number(&reader);
        warren_result result = {.size = sizeof result, .verdict = read_number(&reader)};
        result.flags = read_number(&reader);
        result.reason = read_text(&reader);
        if (read_number(&reader))
            result.reply = read_bytes(&reader);
        warren_run *run =
            reader.failed ? nullptr : event_buffer_take_run(&connector->event_buffer, slot);
        if (!run)
            return call_throw(&call, "cannot finish a run: its slot has no pending run");
        call.plugin->finish(connector->handle, run, &result);
    }
    return nullptr;
}

/* The origin is `message` with a prefix of its properties and headers. Reads the two counts. */
static warren_message read_origin(struct reader *reader, const warren_message *message)
{
    warren_message origin = *message;
    origin.properties.count = read_number(reader);
    origin.headers.count = read_number(reader);
    reader->failed |= origin.properties.count > message->properties.count ||
                      origin.headers.count > message->headers.count;
    return origin;
}

/* Each serialized item is: token, message, origin. Returns the number of bytes that were accepted
 * before the plugin returned WARREN_FULL. */
napi_value connector_send(napi_env env, napi_callback_info info)
{
    struct call call = call_begin(env, info);
    struct connector *connector = unwrap_connector(&call);
    if (!connector || !call_check_role(&call, WARREN_OUTPUT))
        return nullptr;
    struct reader reader = call_create_reader(&call, 1);
    const char *start = reader.cursor, *accepted = start;
    uint32_t status = WARREN_OK;
    while (status == WARREN_OK && reader.cursor < reader.end) {
        uint32_t token = read_number(&reader);
        warren_message message = read_message(&reader);
        warren_message origin = read_origin(&reader, &message);
        status = reader.failed ? WARREN_ERROR
                               : call.plugin->send(connector->handle, &message, &origin, token);
        accepted = status == WARREN_OK ? reader.cursor : accepted;
        reader_release(&reader);
    }
    if (status != WARREN_OK && status != WARREN_FULL)
        return call_throw(&call, "the plugin's send() rejected a message");
    napi_value size = nullptr;
    napi_create_int64(env, accepted - start, &size);
    return size;
}
