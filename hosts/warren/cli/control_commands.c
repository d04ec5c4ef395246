/* warren status, pause, resume and reload: the clients of each `warren run`'s control socket. */
#include <stdio.h>
#include <unistd.h>

#include "control_requests.h"
#include "flow_names.h"
#include "message_json.h"
#include "state_directory.h"
#include "subcommands.h"

enum { TIMEOUT_MS = 30'000, DRAIN_POLL_INTERVAL_MS = 50 };

static const char *get_text(const json_t *object, const char *key)
{
    const char *text = json_string_value(json_object_get(object, key));
    return text ? text : "";
}

/* Logs each of `errors`, and returns an exit status. */
static int report_errors(const json_t *errors)
{
    for (size_t i = 0; i < json_array_size(errors); i++)
        log_failure("%s", json_string_value(json_array_get(errors, i)));
    return json_array_size(errors) ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int report_no_process(const char *command_line)
{
    g_autofree char *directory = state_directory_get_path("");
    return log_failure("no `%s` uses the state directory %s", command_line, directory);
}

/* ---- Status ---- */

static const char *get_detail(const json_t *status)
{
    if (json_object_get(status, "loadError"))
        return get_text(status, "loadError");
    if (strcmp(get_text(status, "state"), "failed") == 0)
        return get_text(json_object_get(status, "lastError"), "text");
    if (json_object_get(status, "cause"))
        return get_text(status, "cause");
    return json_is_true(json_object_get(status, "outdated")) ? "its file has changed" : "";
}

static json_t *summarize_status(const json_t *status)
{
    const json_t *input = json_object_get(status, "input");
    return json_pack("{ss ss sO? sO? sO? ss sO ss}", "name", get_text(status, "name"), "state",
                     get_text(status, "state"), "failed", json_object_get(status, "failedCount"),
                     "done", json_object_get(input, "done"), "unfinished",
                     json_object_get(input, "unfinished"), "file", get_text(status, "path"), "pid",
                     json_object_get(status, "pid"), "detail", get_detail(status));
}

static void append_row(GString *out, const json_t *summary, int name_width)
{
    append_cell(out, bytes_from_string(get_text(summary, "name")), name_width, false);
    g_string_append_printf(out, "%-12s", get_text(summary, "state"));
    static const char *const keys[] = {"pid", "done", "failed"};
    for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
        const json_t *count = json_object_get(summary, keys[i]);
        if (json_is_integer(count))
            g_string_append_printf(out, "%10" JSON_INTEGER_FORMAT, json_integer_value(count));
        else
            g_string_append_printf(out, "%10s", "-");
    }
    if (*get_text(summary, "detail"))
        append_escaped(g_string_append(out, "  "), bytes_from_string(get_text(summary, "detail")),
                       false);
}

static int run_status(struct invocation *invocation)
{
    if (!expect_no_arguments(invocation))
        return EXIT_USAGE;
    json_auto_t *errors = json_array();
    json_auto_t *flows = control_list_flows(nullptr, TIMEOUT_MS, errors);
    if (!json_array_size(flows) && !json_array_size(errors))
        return report_no_process("warren run");
    bool is_json = option_get_text(invocation, "json");
    int name_width = (int)strlen("NAME");
    for (size_t i = 0; i < json_array_size(flows); i++)
        name_width =
            MAX(name_width, (int)g_utf8_strlen(get_text(json_array_get(flows, i), "name"), -1));
    if (!is_json)
        printf("%-*s  %-12s%10s%10s%10s\n", name_width, "NAME", "STATE", "PID", "DONE", "FAILED");
    for (size_t i = 0; i < json_array_size(flows); i++) {
        json_auto_t *summary = summarize_status(json_array_get(flows, i));
        g_autoptr(GString) line = g_string_new(nullptr);
        if (is_json)
            append_json(line, summary, isatty(STDOUT_FILENO));
        else
            append_row(line, summary, name_width);
        puts(line->str);
    }
    return finish_output(report_errors(errors));
}

/* ---- Pause and resume ---- */

/* Returns the path of the one flow whose name or file is `argument`, or null after logging. */
static const char *find_path(const json_t *flows, const char *argument)
{
    g_autofree char *argument_path = resolve_flow_path(argument);
    const char *match = nullptr, *other_match = nullptr;
    for (size_t i = 0; i < json_array_size(flows); i++) {
        const json_t *status = json_array_get(flows, i);
        const char *path = get_text(status, "path");
        if (strcmp(path, argument_path) == 0)
            return path;
        if (strcmp(get_text(status, "name"), argument) == 0)
            *(match && strcmp(match, path) != 0 ? &other_match : &match) = path;
    }
    if (other_match)
        log_failure("both %s and %s are named %s; give the file instead", match, other_match,
                    argument);
    else if (!match)
        log_failure("no flow is named %s; `warren status` lists them", argument);
    return other_match ? nullptr : match;
}

static bool is_draining(const char *path, json_t *errors)
{
    json_auto_t *flows = control_list_flows(nullptr, TIMEOUT_MS, errors);
    for (size_t i = 0; i < json_array_size(flows); i++) {
        const json_t *status = json_array_get(flows, i);
        if (strcmp(get_text(status, "path"), path) == 0 &&
            json_is_true(json_object_get(status, "stopping")))
            return true;
    }
    return false;
}

static int set_paused(struct invocation *invocation, bool is_paused)
{
    if (invocation->arguments->len != 1)
        return log_usage_error("give the name or the file of one flow");
    json_auto_t *errors = json_array();
    json_auto_t *flows = control_list_flows(nullptr, TIMEOUT_MS, errors);
    if (!json_array_size(flows))
        return json_array_size(errors) ? report_errors(errors) : report_no_process("warren run");
    const char *path = find_path(flows, invocation->arguments->pdata[0]);
    if (!path) {
        report_errors(errors);
        return EXIT_FAILURE;
    }
    json_array_clear(errors);
    json_auto_t *responses = control_send_command(is_paused ? "pause" : "resume", path, TIMEOUT_MS);
    for (size_t i = 0; i < json_array_size(responses); i++)
        json_array_append(errors, json_object_get(json_array_get(responses, i), "error"));
    while (is_paused && !json_array_size(errors) && is_draining(path, errors))
        g_usleep(DRAIN_POLL_INTERVAL_MS * 1000UL);
    return report_errors(errors);
}

static int run_pause(struct invocation *invocation)
{
    return set_paused(invocation, true);
}

static int run_resume(struct invocation *invocation)
{
    return set_paused(invocation, false);
}

/* ---- Reload ---- */

static void report_change(const json_t *change, json_t *errors)
{
    g_autofree char *text =
        g_strconcat(get_text(change, "name"), ": ", get_text(change, "change"), nullptr);
    g_autofree char *escaped = escape_control_characters(text);
    if (json_object_get(change, "error"))
        json_array_append_new(errors, json_sprintf("%s: %s", text, get_text(change, "error")));
    else
        puts(escaped);
}

static int run_reload(struct invocation *invocation)
{
    if (!expect_no_arguments(invocation))
        return EXIT_USAGE;
    json_auto_t *responses = control_send_command("reload", nullptr, TIMEOUT_MS);
    json_auto_t *errors = json_array();
    bool has_reloaded = false;
    for (size_t i = 0; i < json_array_size(responses); i++) {
        const json_t *response = json_array_get(responses, i);
        const json_t *changes = json_object_get(response, "changes");
        has_reloaded |= changes != nullptr;
        json_array_append(errors, json_object_get(response, "error"));
        for (size_t index = 0; index < json_array_size(changes); index++)
            report_change(json_array_get(changes, index), errors);
    }
    if (!has_reloaded && !json_array_size(errors))
        return report_no_process("warren run DIRECTORY");
    return finish_output(report_errors(errors));
}

const struct subcommand status_command = {
    .name = "status",
    .synopsis = "[--json]",
    .summary = "List the flows of every `warren run` that uses this state directory.",
    .options =
        (const struct option_spec[]){
            {.name = "json", .help = "Print a line of JSON for each flow."}, {}},
    .run = run_status,
};

const struct subcommand pause_command = {
    .name = "pause",
    .synopsis = "NAME",
    .summary =
        "Drain a flow, and keep it stopped until it is resumed, across reloads and restarts.",
    .options = (const struct option_spec[]){{}},
    .run = run_pause,
};

const struct subcommand resume_command = {
    .name = "resume",
    .synopsis = "NAME",
    .summary = "Start a paused flow again.",
    .options = (const struct option_spec[]){{}},
    .run = run_resume,
};

const struct subcommand reload_command = {
    .name = "reload",
    .synopsis = "",
    .summary = "Make every `warren run DIRECTORY` apply its new, changed and removed flow files.",
    .options = (const struct option_spec[]){{}},
    .run = run_reload,
};
