#include "mock_host.h"

#include <inttypes.h>

#include "credential_lookup.h"
#include "value.h"

/* The sizes in the first release of plugin.h. A plugin need not know later members. */
enum {
    MIN_STEP_SIZE = offsetof(warren_step, settings),
    MIN_RUN_SIZE = offsetof(warren_run, flags),
    MIN_OUTCOME_SIZE = offsetof(warren_outcome, flags),
};

static struct mock_host *enter_callback(void *context, const char *callback)
{
    struct mock_host *mock = context;
    REQUIRE(g_thread_self() == mock->thread, "it called %s on a thread of its own", callback);
    return mock;
}

static void on_bad_setting(void *context, int64_t index, const char *name, const char *message)
{
    struct mock_host *mock = enter_callback(context, "bad_setting");
    REQUIRE(name && message && *message, "bad_setting got no name or no message");
    REQUIRE(index >= -1 && index < (int64_t)mock->settings->len,
            "bad_setting got the index %" PRId64 ", which is out of range", index);
    mock->rejected_first_setting |= index == 0;
    if (!mock->setting_error)
        mock->setting_error = g_strdup_printf("%s: %s", name, message);
}

static void on_log(void *context, uint32_t level, const char *text)
{
    struct mock_host *mock = enter_callback(context, "log");
    REQUIRE(text && level >= WARREN_LOG_INFO && level <= WARREN_LOG_ERROR,
            "log got no text, or the unknown level %u", level);
    mock->reported_error |= level == WARREN_LOG_ERROR;
}

static void on_state(void *context, uint32_t state, const char *detail)
{
    struct mock_host *mock = enter_callback(context, "state");
    REQUIRE(detail && state >= WARREN_CONNECTING && state <= WARREN_BROKEN,
            "state got no detail, or the unknown state %u", state);
    REQUIRE(mock->state < WARREN_STOPPED, "state was called after a final state");
    mock->state = state;
}

static void on_step(void *context, const warren_step *step)
{
    struct mock_host *mock = enter_callback(context, "step");
    REQUIRE(step->size >= MIN_STEP_SIZE && step->name && step->detail &&
                step->result >= WARREN_STEP_PASSED && step->result <= WARREN_STEP_SKIPPED,
            "a step lacks its size, name, detail or result");
    mock->step_count++;
    mock->failed_step_count += step->result == WARREN_STEP_FAILED;
    mock->reported_error |= step->result == WARREN_STEP_FAILED;
}

static void on_lookup(void *context, const char *name, warren_answer *answer, void *request)
{
    enter_callback(context, "lookup_credential");
    credentials_answer(name, answer, request);
}

/* WARREN_LATER leaves the messages queued, and consumes none of their attempts. */
static uint32_t on_run(void *context, warren_run *run)
{
    struct mock_host *mock = enter_callback(context, "run_workflow");
    REQUIRE(run->size >= MIN_RUN_SIZE && run->attempt && run->count && run->messages &&
                !run->host_data,
            "a run lacks its size, attempt or messages, or its host_data is set");
    mock->run_count++;
    return WARREN_LATER;
}

static void on_sent(void *context, const warren_outcome *outcome)
{
    struct mock_host *mock = enter_callback(context, "sent");
    REQUIRE(outcome->size >= MIN_OUTCOME_SIZE && outcome->reason &&
                outcome->outcome >= WARREN_CONFIRMED && outcome->outcome <= WARREN_NO_REPLY,
            "an outcome lacks its size, its reason or a known value");
    REQUIRE(outcome->token < TOKEN_COUNT, "sent got a token that send was never given");
    mock->outcome_counts[outcome->token]++;
    mock->confirmed_count += outcome->outcome == WARREN_CONFIRMED;
}

struct mock_host *mock_host_new(const warren_plugin *plugin, uint32_t role)
{
    struct mock_host *mock = g_new(struct mock_host, 1);
    *mock = (struct mock_host){
        .plugin = plugin,
        .config = {.size = sizeof mock->config, .role = role, .name = "warren-check"},
        .host = {.size = sizeof mock->host,
                 .context = mock,
                 .bad_setting = on_bad_setting,
                 .log = on_log,
                 .state = on_state,
                 .step = on_step,
                 .lookup_credential = on_lookup,
                 .run_workflow = on_run,
                 .sent = on_sent},
        .settings = g_array_new(false, false, sizeof(warren_field)),
        .thread = g_thread_self(),
        .state = WARREN_CONNECTING,
    };
    struct error error;
    check_set_location("in describe");
    REQUIRE(descriptor_load(&mock->descriptor, plugin->describe, role, &error), "%s", error.text);
    return mock;
}

void mock_host_add_setting(struct mock_host *mock, const char *name, const char *text)
{
    const struct setting_definition *field = descriptor_find_setting(&mock->descriptor, name);
    const char *equals = strchr(text, '=');
    warren_field setting = make_field(name, value_from_text(bytes_from_string(text)));
    if (field && field->type == SETTING_TABLE && equals) {
        warren_field entry = {.name = {.data = text, .size = (uint64_t)(equals - text)},
                              .value = value_from_text(bytes_from_string(equals + 1))};
        setting.value = value_from_fields(g_memdup2(&entry, sizeof entry), 1);
    }
    g_array_append_val(mock->settings, setting);
    mock->config.settings = (warren_fields){.items = (warren_field *)(void *)mock->settings->data,
                                            .count = mock->settings->len};
}
