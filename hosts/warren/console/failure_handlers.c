/* Handlers of the Queue Manager. failed/list creates a listing (listing.h). The others take its id
 * as "listing", and address its runs by "indexes", or with "all".
 *
 * A query can fail partway, as when the store is readable and the broker is not. The response then
 * has status 200 and reports what was read or done, with the cause in "errorText". */
#include "handlers.h"

enum { MAX_PAGE_SIZE = 200, QUERY_MUTEX_COUNT = 16 };

struct failure_operation {
    struct api_request *request;
    struct failure_query query;
    struct listing *listing;
    struct selection selection;
    uint64_t page_start, page_end; /* indexes in the listing */
    uint64_t max_body_size;
    uint32_t action; /* for each selected run; WARREN_KEEP adds it to the response */
};

static void init_operation(struct failure_operation *operation, struct api_request *request)
{
    *operation = (struct failure_operation){.request = request,
                                            .query = {.context = operation,
                                                      .interface = "console",
                                                      .on_history_error = log_history_error,
                                                      .not_before = INT64_MIN,
                                                      .not_after = INT64_MAX},
                                            .max_body_size = BODY_PREVIEW_SIZE};
    selection_init(&operation->selection);
}

static void release_operation(struct failure_operation *operation)
{
    selection_release(&operation->selection);
    listing_unref(&operation->listing);
}

static bool is_closing(const struct failure_operation *operation)
{
    return g_atomic_int_get(&operation->request->console->is_shutting_down);
}

/* Returns false after adding the cause to `request->errors`. */
static bool run_query(struct api_request *request, struct failure_query *query)
{
    g_autoptr(GError) store_error = nullptr;
    uint32_t status = failure_query_run(query, &store_error);
    if (store_error)
        error_list_report(request->errors, nullptr, nullptr, "%s", store_error->message);
    return status == WARREN_OK;
}

/* Two concurrent queries of one parking queue would each see a part, so they are serialized. */
static void run_serialized_query(struct failure_operation *operation)
{
    static GMutex mutexes[QUERY_MUTEX_COUNT];
    GMutex *mutex = nullptr;
    if (operation->query.input && !operation->query.ids) {
        mutex = &mutexes[g_str_hash(operation->listing->file) % QUERY_MUTEX_COUNT];
        g_mutex_lock(mutex);
    }
    bool succeeded = run_query(operation->request, &operation->query);
    if (mutex)
        g_mutex_unlock(mutex);
    if (is_closing(operation)) {
        error_list_report(operation->request->errors, nullptr, nullptr, "the console is closing");
        succeeded = false;
    }
    if (!succeeded)
        api_response_set(operation->request, "errorText",
                         api_request_format_errors(operation->request));
}

static void add_to_response(struct failure_operation *operation, const struct failure *failure,
                            guint index)
{
    const warren_entry *entry = failure->entry;
    json_array_append_new(
        json_object_get(operation->request->response, "failures"),
        json_pack("{sI so ss so* sI sI so so}", "index", (json_int_t)index, "id",
                  text_to_display_json(bytes_from_string(entry->id)), "location", failure->place,
                  "source",
                  failure->source ? text_to_display_json(bytes_from_string(failure->source))
                                  : nullptr,
                  "failedAt", (json_int_t)entry->failed_at, "attempts", (json_int_t)entry->attempts,
                  "reason", text_to_display_json(bytes_from_string(entry->reason)), "message",
                  message_to_display_json(entry->message, operation->max_body_size)));
}

/* ---- Creating a listing ---- */

static uint32_t add_to_listing(struct failure_query *query, const struct failure *failure)
{
    struct failure_operation *operation = query->context;
    guint index = operation->listing->runs->len;
    listing_append(operation->listing, failure);
    if (index >= operation->page_start && index < operation->page_end)
        add_to_response(operation, failure, index);
    return is_closing(operation) ? WARREN_KEEP_THE_REST : WARREN_KEEP;
}

static void set_filter(struct failure_query *query, const struct api_request *request)
{
    int64_t min_age = (int64_t)api_request_get_count(request, "older");
    int64_t max_age = (int64_t)api_request_get_count(request, "newer");
    const char *reason = api_request_get_text(request, "reason");
    if (min_age)
        query->not_after = time(nullptr) - min_age;
    if (max_age)
        query->not_before = time(nullptr) - max_age;
    if (reason && *reason)
        query->reason = reason;
}

static void create_listing(struct api_request *request)
{
    [[gnu::cleanup(release_operation)]] struct failure_operation operation;
    init_operation(&operation, request);
    uint64_t page_size = api_request_get_count(request, "limit");
    operation.listing = listing_new(api_request_get_text(request, "file"));
    operation.page_start = api_request_get_count(request, "offset");
    operation.page_end = operation.page_start + MIN(page_size, MAX_PAGE_SIZE);
    operation.query.input = api_request_get_input(request);
    operation.query.visit = add_to_listing;
    set_filter(&operation.query, request);

    api_response_set(request, "failures", json_array());
    run_serialized_query(&operation);
    listing_cache_publish(&request->console->listings, operation.listing);
    api_response_set(request, "listing", json_string(operation.listing->id));
    api_response_set(request, "total", json_integer(operation.listing->runs->len));
}

/* Matches the runs of the flow in "file" (without it, all stored runs) by "reason", and by "older"
 * or "newer" in seconds. Responds with the page at "offset", of at most "limit" runs. */
void handle_list_failed(struct api_request *request)
{
    api_request_schedule(request, create_listing);
}

/* ---- Using a listing ---- */

static bool select_indexes(struct failure_operation *operation, const json_t *indexes)
{
    json_int_t previous = -1;
    for (size_t i = 0; i < json_array_size(indexes); i++) {
        const json_t *item = json_array_get(indexes, i);
        json_int_t index = json_integer_value(item);
        if (!json_is_integer(item) || index <= previous || index >= operation->listing->runs->len)
            return false;
        selection_add(&operation->selection, operation->listing, (guint)index);
        previous = index;
    }
    return previous >= 0;
}

/* Returns false after rejecting the request. */
static bool select_runs(struct failure_operation *operation)
{
    struct api_request *request = operation->request;
    const char *id = api_request_get_text(request, "listing");
    const json_t *indexes = json_object_get(request->parameters, "indexes");
    if (!id)
        return api_request_reject(request, HTTP_BAD_REQUEST, "\"listing\" is required");
    operation->listing = listing_cache_find(&request->console->listings, id);
    if (!operation->listing)
        return api_request_reject(request, HTTP_CONFLICT, "This list has expired. Refresh it.");
    if (g_strcmp0(operation->listing->file, api_request_get_text(request, "file")) != 0)
        return api_request_reject(request, HTTP_BAD_REQUEST, "\"file\" is not that of the listing");

    if (!indexes && json_is_true(json_object_get(request->parameters, "all"))) {
        for (guint index = 0; index < operation->listing->runs->len; index++)
            selection_add(&operation->selection, operation->listing, index);
    } else if (!select_indexes(operation, indexes)) {
        return api_request_reject(request, HTTP_BAD_REQUEST,
                                  "give \"all\", or ascending \"indexes\" below %u",
                                  operation->listing->runs->len);
    }
    return true;
}

static uint32_t visit_selected(struct failure_query *query, const struct failure *failure)
{
    struct failure_operation *operation = query->context;
    guint index;
    if (!operation->selection.remaining_count || is_closing(operation))
        return WARREN_KEEP_THE_REST;
    if (!selection_take(&operation->selection, failure, &index))
        return WARREN_KEEP;
    if (operation->action == WARREN_KEEP)
        add_to_response(operation, failure, index);
    return operation->action;
}

static uint32_t keep_run(struct failure_query *, const struct failure *)
{
    return WARREN_KEEP;
}

/* Removes from `ids` those that are not failed runs in the store. */
static bool remove_missing_ids(struct api_request *request, GHashTable *ids)
{
    g_autoptr(GHashTable) missing_ids = g_hash_table_new(g_str_hash, g_str_equal);
    GHashTableIter iterator;
    gpointer id;
    for (g_hash_table_iter_init(&iterator, ids); g_hash_table_iter_next(&iterator, &id, nullptr);)
        g_hash_table_add(missing_ids, id);
    struct failure_query query = {
        .ids = missing_ids, .not_before = INT64_MIN, .not_after = INT64_MAX, .visit = keep_run};
    if (!run_query(request, &query))
        return false;
    for (g_hash_table_iter_init(&iterator, missing_ids);
         g_hash_table_iter_next(&iterator, &id, nullptr);)
        g_hash_table_remove(ids, id);
    return true;
}

static void visit_selection(struct failure_operation *operation, uint32_t action)
{
    operation->action = action;
    operation->query.visit = visit_selected;
    operation->query.input = api_request_get_input(operation->request);
    if (operation->selection.has_parked) {
        run_serialized_query(operation);
        return;
    }
    /* A query also browses the broker, unless it finds all its `ids` in the store. */
    operation->query.ids = operation->selection.stored_ids;
    if (!remove_missing_ids(operation->request, operation->query.ids))
        api_request_fail(operation->request);
    else if (g_hash_table_size(operation->query.ids))
        run_serialized_query(operation);
}

static void read_runs(struct api_request *request)
{
    [[gnu::cleanup(release_operation)]] struct failure_operation operation;
    init_operation(&operation, request);
    if (!select_runs(&operation))
        return;
    bool whole_body = json_is_true(json_object_get(request->parameters, "whole"));
    guint max_count = whole_body ? 1 : MAX_PAGE_SIZE;
    if (operation.selection.remaining_count > max_count) {
        api_request_reject(request, HTTP_BAD_REQUEST,
                           "the maximum number of runs in this request is %u", max_count);
        return;
    }
    if (whole_body)
        operation.max_body_size = MAX_DISPLAYED_BODY_SIZE;
    api_response_set(request, "failures", json_array());
    visit_selection(&operation, WARREN_KEEP);
}

/* Responds with the selected runs that still exist; with "whole", one run with more of its body. */
void handle_read_failed(struct api_request *request)
{
    api_request_schedule(request, read_runs);
}

/* Responds with the "count" of runs to which `action` was applied. */
static void change_runs(struct api_request *request, uint32_t action)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    [[gnu::cleanup(release_operation)]] struct failure_operation operation;
    init_operation(&operation, request);
    if (!select_runs(&operation) ||
        !api_request_get_bytes(request, "body", &arena, &operation.query.body))
        return;
    if (operation.query.body.data && operation.selection.remaining_count != 1) {
        api_request_reject(request, HTTP_BAD_REQUEST, "\"body\" requires exactly one run");
        return;
    }
    visit_selection(&operation, action);
    uint64_t count = operation.query.restored_count + operation.query.discarded_count;
    api_response_set(request, "count", json_integer((json_int_t)count));
}

static void restore_runs(struct api_request *request)
{
    change_runs(request, WARREN_RESTORE);
}

static void delete_runs(struct api_request *request)
{
    change_runs(request, WARREN_DISCARD);
}

void handle_restore_failed(struct api_request *request)
{
    api_request_schedule(request, restore_runs);
}

void handle_delete_failed(struct api_request *request)
{
    api_request_schedule(request, delete_runs);
}
