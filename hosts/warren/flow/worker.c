#include "worker.h"

#include <errno.h>
#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/ioctl.h>

#include "environment.h"
#include "memory.h"
#include "message_json.h"
#include "worker_answer.h"

/* A run that completes within this time increments `max_handed_on`: a longer queue adds little
 * latency. */
constexpr usec FAST_ANSWER_THRESHOLD = 100 * MILLISECOND;

enum { MAX_HANDED_ON = 256, EXIT_TIMEOUT_MS = 2000 };

struct worker_request {
    int64_t id;
    struct worker_run *worker_run;
};

/* A run in flight, with a request and a result for each of its messages. */
struct worker_run {
    GList link;
    warren_run *run;
    usec start_time;
    bool handed_on, printed;
    uint64_t unanswered_count;
    struct arena arena;
    struct worker_request *requests;
    warren_result *results;
};

static void worker_run_free(struct worker_run *worker_run)
{
    arena_release(&worker_run->arena);
    g_free(worker_run);
}

static void complete_run(struct worker *worker, struct worker_run *worker_run)
{
    g_queue_unlink(&worker->runs, &worker_run->link);
    worker->handed_on_count -= worker_run->handed_on;
    warren_result result = {.size = sizeof result, .each = worker_run->results};
    if (worker_run->printed)
        printer_defer_result(worker->printer, worker_run->run, &result);
    else
        worker->on_run_ended(worker->context, worker_run->run, &result);
    worker_run_free(worker_run);
}

/* Runs are handed on oldest first, so those not yet handed on are at the tail of `runs`. */
static void hand_on_runs(struct worker *worker)
{
    GList *next = nullptr;
    if (worker->handed_on_count >= worker->max_handed_on || printer_is_full(worker->printer))
        return;
    for (GList *link = worker->runs.tail; link && !((struct worker_run *)link->data)->handed_on;
         link = link->prev)
        next = link;
    for (; next && worker->handed_on_count < worker->max_handed_on; next = next->next) {
        struct worker_run *worker_run = next->data;
        worker_run->handed_on = true;
        worker->handed_on_count++;
        worker->config->input->plugin->finish(
            worker->config->input->connector, worker_run->run,
            &(warren_result){.size = sizeof(warren_result), .verdict = WARREN_HANDED_ON});
    }
}

/* ---- Process failures ---- */

static void close_stdin(struct worker *worker)
{
    g_clear_handle_id(&worker->stdin_watch, g_source_remove);
    if (worker->stdin_fd >= 0)
        close(worker->stdin_fd);
    worker->stdin_fd = -1;
}

static void abort_process(struct worker *worker, uint32_t verdict, const char *reason)
{
    close_stdin(worker);
    process_release(&worker->process);
    g_string_truncate(worker->stdin_buffer, 0);
    g_hash_table_remove_all(worker->pending_requests);
    worker->total_written_size = worker->write_offset = worker->scan_offset =
        worker->max_handed_on = 0;
    while (worker->runs.head) {
        struct worker_run *worker_run = worker->runs.head->data;
        for (uint64_t i = 0; i < worker_run->run->count; i++)
            if (!worker_run->results[i].verdict)
                worker_run->results[i] = (warren_result){
                    .size = sizeof *worker_run->results, .verdict = verdict, .reason = reason};
        complete_run(worker, worker_run);
    }
    printer_flush(worker->printer);
}

static void replace_process(struct worker *worker, const char *event, const char *detail)
{
    int unread_size = 0;
    ioctl(worker->stdin_fd, FIONREAD, &unread_size);
    g_autofree char *reason =
        g_strdup_printf("the worker %s%s%s", event, *detail ? ": " : "", detail);
    log_message(WARREN_LOG_WARNING, worker->config->input->subject, "%s", reason);
    /* No message can have caused the failure of a process that has not read a byte. */
    bool is_unrelated_to_messages = (uint64_t)unread_size == worker->total_written_size ||
                                    process_ran_out_of_memory(&worker->process);
    abort_process(worker, is_unrelated_to_messages ? WARREN_LATER : WARREN_AGAIN, reason);
}

static void on_end(struct process *process)
{
    g_autofree char *reason = process_describe_exit(process);
    replace_process(CONTAINER_OF(process, struct worker, process), "ended", reason);
}

void worker_expire(struct worker *worker, warren_run *run)
{
    for (GList *link = worker->runs.head; link; link = link->next)
        if (((struct worker_run *)link->data)->run == run) {
            replace_process(worker, "gave no answer", "");
            return;
        }
}

/* ---- Answers ---- */

static bool print_result(struct printer *printer, const warren_result *result)
{
    for (uint64_t i = 0; i < result->message_count; i++)
        if (!printer_append_message(printer, &result->messages[i], true))
            return false;
    return result->message_count || printer_append(printer, result->reply, true);
}

/* Returns false if `line` is not a verdict for a pending id; `*key_error` may then name a
 * misspelled key. */
static bool apply_answer(struct worker *worker, const char *line, size_t size, char **key_error)
{
    json_auto_t *answer = json_loadb(line, size, JSON_READ_FLAGS, nullptr);
    *key_error =
        worker_answer_check_keys(answer, worker->logged_keys, worker->config->input->subject);
    int64_t id = json_integer_value(json_object_get(answer, "id"));
    struct worker_request *request = g_hash_table_lookup(worker->pending_requests, &id);
    if (!request)
        return false;
    struct worker_run *worker_run = request->worker_run;
    uint64_t index = (uint64_t)(request - worker_run->requests);
    warren_result *result = &worker_run->results[index];
    if (*key_error)
        *result = (warren_result){.size = sizeof *result,
                                  .verdict = WARREN_FAILED,
                                  .reason = arena_copy_string(&worker_run->arena, *key_error)};
    else if (!worker_answer_read(answer, worker->config, &worker_run->arena, result))
        return false;
    g_hash_table_remove(worker->pending_requests, &id);

    /* Like a command's stdout, a result that is neither published nor a reply is printed. */
    if (result->verdict == WARREN_DONE && (result->reply.size || result->message_count) &&
        !worker->config->output_count && !is_reply_expected(worker_run->run, index)) {
        worker_run->printed = true;
        *result = print_result(worker->printer, result) ? DONE_RESULT : OUT_OF_MEMORY_RESULT;
    }
    if (--worker_run->unanswered_count == 0) {
        bool is_fast = clock_now() - worker_run->start_time < FAST_ANSWER_THRESHOLD;
        worker->max_handed_on =
            is_fast ? MIN(worker->max_handed_on + 1, MAX_HANDED_ON) : worker->max_handed_on / 2;
        complete_run(worker, worker_run);
    }
    return true;
}

static void on_output(struct process *process)
{
    struct worker *worker = CONTAINER_OF(process, struct worker, process);
    GString *text = process->out.text;
    const char *line = text->str, *end = text->str + text->len, *newline;
    for (const char *search_start = line + worker->scan_offset;
         (newline = memchr(search_start, '\n', (size_t)(end - search_start)));
         search_start = line = newline + 1) {
        size_t size = (size_t)(newline - line);
        g_autofree char *key_error = nullptr;
        if (strspn(line, " \t\r") >= size)
            continue;
        errno = 0;
        if (!apply_answer(worker, line, size, &key_error)) {
            /* Jansson reports a failed allocation as a syntax error. */
            if (errno == ENOMEM) {
                abort_process(worker, WARREN_LATER, OUT_OF_MEMORY_RESULT.reason);
                return;
            }
            g_autofree char *excerpt = g_strndup(line, MIN(size, 120));
            replace_process(worker, "printed something other than a verdict on an open id",
                            key_error ? key_error : excerpt);
            return;
        }
    }
    g_string_erase(text, 0, line - text->str);
    worker->scan_offset = text->len;
    printer_flush(worker->printer);
    hand_on_runs(worker);
}

/* ---- Requests ---- */

static gboolean on_writable(int, GIOCondition, gpointer data)
{
    worker_flush(data);
    return G_SOURCE_CONTINUE;
}

void worker_flush(struct worker *worker)
{
    GString *stdin_buffer = worker->stdin_buffer;
    if (!stdin_buffer || !stdin_buffer->len)
        return;
    ssize_t count = write(worker->stdin_fd, stdin_buffer->str + worker->write_offset,
                          stdin_buffer->len - worker->write_offset);
    if (count > 0) {
        worker->total_written_size += (uint64_t)count;
        worker->write_offset += (size_t)count;
    }
    /* If the worker has closed its stdin, its exit or the run's timeout reports the failure. */
    if (worker->write_offset == stdin_buffer->len ||
        (count < 0 && errno != EAGAIN && errno != EINTR))
        worker->write_offset = stdin_buffer->len;
    if (worker->write_offset >= stdin_buffer->len / 2) {
        g_string_erase(stdin_buffer, 0, (gssize)worker->write_offset);
        worker->write_offset = 0;
    }
    if (!stdin_buffer->len)
        g_clear_handle_id(&worker->stdin_watch, g_source_remove);
    else if (!worker->stdin_watch)
        worker->stdin_watch =
            g_unix_fd_add(worker->stdin_fd, G_IO_OUT | G_IO_ERR, on_writable, worker);
}

static bool start_process(struct worker *worker)
{
    int pipe_fds[2] = {-1, -1};
    int error = pipe2(pipe_fds, O_CLOEXEC) == 0 ? 0 : errno;
    worker->stdin_fd = pipe_fds[1];
    if (!error) {
        fcntl(worker->stdin_fd, F_SETFL, O_NONBLOCK);
        error = process_start(&worker->process, &(struct process_options){.stdin_fd = pipe_fds[0],
                                                                          .captures_stdout = true});
        close(pipe_fds[0]);
    }
    if (!error)
        return true;
    g_autofree char *reason = program_report_start_error(worker->process.program, error);
    abort_process(worker, WARREN_LATER, reason);
    return false;
}

void worker_start(struct worker *worker, warren_run *run)
{
    struct worker_run *worker_run = g_new(struct worker_run, 1);
    *worker_run = (struct worker_run){.link = {.data = worker_run},
                                      .run = run,
                                      .start_time = clock_now(),
                                      .unanswered_count = run->count};
    worker_run->requests =
        arena_alloc(&worker_run->arena, run->count, sizeof *worker_run->requests);
    worker_run->results = arena_alloc(&worker_run->arena, run->count, sizeof *worker_run->results);
    if (!worker_run->requests || !worker_run->results ||
        !try_reserve_for_run(worker->stdin_buffer, run, true)) {
        worker->on_run_ended(worker->context, run, &OUT_OF_MEMORY_RESULT);
        worker_run_free(worker_run);
        return;
    }
    g_queue_push_tail_link(&worker->runs, &worker_run->link);
    if (!worker->process.pid && !start_process(worker))
        return;

    for (uint64_t i = 0; i < run->count; i++) {
        struct worker_request *request = &worker_run->requests[i];
        *request = (struct worker_request){.id = ++worker->last_id, .worker_run = worker_run};
        g_hash_table_insert(worker->pending_requests, &request->id, request);
        json_auto_t *head = message_head_to_json(run->messages[i]);
        json_object_set_new(head, "id", json_integer(request->id));
        json_object_set_new(head, "attempt", json_integer(run->attempt));
        append_json_with_body(worker->stdin_buffer, head, run->messages[i]->body);
        g_string_append_c(worker->stdin_buffer, '\n');
    }
    hand_on_runs(worker);
}

void worker_init(struct worker *worker, struct program *program, const struct flow_config *config)
{
    *worker = (struct worker){
        .process = {.program = program, .on_output = on_output, .on_end = on_end},
        .config = config,
        .logged_keys = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, nullptr),
        .stdin_fd = -1,
        .stdin_buffer = g_string_new(nullptr),
        .pending_requests = g_hash_table_new(g_int64_hash, g_int64_equal)};
}

void worker_release(struct worker *worker)
{
    if (!worker->stdin_buffer)
        return;
    close_stdin(worker);
    if (worker->process.pid > 0 && !worker->runs.length)
        poll(&(struct pollfd){.fd = worker->process.out.fd}, 1, EXIT_TIMEOUT_MS);
    process_release(&worker->process);
    for (GList *link; (link = g_queue_pop_head_link(&worker->runs));)
        worker_run_free(link->data);
    g_hash_table_unref(worker->pending_requests);
    g_hash_table_unref(worker->logged_keys);
    g_string_free(g_steal_pointer(&worker->stdin_buffer), true);
}
