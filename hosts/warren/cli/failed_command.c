/* warren failed: the Queue Manager on the command line. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <unistd.h>

#include "failed_reports.h"
#include "message_json.h"
#include "printer.h"
#include "prompt.h"
#include "subcommands.h"

constexpr usec PROGRESS_INTERVAL = 2 * SECOND;

enum verb { LIST, SUMMARY, HISTORY, SHOW, RESTORE, DELETE, REASSIGN, VERB_COUNT };

struct failed_options {
    const struct invocation *invocation;
    enum verb verb;
    bool json, is_terminal;
    struct connector_instance *instance; /* the input; null without settings or a flow file */
    struct flow_input input;
    struct failure_query query;
    char *body;
};

static void release_options(struct failed_options *options)
{
    g_clear_pointer(&options->query.ids, g_hash_table_unref);
    g_clear_pointer(&options->query.search, g_regex_unref);
    g_free(options->body);
}

/* ---- Logging ---- */

static void log_progress(const struct failure_query *query)
{
    static usec next_report;
    usec now = clock_now();
    bool is_first = query->seen_count == 1;
    if (!is_first && now < next_report)
        return;
    next_report = now + PROGRESS_INTERVAL;
    if (!is_first)
        log_message(WARREN_LOG_INFO, nullptr,
                    "%" PRIu64 " messages so far, %" PRIu64 " of them selected", query->seen_count,
                    query->visited_count);
}

static void log_unassigned(const struct unassigned_group *group)
{
    g_autofree char *warning = unassigned_format_warning(group);
    log_message(WARREN_LOG_WARNING, nullptr, "%s", warning);
}

static void log_unfinished(const struct flow_record *record, int64_t count)
{
    g_autofree char *description = identity_describe(&record->identity);
    log_message(WARREN_LOG_INFO, nullptr,
                "stored messages that have yet to run, from %s, flow record %" PRId64 ": %" PRId64,
                description, record->id, count);
}

/* Logs the errors, and returns an exit status. */
static int run_query(struct failure_query *query)
{
    g_autoptr(GError) store_error = nullptr;
    uint32_t status = failure_query_run(query, &store_error);
    if (store_error)
        log_failure("%s", store_error->message);
    return exit_status_from_result(status);
}

/* ---- Output ---- */

static void append_as_json(GString *out, const struct failure *failure, const char *time,
                           bool is_terminal)
{
    const warren_entry *entry = failure->entry;
    g_autofree char *id = g_utf8_make_valid(entry->id, -1);
    g_autofree char *reason = g_utf8_make_valid(entry->reason, -1);
    g_autofree char *source = failure->source ? g_utf8_make_valid(failure->source, -1) : nullptr;
    g_autofree char *flow = failure->flow ? g_utf8_make_valid(failure->flow, -1) : nullptr;
    json_auto_t *object =
        json_pack("{ss ss ss* ss* ss sI ss so}", "id", id, "place", failure->place, "source",
                  source, "flow", flow, "failed-at", time, "attempts", (json_int_t)entry->attempts,
                  "reason", reason, "message", message_to_json(entry->message));
    append_json(out, object, is_terminal);
}

static void append_as_row(GString *out, const struct failure *failure, const char *time, bool first)
{
    const warren_entry *entry = failure->entry;
    if (first)
        g_string_append_printf(out, "%-16s%-22s%-10s%-50s%s\n", "ID", "FAILED", "ATTEMPTS",
                               "REASON", "BODY");
    append_cell(out, bytes_from_string(entry->id), 14, false);
    g_string_append_printf(out, "%-22s%-10u", time, entry->attempts);
    append_cell(out, bytes_from_string(entry->reason), 48, true);
    append_cell(out, entry->message->body, 30, true);
    while (out->str[out->len - 1] == ' ')
        g_string_truncate(out, out->len - 1);
}

static void append_attribute(GString *out, warren_bytes name, warren_bytes text)
{
    append_cell(out, name, 16, false);
    append_escaped(out, text, false);
    g_string_append_c(out, '\n');
}

static void append_details(GString *out, const struct failure *failure, const char *time,
                           bool is_terminal)
{
    const warren_message *message = failure->entry->message;
    g_autofree char *attempts = g_strdup_printf("%u", failure->entry->attempts);
    const char *attributes[][2] = {
        {"id", failure->entry->id},        {"place", failure->place}, {"source", failure->source},
        {"flow", failure->flow},           {"failed-at", time},       {"attempts", attempts},
        {"reason", failure->entry->reason}};
    for (size_t i = 0; i < G_N_ELEMENTS(attributes); i++)
        if (attributes[i][1])
            append_attribute(out, bytes_from_string(attributes[i][0]),
                             bytes_from_string(attributes[i][1]));
    for (uint64_t i = 0; i < message->properties.count; i++) {
        char buffer[SCALAR_TEXT_SIZE];
        const warren_field *property = &message->properties.items[i];
        append_attribute(out, property->name, value_to_text(&property->value, buffer));
    }
    json_auto_t *head = message_head_to_json(message);
    append_cell(out, bytes_from_string("headers"), 16, false);
    append_json(out, json_object_get(head, "headers"), is_terminal);
    g_string_append(out, "\n\n");
    append_message(out, message, false, is_terminal);
}

static uint32_t visit_failure(struct failure_query *query, const struct failure *failure)
{
    const struct failed_options *options = query->context;
    if (options->verb == RESTORE || options->verb == DELETE)
        return options->verb == RESTORE ? WARREN_RESTORE : WARREN_DISCARD;

    char time[32];
    g_autoptr(GString) out = g_string_new(
        options->verb == SHOW && !options->json && query->visited_count > 1 ? "\n" : "");
    if (failure->is_unfinished)
        g_strlcpy(time, "unfinished", sizeof time);
    else
        format_time(failure->entry->failed_at, time);
    if (options->json)
        append_as_json(out, failure, time, options->is_terminal);
    else if (options->verb == LIST)
        append_as_row(out, failure, time, query->visited_count == 1);
    else
        append_details(out, failure, time, options->is_terminal);
    g_string_append_c(out, '\n');
    return fwrite(out->str, out->len, 1, stdout) == 1 ? WARREN_KEEP : WARREN_KEEP_THE_REST;
}

/* ---- Selection ---- */

static GHashTable *new_id_set(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr);
}

static int read_selection(struct failed_options *options, guint first_id)
{
    const struct invocation *invocation = options->invocation;
    struct failure_query *query = &options->query;
    usec older = -1, newer = -1;
    if (!option_get_duration(invocation, "older-than", &older) ||
        !option_get_duration(invocation, "newer-than", &newer))
        return EXIT_USAGE;
    query->not_after = older < 0 ? INT64_MAX : time(nullptr) - older / SECOND;
    query->not_before = newer < 0 ? INT64_MIN : time(nullptr) - newer / SECOND;
    query->reason = option_get_text(invocation, "reason");
    query->cause_id = option_get_text(invocation, "cause");
    const char *search = option_get_text(invocation, "search");
    query->search = search && *search ? failure_compile_search(search) : nullptr;
    if (search && !query->search)
        return log_usage_error("--search is empty or too long");
    for (guint i = first_id; i < invocation->arguments->len; i++) {
        query->ids = query->ids ? query->ids : new_id_set();
        g_hash_table_add(query->ids, g_strdup(invocation->arguments->pdata[i]));
    }

    bool all = option_get_text(invocation, "all"),
         filtered = older >= 0 || newer >= 0 || query->reason || query->cause_id || search;
    if (query->reason && !*query->reason)
        return log_usage_error("--reason is empty; to select every message, give --all");
    if (all && query->ids)
        return log_usage_error("give ids or --all, not both");
    if (options->verb == REASSIGN && !all && !filtered && !query->ids &&
        !option_get_text(invocation, "from"))
        return log_usage_error(
            "select messages with --from, ids or --all; to see them, run: warren failed list "
            "--unassigned");
    if (options->verb > HISTORY && options->verb != REASSIGN && !all && !filtered && !query->ids)
        return log_usage_error("select messages with ids, --older-than, --newer-than, --reason, "
                               "--cause, --search or --all");
    return EXIT_SUCCESS;
}

static bool selects_one_id(const struct failure_query *query)
{
    return query->ids && g_hash_table_size(query->ids) == 1;
}

static int read_body(struct failed_options *options)
{
    const char *text = option_get_text(options->invocation, "body"),
               *path = option_get_text(options->invocation, "body-file");
    g_autoptr(GError) error = nullptr;
    gsize size = 0;
    if (!text && !path)
        return EXIT_SUCCESS;
    if (options->verb != RESTORE || !selects_one_id(&options->query) || (text && path))
        return log_usage_error(
            "a corrected body goes with restore and one id, as --body or --body-file");
    if (path && !g_file_get_contents(strcmp(path, "-") == 0 ? "/dev/stdin" : path, &options->body,
                                     &size, &error))
        return log_usage_error("--body-file: %s", error->message);
    if (size > WARREN_MAX_BODY)
        return log_usage_error("--body-file: is above the limit of %u MiB", WARREN_MAX_BODY >> 20);
    options->query.body =
        text ? bytes_from_string(text) : (warren_bytes){.data = options->body, .size = size};
    return EXIT_SUCCESS;
}

static int report_missing(const struct failure_query *query)
{
    GHashTableIter missing;
    gpointer id;
    int status = EXIT_SUCCESS;
    if (query->ids)
        for (g_hash_table_iter_init(&missing, query->ids);
             g_hash_table_iter_next(&missing, &id, nullptr);)
            status = log_failure("there is no failed run %s", (const char *)id);
    return status;
}

static uint32_t collect_id(struct failure_query *query, const struct failure *failure)
{
    g_hash_table_add(query->context, g_strdup(failure->entry->id));
    return WARREN_KEEP;
}

/* Restricts the selection to the ids that the prompt counted, because more messages may fail while
 * it waits. */
static int confirm_deletion(struct failed_options *options)
{
    if (options->verb != DELETE || selects_one_id(&options->query) ||
        option_get_text(options->invocation, "yes"))
        return EXIT_SUCCESS;
    if (!isatty(STDIN_FILENO))
        return log_usage_error("to delete more than one message without being asked, give --yes");
    struct failure_query count = options->query;
    count.visit = collect_id;
    count.context = options->query.ids = new_id_set();
    int status = run_query(&count);
    if (!status)
        status = report_missing(&count);
    g_clear_pointer(&count.ids, g_hash_table_unref);
    g_autofree char *question =
        g_strdup_printf("Delete %" PRIu64 " for good?", count.visited_count);
    if (status || !count.visited_count || prompt_confirm(question))
        return status;
    return log_failure("nothing was deleted");
}

static void print_count(const struct failed_options *options, const char *action, uint64_t count)
{
    printf(options->json ? "{\"%s\":%" PRIu64 "}\n" : "%s %" PRIu64 "\n", action, count);
}

static int run_verb(struct failed_options *options)
{
    struct failure_query *query = &options->query;
    if (!query->input && !query->unassigned)
        log_message(WARREN_LOG_INFO, nullptr,
                    "stored runs only; for parked ones too, give settings or a flow file");
    g_autoptr(GHashTable) summary = summary_new();
    if (options->verb == SUMMARY) {
        query->visit = summary_add_failure;
        query->context = summary;
    }
    int status = run_query(query);
    summary_print(summary, options->json);
    if (!status && !ferror(stdout))
        status = report_missing(query);
    const char *action = options->verb == RESTORE ? "restored" : "deleted";
    if (options->verb >= RESTORE)
        print_count(options, action, query->restored_count + query->discarded_count);
    else if (!status && !query->visited_count && !options->json)
        log_message(WARREN_LOG_INFO, nullptr, "no %s%s",
                    query->unassigned ? "unassigned messages" : "failed runs",
                    query->seen_count ? " match" : "");
    return finish_output(status);
}

/* ---- Reassigning ---- */

/* `query->context` maps the id of a flow record to the ids of its selected messages. */
static uint32_t select_message(struct failure_query *query, const struct failure *failure)
{
    GArray *ids = g_hash_table_lookup(query->context, &failure->record_id);
    if (!ids) {
        ids = g_array_new(false, false, sizeof(int64_t));
        g_hash_table_insert(query->context,
                            g_memdup2(&failure->record_id, sizeof failure->record_id), ids);
    }
    int64_t id = g_ascii_strtoll(failure->entry->id, nullptr, 10);
    g_array_append_val(ids, id);
    return WARREN_KEEP;
}

static int reassign_selected(struct failed_options *options, uint64_t *count)
{
    struct failure_query *query = &options->query;
    g_autoptr(GError) error = nullptr;
    g_autoptr(GHashTable) groups =
        g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, (GDestroyNotify)g_array_unref);
    query->unassigned = true;
    query->visit = select_message;
    query->context = groups;
    int status = run_query(query);
    if (!status)
        status = report_missing(query);
    if (status)
        return status;
    if (g_hash_table_size(groups) > 1 && !query->ids &&
        !option_get_text(options->invocation, "yes"))
        return log_usage_error(
            "%u flows stored the unassigned messages: choose one with --from, or "
            "give --yes for all; to see them, run: warren failed list",
            g_hash_table_size(groups));
    GHashTableIter iterator;
    gpointer from, ids;
    g_hash_table_iter_init(&iterator, groups);
    while (g_hash_table_iter_next(&iterator, &from, &ids))
        if (!unassigned_reassign(query->input, *(int64_t *)from, ids, count, &error))
            return log_failure("%s", error->message);
    return EXIT_SUCCESS;
}

static int reassign_messages(struct failed_options *options)
{
    const struct failure_query *query = &options->query;
    g_autoptr(GError) error = nullptr;
    uint64_t from = 0, count = 0;
    if (!query->input)
        return log_usage_error(
            "reassign needs the flow file, or the settings, that get the messages");
    if (!option_get_count(options->invocation, "from", &from) ||
        !connector_instance_validate(options->instance))
        return EXIT_USAGE;
    if (from && (query->ids || query->reason || query->cause_id || query->search ||
                 query->not_before != INT64_MIN || query->not_after != INT64_MAX))
        return log_usage_error(
            "--from takes all messages of a flow record, so give no ids or filters");

    int status = EXIT_SUCCESS;
    if (!option_get_text(options->invocation, "from"))
        status = reassign_selected(options, &count);
    else if (!unassigned_reassign(query->input, (int64_t)from, nullptr, &count, &error))
        status = log_failure("%s", error->message);
    if (!status || count)
        print_count(options, "reassigned", count);
    return finish_output(status);
}

static int run_failed(struct invocation *invocation)
{
    static const char *const verbs[VERB_COUNT] = {"list",    "summary", "history", "show",
                                                  "restore", "delete",  "reassign"};
    GPtrArray *arguments = invocation->arguments;
    [[gnu::cleanup(flow_config_release)]] struct flow_config config = {};
    [[gnu::cleanup(release_options)]] struct failed_options options = {
        .invocation = invocation,
        .verb = LIST,
        .json = option_get_text(invocation, "json"),
        .is_terminal = isatty(STDOUT_FILENO),
        .query = {.visit = visit_failure,
                  .context = &options,
                  .on_progress = log_progress,
                  .interface = "command",
                  .on_history_error = log_history_error}};
    while (options.verb < VERB_COUNT &&
           (!arguments->len || strcmp(arguments->pdata[0], verbs[options.verb]) != 0))
        options.verb++;
    if (options.verb == VERB_COUNT)
        return log_usage_error("usage: warren failed %s", failed_command.synopsis);

    if (options.verb == HISTORY)
        return arguments->len > 1 || invocation->instance->settings->len ||
                       g_hash_table_size(invocation->options) > options.json
                   ? log_usage_error("history covers every flow, and takes only --json")
                   : history_print(options.json);

    const char *second = arguments->len > 1 ? arguments->pdata[1] : "";
    bool has_settings = invocation->instance->settings->len;
    bool has_flow =
        strpbrk(second, "./") ||
        (!has_settings && g_file_test(second, G_FILE_TEST_IS_REGULAR) && !g_ascii_isdigit(*second));
    if ((has_flow || has_settings) &&
        !flow_config_from_invocation(invocation, has_flow ? second : nullptr, &config))
        return EXIT_USAGE;
    if (config.input) {
        options.instance = config.input;
        options.input = connector_instance_as_input(config.input);
        options.query.input = &options.input;
    }
    if (options.verb == LIST) {
        options.query.on_unassigned = log_unassigned;
        options.query.on_unfinished = log_unfinished;
    }
    options.query.unassigned = option_get_text(invocation, "unassigned");
    if (options.verb != REASSIGN && option_get_text(invocation, "from"))
        return log_usage_error("--from goes with reassign");
    if (options.verb == RESTORE && options.query.unassigned)
        return log_usage_error(
            "no flow would run an unassigned message: reassign it, then restore it");

    int status = read_selection(&options, 1 + has_flow);
    if (!status)
        status = read_body(&options);
    if (!status)
        status = confirm_deletion(&options);
    if (status)
        return status;
    return options.verb == REASSIGN ? reassign_messages(&options) : run_verb(&options);
}

const struct subcommand failed_command = {
    .name = "failed",
    .synopsis = "list|summary|history|show|restore|delete|reassign [settings | FLOW] [ID... | "
                "--all] [--json]",
    .summary =
        "The Queue Manager: the failed runs of an input, parked on the broker or stored here.",
    .options =
        (const struct option_spec[]){
            {.name = "all", .help = "Select every failed run."},
            {.name = "older-than",
             .argument = "TIME",
             .help = "Select those that failed longer ago than this, such as 2d."},
            {.name = "newer-than",
             .argument = "TIME",
             .help = "Select those that failed within this time."},
            {.name = "reason",
             .argument = "TEXT",
             .help = "Select those whose reason holds this text, in any case."},
            {.name = "cause",
             .argument = "ID",
             .help = "Select one group of `warren failed summary`."},
            {.name = "search",
             .argument = "TEXT",
             .help = "Select those with this text in the id, the reason, a property, a header or "
                     "the body."},
            {.name = "body",
             .argument = "TEXT",
             .help = "Restore one message with this body instead of its own."},
            {.name = "body-file", .argument = "FILE", .help = "The same, from a file; - is stdin."},
            {.name = "unassigned",
             .help = "Select among the stored messages that no known flow will run."},
            {.name = "from",
             .argument = "N",
             .help = "Reassign the messages and the stream position of this flow record."},
            {.name = "yes",
             .help = "Delete many without being asked, or reassign those of several flows."},
            {.name = "json", .help = "Print JSON Lines."},
            {}},
    .roles = WARREN_INPUT,
    .run = run_failed,
};
