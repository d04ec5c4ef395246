/* warren send: publishes files or stdin, and reports the outcome of every message. */
#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <inttypes.h>

#include "abi_names.h"
#include "message_json.h"
#include "printer.h"
#include "record_reader.h"
#include "result_json.h"
#include "signals.h"
#include "stdio_writer.h"
#include "subcommands.h"

/* A token holds the file index above this bit, and the line number below it. */
enum { FILE_SHIFT = 40 };
/* No input is read while stdout or stderr has more than this queued. */
enum { MAX_QUEUED_SIZE = 1 << 20, QUEUE_POLL_INTERVAL_MS = 10 };

/* Consecutive messages with the same outcome and reason, which are logged as one line. */
struct failure_range {
    uint64_t first, last;
    uint32_t outcome;
    char *reason; /* null if there are none */
};

struct sender {
    struct connector_instance *output;
    GPtrArray *paths;
    guint file_index;
    struct record_reader records;
    guint watch;
    guint queue_timer; /* wakes the main loop while output is queued */
    GString *replies;  /* not yet written */
    uint64_t replies_end_offset;
    bool reading;      /* more records will be read */
    bool is_truncated; /* some of the input was never read */
    bool throttled;    /* the queued output is above MAX_QUEUED_SIZE */
    bool outage, terminal;
    uint64_t failed_count, confirmed_count;
    struct failure_range failures;
};

static char *format_location(const struct sender *sender, uint64_t first, uint64_t last)
{
    const char *path = sender->paths->pdata[first >> FILE_SHIFT];
    uint64_t line = first & ((UINT64_C(1) << FILE_SHIFT) - 1);
    GString *location = g_string_new(strcmp(path, "-") == 0 ? "stdin" : path);
    if (line)
        g_string_append_printf(location, ":%" PRIu64, line);
    if (last > first)
        g_string_append_printf(location, "-%" PRIu64, line + last - first);
    return g_string_free(location, false);
}

static uint64_t make_token(const struct sender *sender, uint64_t line)
{
    return (uint64_t)sender->file_index << FILE_SHIFT | line;
}

/* ---- Outcomes ---- */

static void log_failures(struct sender *sender)
{
    struct failure_range *failures = &sender->failures;
    if (!failures->reason)
        return;
    g_autofree char *location = format_location(sender, failures->first, failures->last);
    log_message(WARREN_LOG_ERROR, location, "%s: %s", outcome_to_string(failures->outcome),
                failures->reason);
    g_clear_pointer(&failures->reason, g_free);
}

static void record_failure(struct sender *sender, uint64_t token, uint32_t outcome,
                           const char *reason)
{
    struct failure_range *failures = &sender->failures;
    sender->failed_count++;
    if (token != failures->last + 1 || outcome != failures->outcome ||
        g_strcmp0(reason, failures->reason) != 0) {
        log_failures(sender);
        *failures = (struct failure_range){
            .first = token, .last = token, .outcome = outcome, .reason = g_strdup(reason)};
    }
    failures->last = token;
}

static void close_file(struct sender *sender)
{
    g_clear_handle_id(&sender->watch, g_source_remove);
    if (sender->records.fd > STDERR_FILENO)
        close(sender->records.fd);
    record_reader_release(&sender->records);
    record_reader_init(&sender->records, sender->records.kind, -1);
}

static void stop_reading(struct sender *sender, bool is_premature)
{
    if (!sender->reading)
        return;
    if (is_premature) {
        uint64_t line =
            sender->records.kind == RECORD_WHOLE ? 0 : sender->records.consumed_line_count + 1;
        g_autofree char *location = format_location(sender, make_token(sender, line), 0);
        log_failures(sender);
        log_message(WARREN_LOG_ERROR, location, "nothing from here on was sent");
    }
    sender->reading = false;
    sender->is_truncated = is_premature;
    close_file(sender);
    connector_instance_stop(sender->output, NEVER);
}

static void print_reply(const struct sender *sender, const warren_message *reply)
{
    g_autoptr(GString) text = g_string_new(nullptr);
    append_message(text, reply, sender->records.kind == RECORD_JSON, sender->terminal);
    /* The only reply to a single file is printed verbatim; any other reply ends with an LF. */
    bool is_verbatim =
        sender->records.kind == RECORD_WHOLE && sender->paths->len == 1 && !sender->terminal;
    if (!is_verbatim && !(text->len && text->str[text->len - 1] == '\n'))
        g_string_append_c(text, '\n');
    g_string_append_len(sender->replies, text->str, (gssize)text->len);
}

static size_t get_queued_size(void)
{
    return stdio_get_queued_size(STDOUT_FILENO) + stdio_get_queued_size(STDERR_FILENO);
}

/* Returns an errno value if a reply cannot be delivered to stdout, else 0. */
static int flush_replies(struct sender *sender)
{
    if (sender->replies->len)
        sender->replies_end_offset = stdio_write(STDOUT_FILENO, sender->replies);
    if (!sender->replies_end_offset)
        return 0;
    struct stdout_status status = stdout_get_status();
    return status.read_offset < sender->replies_end_offset ? status.error : 0;
}

static void on_sent(void *context, const warren_outcome *outcome)
{
    struct sender *sender = get_instance_owner(context);
    if (outcome->size > offsetof(warren_outcome, reply) && outcome->reply)
        print_reply(sender, outcome->reply);
    if (outcome_is_success(outcome->outcome))
        sender->confirmed_count++;
    else
        record_failure(sender, outcome->token, outcome->outcome, outcome->reason);
    sender->outage |= outcome_is_outage(outcome->outcome);
}

/* ---- Records ---- */

static bool validate_property_names(const struct descriptor *descriptor,
                                    const warren_message *message, GError **error)
{
    for (uint64_t i = 0; i < message->properties.count; i++)
        if (!validate_property_name(descriptor, message->properties.items[i].name,
                                    "to send each line as a body, use --lines", error))
            return false;
    if (!message->body.data)
        return host_error_set(error, "the message has no \"body\"");
    return true;
}

/* `warren failed list --json` prints each message inside an object that describes its failure. */
static const json_t *unwrap_failed_run(const json_t *json)
{
    const json_t *message = json_object_get(json, "message");
    return json_is_object(message) && json_object_get(json, "failed-at") ? message : json;
}

static uint32_t send_json(struct sender *sender, uint64_t token)
{
    struct connector_instance *output = sender->output;
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    g_autoptr(GError) error = nullptr;
    const json_t *json = unwrap_failed_run(sender->records.json);
    warren_message message;
    if (!json)
        host_error_set(&error, "not JSON: %s", sender->records.json_error.text);
    else if (message_from_json(json, &arena, &message, &error) &&
             validate_property_names(&output->descriptor, &message, &error))
        return output->plugin->send(output->connector, &message, nullptr, token);
    record_failure(sender, token, WARREN_REFUSED, error->message);
    return WARREN_OK;
}

static int open_input(const char *path)
{
    int fd = strcmp(path, "-") == 0 ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        log_failure("cannot read %s: %s", path, g_strerror(errno));
    return fd;
}

static gboolean on_readable(int fd, GIOCondition condition, gpointer data);

static void send_records(struct sender *sender)
{
    struct connector_instance *output = sender->output;
    struct record_reader *records = &sender->records;
    warren_message message = {};
    sender->throttled = get_queued_size() > MAX_QUEUED_SIZE;
    if (sender->throttled) {
        g_clear_handle_id(&sender->watch, g_source_remove);
        return;
    }
    while (sender->reading) {
        if (records->fd < 0)
            records->fd = open_input(sender->paths->pdata[sender->file_index]);
        if (records->fd < 0) {
            stop_reading(sender, true);
        } else if (record_reader_peek(records, &message.body)) {
            uint64_t token = make_token(sender, records->line);
            uint32_t status =
                records->kind == RECORD_JSON
                    ? send_json(sender, token)
                    : output->plugin->send(output->connector, &message, nullptr, token);
            if (status == WARREN_FULL) {
                g_clear_handle_id(&sender->watch, g_source_remove);
                return;
            }
            if (status == WARREN_OK)
                record_reader_advance(records);
            else
                stop_reading(sender, true);
        } else if (!records->finished) {
            if (!sender->watch)
                sender->watch = g_unix_fd_add(records->fd, G_IO_IN | G_IO_HUP, on_readable, sender);
            return;
        } else if (sender->file_index + 1 < sender->paths->len) {
            close_file(sender);
            sender->file_index++;
        } else {
            stop_reading(sender, false);
        }
    }
}

static gboolean on_readable(int, GIOCondition, gpointer data)
{
    struct sender *sender = data;
    g_autoptr(GError) error = nullptr;
    if (!record_reader_read(&sender->records, &error)) {
        g_autofree char *location = format_location(sender, make_token(sender, 0), 0);
        log_message(WARREN_LOG_ERROR, location, "%s", error->message);
        stop_reading(sender, true);
    }
    send_records(sender);
    log_failures(sender);
    return G_SOURCE_CONTINUE;
}

/* Continuing after an outage would leave a gap in the message order, and could block
 * indefinitely. */
static void after_dispatch(struct connector_instance *output)
{
    struct sender *sender = output->owner;
    if (flush_replies(sender) || sender->outage || connector_instance_has_ended(output))
        stop_reading(sender, true);
    send_records(sender);
    log_failures(sender);
}

static void on_queue_timer(gpointer data)
{
    struct sender *sender = data;
    sender->queue_timer = 0;
    send_records(sender);
}

/* Queued output is abandoned only after a signal, and only if its reader has stalled. */
static bool is_output_pending(void)
{
    bool stalled = stdio_is_stalled(STDOUT_FILENO) || stdio_is_stalled(STDERR_FILENO);
    return get_queued_size() && !(signals_get_count() && stalled);
}

static int send_all(struct sender *sender)
{
    int status = connector_instance_open(sender->output, after_dispatch), handled_signal_count = 0;
    if (status)
        return status;
    log_set_nonblocking();
    signals_install_handlers(DEFAULT_DRAIN_TIMEOUT);
    send_records(sender);
    while (!connector_instance_has_ended(sender->output) || is_output_pending()) {
        if (!sender->queue_timer &&
            (sender->throttled || connector_instance_has_ended(sender->output)))
            sender->queue_timer =
                g_timeout_add_once(QUEUE_POLL_INTERVAL_MS, on_queue_timer, sender);
        g_main_context_iteration(nullptr, true);
        if (handled_signal_count != signals_get_count()) {
            handled_signal_count = signals_get_count();
            stop_reading(sender, true);
            connector_instance_stop(sender->output,
                                    handled_signal_count > 1 ? 0 : DEFAULT_DRAIN_TIMEOUT);
        }
    }
    bool broken = sender->output->state == WARREN_BROKEN;
    g_clear_handle_id(&sender->queue_timer, g_source_remove);
    connector_instance_close(sender->output);
    log_failures(sender);
    int error = flush_replies(sender);
    if (error || stdio_is_stalled(STDOUT_FILENO)) {
        log_failure("cannot write the output: %s", error ? g_strerror(error) : STDOUT_STALL_CAUSE);
        broken = true;
    }
    if (sender->failed_count || sender->is_truncated)
        return log_failure("%" PRIu64 " confirmed, %" PRIu64 " not", sender->confirmed_count,
                           sender->failed_count);
    return broken ? EXIT_FAILURE : EXIT_SUCCESS;
}

static int run_send(struct invocation *invocation)
{
    bool lines = option_get_text(invocation, "lines"), json = option_get_text(invocation, "json");
    g_autoptr(GString) replies = g_string_new(nullptr);
    struct sender sender = {.output = invocation->instance,
                            .paths = invocation->arguments,
                            .replies = replies,
                            .reading = true,
                            .terminal = isatty(STDOUT_FILENO)};
    if (lines && json)
        return log_usage_error("give --lines or --json, not both");
    if (!sender.paths->len)
        g_ptr_array_add(sender.paths, "-");
    for (guint i = 0; i < sender.paths->len; i++) {
        const char *path = sender.paths->pdata[i];
        if (strcmp(path, "-") != 0 && access(path, R_OK) < 0)
            return log_usage_error("cannot read %s: %s", strchr(path, '@') ? "a file" : path,
                                   g_strerror(errno));
    }
    record_reader_init(&sender.records,
                       json    ? RECORD_JSON
                       : lines ? RECORD_LINE
                               : RECORD_WHOLE,
                       -1);
    sender.output->owner = &sender;
    sender.output->quiet = true;
    sender.output->host.sent = on_sent;
    sender.output->config.flags = WARREN_ONE_SHOT;
    return send_all(&sender);
}

const struct subcommand send_command = {
    .name = "send",
    .synopsis = "[settings] [--lines | --json] [FILE...]",
    .summary = "Publish each file, or stdin, as one message. Exit 0 means that the broker has "
               "confirmed them "
               "all; with --request, that each has had its reply, which is printed. A variable is "
               "a message's "
               "property, such as ${routing-key}, or ${header.NAME}.",
    .options =
        (const struct option_spec[]){
            {.name = "lines", .help = "Each line is a message's body."},
            {.name = "json",
             .help = "Each line, or each element of one array, is a whole message, as listen "
                     "--json or failed list --json prints it."},
            {}},
    .roles = WARREN_OUTPUT,
    .run = run_send,
};
