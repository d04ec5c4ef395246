#include "store_watcher.h"

#include <glib-unix.h>
#include <sys/inotify.h>

#include "state_directory.h"

enum {
    /* The kernel reports the closing of a file just before it drops that file's locks. */
    REPEAT_DELAY_MS = 100,
    /* Closing an inotify instance takes milliseconds, which a short `warren listen` need not pay.
     */
    START_DELAY_MS = 100,
    POLL_INTERVAL_MS = 1000, /* if inotify is unavailable */
};

/* One inotify instance serves the whole process, because their number per user is limited. */
static int inotify_fd = -1, watch = -1;
static char *missing_name; /* the child that a watched ancestor lacks; else null */
static GHashTable *subscribers;
static guint timer;

static bool update_watch(void);

static void notify_subscribers(void)
{
    GHashTableIter iterator;
    gpointer context;
    watcher_fn **notify;
    g_hash_table_iter_init(&iterator, subscribers);
    while (g_hash_table_iter_next(&iterator, &context, (gpointer *)&notify))
        (*notify)(context);
}

static void on_timer(gpointer)
{
    timer = update_watch() ? 0 : g_timeout_add_once(POLL_INTERVAL_MS, on_timer, nullptr);
    notify_subscribers();
}

static void restart_timer(guint delay_ms)
{
    g_clear_handle_id(&timer, g_source_remove);
    timer = g_timeout_add_once(delay_ms, on_timer, nullptr);
}

static bool is_relevant(const struct inotify_event *event)
{
    if (!event->len) /* the directory itself, or an overflow */
        return true;
    return missing_name ? strcmp(event->name, missing_name) == 0
                        : g_str_has_prefix(event->name, "store.");
}

static gboolean on_events(int fd, GIOCondition, gpointer)
{
    alignas(struct inotify_event) char buffer[4096];
    ssize_t size = read(fd, buffer, sizeof buffer);
    bool relevant = false;
    for (ssize_t offset = 0; offset < size;) {
        const struct inotify_event *event = (const void *)(buffer + offset);
        relevant |= is_relevant(event);
        offset += (ssize_t)(sizeof *event + event->len);
    }
    if (relevant) {
        notify_subscribers();
        restart_timer(REPEAT_DELAY_MS);
    }
    return G_SOURCE_CONTINUE;
}

/* Moves the watch to the state directory, or to its nearest ancestor that exists. */
static bool update_watch(void)
{
    if (inotify_fd < 0) {
        inotify_fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
        if (inotify_fd < 0)
            return false;
        g_unix_fd_add(inotify_fd, G_IO_IN, on_events, nullptr);
    }
    g_autofree char *state_directory = state_directory_get_path("");
    g_autofree char *directory = g_canonicalize_filename(state_directory, nullptr);
    g_clear_pointer(&missing_name, g_free);
    while (!g_file_test(directory, G_FILE_TEST_IS_DIR)) {
        g_autofree char *child = g_steal_pointer(&directory);
        g_free(missing_name);
        missing_name = g_path_get_basename(child);
        directory = g_path_get_dirname(child);
    }
    uint32_t mask = IN_CREATE | IN_MOVE | IN_MOVE_SELF;
    int previous = watch;
    watch = inotify_add_watch(inotify_fd, directory,
                              missing_name ? mask : mask | IN_CLOSE_WRITE | IN_DELETE);
    if (previous >= 0 && previous != watch)
        inotify_rm_watch(inotify_fd, previous);
    /* The missing directory may have been created before the watch was added. */
    g_autofree char *missing = g_build_filename(directory, missing_name, nullptr);
    return watch >= 0 && !(missing_name && g_file_test(missing, G_FILE_TEST_IS_DIR));
}

void watcher_subscribe(watcher_fn *notify, void *context)
{
    if (!subscribers) {
        subscribers = g_hash_table_new_full(nullptr, nullptr, nullptr, g_free);
        restart_timer(START_DELAY_MS);
    }
    /* ISO C does not convert a function pointer to `void *`, so the table holds a copy of it. */
    g_hash_table_insert(subscribers, context, g_memdup2((void *)&notify, sizeof notify));
}

void watcher_unsubscribe(void *context)
{
    if (subscribers)
        g_hash_table_remove(subscribers, context);
}
