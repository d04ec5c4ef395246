#include "printer.h"

#include <errno.h>
#include <glib-unix.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "memory.h"
#include "message_json.h"
#include "stdio_writer.h"

enum {
    WRITE_SIZE = 64 << 10,
    SINGLE_RUN_COUNT = 100, /* the first runs, which are printed one at a time */
    MAX_UNREAD_RUNS = 4096,
    MAX_UNREAD_SIZE = 1 << 20,
};

/* Each run that is read within this time increments `max_handed_on`. */
constexpr usec FAST_READ_THRESHOLD = 100 * MILLISECOND;
/* The kernel has no event for a pipe having been read, so the pipe is polled. */
constexpr usec MIN_POLL_DELAY = 40;
constexpr usec LAZY_POLL_DELAY = 4 * MILLISECOND;
constexpr usec MAX_POLL_DELAY = 50 * MILLISECOND;
/* The drain timeout for runs that are in flight when stdout fails. */
constexpr usec FAILURE_DRAIN_TIMEOUT = 3 * SECOND;

struct unread_run {
    warren_run *run;
    uint64_t end_offset; /* in stdout; until the flush, in `lines` */
    usec flush_time;
    const warren_result *result; /* null for WARREN_DONE */
    struct arena arena;          /* holds `result` */
};

/* One timer serves all printers. It is a timerfd, because GLib's timeouts have millisecond
 * resolution. */
static struct {
    int fd;
    usec deadline;
    GQueue printers;
} poll_timer = {.fd = -1, .deadline = NEVER};

void append_message(GString *out, const warren_message *message, bool json, bool terminal)
{
    if (json && terminal) {
        json_auto_t *object = message_to_json(message);
        append_json(out, object, true);
    } else if (json) {
        json_auto_t *head = message_head_to_json(message);
        append_json_with_body(out, head, message->body);
    } else if (terminal) {
        append_escaped(out, message->body, true);
    } else {
        g_string_append_len(out, message->body.data, (gssize)message->body.size);
    }
}

/* ---- Finishing runs ---- */

static struct unread_run *get_run(const struct printer *printer, guint index)
{
    return &g_array_index(printer->runs, struct unread_run, index);
}

static void report_verdict(const struct printer *printer, warren_run *run, uint32_t verdict)
{
    warren_result result = {.size = sizeof result,
                            .verdict = verdict,
                            .reason = verdict == WARREN_LATER ? "cannot write to stdout" : nullptr};
    printer->input->plugin->finish(printer->input->connector, run, &result);
}

static void remove_runs(struct printer *printer, guint count)
{
    for (guint i = 0; i < count; i++)
        if (get_run(printer, i)->result)
            arena_release(&get_run(printer, i)->arena);
    g_array_remove_range(printer->runs, 0, count);
    printer->flushed_count -= MIN(count, printer->flushed_count);
    printer->handed_on_count -= MIN(count, printer->handed_on_count);
}

static void finish_read_runs(struct printer *printer, usec now)
{
    struct connector_instance *input = printer->input;
    guint count = 0;
    for (; count < printer->flushed_count; count++) {
        const struct unread_run *unread = get_run(printer, count);
        if (unread->end_offset > printer->read_offset)
            break;
        if (unread->result)
            input->plugin->finish(input->connector, unread->run, unread->result);
        else
            report_verdict(printer, unread->run, WARREN_DONE);
    }
    if (!count)
        return;
    printer->done_count += count;
    if (now - get_run(printer, printer->flushed_count - 1)->flush_time >= LAZY_POLL_DELAY)
        printer->peak_count /= 2;
    if (now - get_run(printer, 0)->flush_time >= FAST_READ_THRESHOLD)
        printer->max_handed_on /= 2;
    else if (printer->done_count >= SINGLE_RUN_COUNT)
        printer->max_handed_on = MIN(printer->max_handed_on + count, MAX_UNREAD_RUNS);
    remove_runs(printer, count);
}

bool printer_is_full(const struct printer *printer)
{
    uint64_t unread_size = printer->end_offset - MIN(printer->read_offset, printer->end_offset);
    return printer->has_reader && (printer->runs->len > MAX_UNREAD_RUNS ||
                                   unread_size + printer->lines->len > MAX_UNREAD_SIZE);
}

static bool can_hand_on(const struct printer *printer)
{
    return !printer->has_reader ||
           (printer->handed_on_count < printer->max_handed_on && !printer_is_full(printer));
}

static void fail_printer(struct printer *printer, const char *cause)
{
    log_message(WARREN_LOG_ERROR, printer->input->subject, "cannot write the output: %s", cause);
    printer->broken = true;
    connector_instance_stop(printer->input, FAILURE_DRAIN_TIMEOUT);
}

/* ---- Waiting for the reader ---- */

static void schedule_poll(usec deadline)
{
    if (deadline >= poll_timer.deadline)
        return;
    poll_timer.deadline = deadline;
    struct itimerspec timer = {.it_value = clock_to_timespec(deadline)};
    timerfd_settime(poll_timer.fd, TFD_TIMER_ABSTIME, &timer, nullptr);
}

static gboolean on_poll_timer(int fd, GIOCondition, gpointer)
{
    uint64_t expiration_count;
    if (read(fd, &expiration_count, sizeof expiration_count) < 0)
        return G_SOURCE_CONTINUE;
    poll_timer.deadline = NEVER;
    for (GList *link = poll_timer.printers.head, *next; link; link = next) {
        next = link->next;
        printer_flush(link->data);
    }
    return G_SOURCE_CONTINUE;
}

static void stop_waiting(struct printer *printer)
{
    if (printer->link.data)
        g_queue_unlink(&poll_timer.printers, &printer->link);
    printer->link.data = nullptr;
}

static void set_stalled(struct printer *printer, bool stalled)
{
    if (stalled && !printer->stalled)
        log_message(WARREN_LOG_WARNING, printer->input->subject, "paused: " STDOUT_STALL_CAUSE);
    else if (!stalled && printer->stalled)
        log_message(WARREN_LOG_INFO, printer->input->subject, "resumed: stdout is being read");
    printer->stalled = stalled;
}

static void wait_for_reader(struct printer *printer, usec progress_time, usec now)
{
    if (!printer->link.data) {
        printer->link.data = printer;
        printer->wait_start = now;
        g_queue_push_tail_link(&poll_timer.printers, &printer->link);
    }
    usec idle_time = now - MAX(printer->wait_start, progress_time);
    set_stalled(printer, idle_time >= STDIO_STALL_TIMEOUT);
    /* While the input can deliver more, its next dispatch checks the reader at no extra cost. */
    guint count = printer->runs->len;
    printer->peak_count = MAX(printer->peak_count, count);
    bool can_input_deliver = printer->handed_on_count == count && 2 * count < printer->peak_count;
    usec delay = MAX(idle_time, can_input_deliver ? LAZY_POLL_DELAY : MIN_POLL_DELAY);
    schedule_poll(now + MIN(delay, MAX_POLL_DELAY));
}

static void write_lines(struct printer *printer, usec now)
{
    uint64_t start_offset = printer->end_offset, size = printer->lines->len;
    if (size) {
        printer->end_offset = stdio_write(STDOUT_FILENO, printer->lines);
        start_offset = printer->end_offset - size;
    }
    for (; printer->flushed_count < printer->runs->len; printer->flushed_count++) {
        get_run(printer, printer->flushed_count)->end_offset += start_offset;
        get_run(printer, printer->flushed_count)->flush_time = now;
    }
}

static void advance_runs(struct printer *printer)
{
    usec now = clock_now();
    write_lines(printer, now);
    struct stdout_status status = stdout_get_status();
    printer->read_offset = status.read_offset;
    finish_read_runs(printer, now);
    while (printer->handed_on_count < printer->runs->len && can_hand_on(printer))
        report_verdict(printer, get_run(printer, printer->handed_on_count++)->run,
                       WARREN_HANDED_ON);

    if (status.error && printer->read_offset < printer->end_offset) {
        fail_printer(printer, g_strerror(status.error));
    } else if (printer->runs->len || printer->blocked_count) {
        wait_for_reader(printer, status.progress_time, now);
        if (printer->stalled && printer->stopping)
            fail_printer(printer, STDOUT_STALL_CAUSE);
    } else {
        set_stalled(printer, false);
        stop_waiting(printer);
    }
}

void printer_flush(struct printer *printer)
{
    bool has_work = printer->lines->len || printer->runs->len || printer->blocked_count;
    if (!printer->broken && (has_work || printer->link.data))
        advance_runs(printer);
    if (!printer->broken)
        return;
    for (guint i = 0; i < printer->runs->len; i++)
        report_verdict(printer, get_run(printer, i)->run, WARREN_LATER);
    printer_cancel(printer);
}

/* ---- Printing ---- */

/* The part of a large body that stdout accepts immediately is not copied. */
static void print_message(struct printer *printer, const warren_message *message)
{
    warren_bytes body = message->body;
    if (body.size < WRITE_SIZE || printer->json || printer->terminal || printer->broken ||
        printer->lines->len) {
        append_message(printer->lines, message, printer->json, printer->terminal);
    } else {
        size_t count = stdout_try_write(body.data, body.size);
        g_string_append_len(printer->lines, body.data + count, (gssize)(body.size - count));
    }
    g_string_append_c(printer->lines, '\n');
}

uint32_t printer_add(struct printer *printer, warren_run *run)
{
    if (printer->lines->len + run->messages[0]->body.size >= WRITE_SIZE)
        printer_flush(printer);
    if (!try_reserve_for_run(printer->lines, run, printer->json)) {
        printer->input->plugin->finish(printer->input->connector, run, &OUT_OF_MEMORY_RESULT);
        return WARREN_PENDING;
    }
    for (uint64_t i = 0; i < run->count; i++)
        print_message(printer, run->messages[i]);
    bool is_handed_on = printer->handed_on_count == printer->runs->len && can_hand_on(printer);
    struct unread_run unread = {.run = run, .end_offset = printer->lines->len};
    g_array_append_val(printer->runs, unread);
    printer->handed_on_count += is_handed_on;
    return is_handed_on ? WARREN_HANDED_ON : WARREN_PENDING;
}

bool printer_append(struct printer *printer, warren_bytes bytes, bool add_newline)
{
    if (!try_reserve(printer->lines, bytes.size + add_newline))
        return false;
    g_string_append_len(printer->lines, bytes.data, (gssize)bytes.size);
    if (add_newline)
        g_string_append_c(printer->lines, '\n');
    return true;
}

bool printer_append_message(struct printer *printer, const warren_message *message, bool json)
{
    if (!try_reserve(printer->lines, message->body.size + 1))
        return false;
    append_message(printer->lines, message, json, printer->terminal);
    g_string_append_c(printer->lines, '\n');
    return true;
}

void printer_defer_result(struct printer *printer, warren_run *run, const warren_result *result)
{
    struct unread_run unread = {.run = run, .end_offset = printer->lines->len};
    unread.result = copy_result(&unread.arena, run, result);
    if (!unread.result)
        unread.result = &OUT_OF_MEMORY_RESULT;
    g_array_append_val(printer->runs, unread);
}

/* ---- Life cycle ---- */

bool printer_init(struct printer *printer, struct connector_instance *input, bool json)
{
    enum stdio_kind kind = stdout_get_kind();
    *printer = (struct printer){.input = input,
                                .json = json,
                                .terminal = kind == STDIO_TERMINAL,
                                .has_reader = kind != STDIO_FILE && kind != STDIO_DEVICE,
                                .lines = g_string_new(nullptr),
                                .runs = g_array_new(false, false, sizeof(struct unread_run))};
    /* The console can start a flow again after a full disk has been cleared. */
    if (!printer->has_reader)
        stdout_clear_error();
    if (!printer->has_reader || poll_timer.fd >= 0)
        return true;
    poll_timer.fd = timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC | TFD_NONBLOCK);
    if (poll_timer.fd < 0) {
        log_failure("cannot create a timer: %s", g_strerror(errno));
        return false;
    }
    g_unix_fd_add(poll_timer.fd, G_IO_IN, on_poll_timer, nullptr);
    return true;
}

void printer_cancel(struct printer *printer)
{
    remove_runs(printer, printer->runs->len);
    g_string_truncate(printer->lines, 0);
    stop_waiting(printer);
}

void printer_release(struct printer *printer)
{
    g_string_free(printer->lines, true);
    g_array_unref(printer->runs);
}
