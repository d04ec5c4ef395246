/* The warren plugin ABI: all that a host (a workflow engine) and a plugin (a connector) share.
 *
 * A host loads a plugin with dlopen, calls warren_plugin_entry and gets a table of functions.
 * It opens connectors, watches each one's descriptor, and calls dispatch when that is readable.
 *
 * Threads. Each call carries a tag:
 *   [any]       Any thread, at any time (on a connector: until close is called).
 *   [owner]     One thread at a time per connector; allowed inside that connector's callbacks.
 *   [loop]      As [owner], but never inside that connector's callbacks.
 *   [blocking]  Any thread. Returns once the work is done or a timeout in the settings has passed.
 * The host's callbacks run only inside a call that the host makes, on the thread that made it.
 *
 * Bytes. Whatever is passed, in either direction, is borrowed until the call returns. The one
 * exception is a run, which stays valid until it has its final verdict. Strings are UTF-8.
 *
 * Growth. A struct that starts with `size` may gain members at its end. Whoever fills it in sets
 * `size` to its own sizeof, and the reader takes what lies beyond as zero. The other structs are
 * frozen. Any callback may be NULL, unless the settings call for it. New capabilities are
 * extensions: tables of functions that either side looks up by id with `get_extension`.
 *
 * A plugin is a guest: it never exits, aborts, prints, changes signal handling or lets a child
 * process inherit its descriptors. Any number of connectors run side by side.
 */
#ifndef WARREN_PLUGIN_H
#define WARREN_PLUGIN_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WARREN_ABI_MAJOR 1

#define WARREN_MAX_BODY (512u << 20) /* bytes in a message's body */
#define WARREN_MAX_DEPTH 64          /* tables and arrays inside one another */
#define WARREN_FOREVER UINT64_MAX

/* What a call returns. Zero is never success, so a forgotten return value cannot pass for it. */
typedef uint32_t warren_status;
enum {
    WARREN_OK = 1,
    WARREN_FULL = 2,         /* no capacity now: call again after the next dispatch */
    WARREN_BAD_SETTINGS = 3, /* each error went to bad_setting; nothing was connected */
    WARREN_ERROR = 4,        /* the cause went to log */
};

/* ---- Values and messages ---- */

typedef struct warren_bytes {
    const char *data; /* not NUL-terminated */
    uint64_t size;
} warren_bytes;

typedef struct warren_fields {
    const struct warren_field *items;
    uint64_t count;
} warren_fields;

enum {
    WARREN_VOID = 0,
    WARREN_BOOLEAN, /* as.integer */
    WARREN_INT8,
    WARREN_INT16,
    WARREN_INT32,
    WARREN_INT64,
    WARREN_UINT8, /* as.natural, the unsigned member */
    WARREN_UINT16,
    WARREN_UINT32,
    WARREN_UINT64,
    WARREN_TIMESTAMP, /* as.natural: seconds since 1970 */
    WARREN_DECIMAL,   /* as.natural, divided by ten `scale` times */
    WARREN_FLOAT32,   /* as.real */
    WARREN_FLOAT64,
    WARREN_TEXT, /* as.bytes; a sender may have put NUL or invalid UTF-8 in it */
    WARREN_BYTES,
    WARREN_ARRAY, /* as.fields; an array's items have empty names */
    WARREN_TABLE,
};

typedef struct warren_value {
    uint32_t type;
    uint32_t scale;
    union {
        int64_t integer;
        uint64_t natural;
        double real;
        warren_bytes bytes;
        warren_fields fields;
    } as;
} warren_value;

typedef struct warren_field {
    warren_bytes name;
    warren_value value;
} warren_field;

typedef struct warren_message {
    warren_bytes body;
    warren_fields properties; /* named as in the descriptors' <property> elements */
    warren_fields headers;    /* named by the sender */
} warren_message;

/* ---- Opening a connector ---- */

enum { WARREN_INPUT = 1, WARREN_OUTPUT = 2 };

enum {
    WARREN_ONE_SHOT = 1 << 0, /* fail if the first connection exceeds the connect timeout */
    WARREN_REWIND = 1 << 1,   /* a starting point in the settings wins over a saved position */
};

typedef struct warren_config {
    uint32_t size;
    uint32_t role;
    /* Named as in the descriptors. A value is WARREN_TEXT as a user would type it, or, for a
     * table setting, a WARREN_TABLE of typed entries. Lists and tables may repeat their name. */
    warren_fields settings;
    const char *name; /* of the flow, shown to the server's operators; may be NULL */
    uint64_t limit;   /* an input stops by itself once this many messages are done; 0 for never */
    uint64_t flags;
} warren_config;

typedef struct warren_connector warren_connector;

/* ---- Running workflows ---- */

/* A verdict is the result code of a run. Any other number, zero included, counts as WARREN_FAILED.
 */
typedef uint32_t warren_verdict;
enum {
    WARREN_DONE = 1,      /* final: the message may be acknowledged */
    WARREN_FAILED = 2,    /* final: spends an attempt */
    WARREN_LATER = 3,     /* final: defer; a dependency is unavailable, and no attempt is spent */
    WARREN_PENDING = 4,   /* still running; finish will follow */
    WARREN_HANDED_ON = 5, /* awaiting I/O, such as a confirm: the next run may start */
    WARREN_AGAIN = 6,     /* final: retry in isolation, since another run may be the cause */
    WARREN_INVALID = 7,   /* final: the message can never succeed, so this was its last attempt */
};

/* In warren_run.flags. */
enum {
    WARREN_RUN_NO_REPLY = 1 << 0, /* no reply is sent, even if the message has a reply address */
};

typedef struct warren_run {
    uint32_t size;
    uint32_t attempt; /* from 1 */
    const warren_message *const *messages;
    uint64_t count;    /* of messages, at least one */
    warren_bytes memo; /* retry state from the last attempt; data is NULL for none */
    void *host_data;   /* the host's to use; NULL at the start */
    uint32_t batched;  /* the input gathers batches, though this one may have a single message */
    uint32_t reserved;
    uint64_t flags;
    uint64_t concurrency; /* the input's limit on concurrent runs */
} warren_run;

/* In warren_result.flags. */
enum {
    /* With WARREN_LATER: no message could succeed now, so the input keeps probing with the oldest
     * one, and the order is kept. Without it, probes rotate. */
    WARREN_RESULT_OUTAGE = 1 << 0,
};

typedef struct warren_result {
    uint32_t size;
    warren_verdict verdict;
    const char *reason; /* for WARREN_FAILED, WARREN_LATER and WARREN_INVALID */
    warren_bytes memo;  /* for the next attempt, so that it can skip what has succeeded */
    warren_bytes reply; /* with WARREN_DONE, unless data is NULL: the answer, if one is asked for */
    /* NULL, or the per-message results of a batch: a final result for each message, every one
     * `size` bytes long; then all above is ignored. Without them, a failed batch is halved until
     * the bad messages run alone, unless it leaves a memo; and a batch has no reply. */
    const struct warren_result *each;
    uint64_t flags;
    /* With WARREN_FAILED or WARREN_LATER, unless 0: the delay of the next attempt, in milliseconds.
     * The plugin may limit it. */
    uint64_t retry_after;
    /* With WARREN_DONE, unless `message_count` is 0: the answers as whole messages, which replace
     * `reply`. In `settle`, the stored message. */
    const warren_message *messages;
    uint64_t message_count;
} warren_result;

/* ---- Sending ---- */

typedef uint32_t warren_outcome_code;
enum {
    WARREN_CONFIRMED = 1,  /* the server has taken responsibility for it */
    WARREN_UNROUTABLE = 2, /* the server has no destination for it */
    WARREN_REFUSED = 3,    /* the server, or the plugin, will not take this message */
    WARREN_NOT_SENT = 4,   /* the server was unavailable, and has not received it */
    WARREN_UNCERTAIN = 5,  /* the server was unavailable, and may have received it */
    WARREN_REPLIED = 6,    /* a request was answered */
    WARREN_NO_REPLY = 7,   /* the server took a request, and no answer came in time */
};

/* In warren_outcome.flags. */
enum {
    /* With WARREN_REFUSED: the cause is the server's state, such as a full queue, and not the
     * message. A run that depends on it should return WARREN_LATER. */
    WARREN_OUTCOME_TEMPORARY = 1 << 0,
    /* With WARREN_REFUSED: this message will never be taken. Such a run should be WARREN_INVALID.
     */
    WARREN_OUTCOME_INVALID = 1 << 1,
};

typedef struct warren_outcome {
    uint32_t size;
    warren_outcome_code outcome;
    uint64_t token;     /* as given to send */
    const char *reason; /* empty when confirmed or replied */
    const warren_message
        *reply; /* NULL unless replied. AMQP requests end in the order of sending */
    uint64_t flags;
    uint64_t retry_after; /* the delay that the server asks for, in milliseconds; else 0 */
} warren_outcome;

/* ---- State, logs and health ---- */

typedef uint32_t warren_state;
enum {
    WARREN_CONNECTING = 1,
    WARREN_READY = 2,
    WARREN_DISCONNECTED = 3, /* and trying again */
    WARREN_BLOCKED = 4,      /* the server takes no messages for now */
    WARREN_PAUSED = 5,       /* a run returned WARREN_LATER, persist failed, or it is stalled */
    WARREN_STOPPED = 6,      /* final: drained */
    WARREN_BROKEN = 7,       /* final: failed, or a drain reached its deadline */
};

enum { WARREN_LOG_INFO = 1, WARREN_LOG_WARNING = 2, WARREN_LOG_ERROR = 3 };

#define WARREN_RUN_BUCKETS 8

/* Counts run from open. Times are in microseconds. */
typedef struct warren_health {
    uint32_t size;
    warren_state state;
    uint64_t received, done, retried, parked; /* parked: or stored as failed runs */
    uint64_t confirmed, unconfirmed;          /* outcomes of send */
    uint64_t reconnects;
    uint64_t unfinished, oldest_age; /* messages held now, and since when */
    uint64_t runs, run_time;
    uint64_t runs_within[WARREN_RUN_BUCKETS]; /* 100 microseconds, 1 ms, ... 1000 s; cumulative */
    char last_error[512];
    uint64_t rejected;     /* rejected after their last attempt, instead of parked */
    char cause[512];       /* why `state` is not WARREN_READY; never quotes a message */
    uint64_t deduplicated; /* acknowledged without a run, and not counted in `done` */
    uint64_t parked_depth; /* parked messages that are on the server now, as last seen */
} warren_health;

/* ---- Credentials ---- */

/* In warren_credential.flags. */
enum {
    /* `secret` is an OAuth 2 access token, and `login` may be empty. Look it up again before it
     * expires. With WARREN_OK, `error` is NULL or says why it could not be renewed. */
    WARREN_CREDENTIAL_TOKEN = 1 << 0,
    /* The host is fetching a token, and advances that in each lookup: repeat it in about 5 ms. */
    WARREN_CREDENTIAL_PENDING = 1 << 1,
    WARREN_CREDENTIAL_TEMPORARY = 1 << 2, /* with WARREN_ERROR: an outage, not a wrong setting */
};

typedef struct warren_credential {
    uint32_t size;
    warren_status status; /* WARREN_OK, or WARREN_ERROR with `error` */
    const char *error;    /* never holds a secret */
    warren_bytes login;
    warren_bytes secret; /* a password, or the passphrase of `file` */
    warren_bytes file;   /* the content of a truststore or a keystore */
    uint64_t flags;
    int64_t expires_in; /* of a token, in milliseconds; 0 if unknown, negative if it has expired */
} warren_credential;

/* The callback of a credential lookup. It copies the credential, so the host may wipe its own copy
 * as soon as this returns. */
typedef void warren_answer(void *request, const warren_credential *credential);

/* ---- The connection test ---- */

typedef uint32_t warren_step_result;
enum { WARREN_STEP_PASSED = 1, WARREN_STEP_FAILED = 2, WARREN_STEP_SKIPPED = 3 };

/* In warren_step.flags. */
enum {
    /* With WARREN_STEP_PASSED: nothing failed, but only a run can show whether this step works. */
    WARREN_STEP_UNVERIFIED = 1 << 0,
};

typedef struct warren_step {
    uint32_t size;
    warren_step_result result;
    const char *name;
    const char *detail;
    const char *setting; /* on failure, the settings to change, as text for people; else NULL */
    const char *const *settings; /* the same as a NULL-terminated list of names; NULL if none */
    uint64_t flags;
} warren_step;

/* ---- Browsing messages ---- */

enum { WARREN_QUEUED = 1, WARREN_PARKED = 2 };

/* The action for a visited message. Any other number keeps it and stops the iteration, as
 * WARREN_KEEP_THE_REST does. */
typedef uint32_t warren_visit_action;
enum { WARREN_KEEP = 1, WARREN_RESTORE = 2, WARREN_DISCARD = 3, WARREN_KEEP_THE_REST = 4 };

typedef struct warren_entry {
    uint32_t size;
    uint32_t attempts; /* this and the next three describe a parked message */
    const char *id;    /* the same on every visit */
    const char *reason;
    uint64_t failed_at; /* seconds since 1970 */
    const warren_message *message;
} warren_entry;

/* In warren_browse.flags. */
enum {
    WARREN_BROWSE_MISSING_OK = 1 << 0, /* a source that does not exist has no parked messages */
};

typedef struct warren_browse {
    uint32_t size;
    uint32_t place;    /* selects the queue; WARREN_QUEUED messages can only be kept */
    uint64_t limit;    /* visit no more than this many, oldest first; may be 0 */
    warren_bytes body; /* unless data is NULL, replaces the body of what is restored */
    warren_visit_action (*visit)(void *context, const warren_entry *entry);
    /* Written by the plugin: the first two before any visit, the others as the server agrees. */
    uint64_t depth, consumers;
    uint64_t restored, discarded;
    uint64_t flags; /* written by the host */
} warren_browse;

/* ---- What a host offers ---- */

typedef struct warren_host {
    uint32_t size;
    uint32_t reserved;
    void *context;

    /* A setting is wrong. `index` counts in warren_config.settings; -1 if it was not given. */
    void (*bad_setting)(void *context, int64_t index, const char *name, const char *message);
    /* Log texts may quote a message's bytes: escape them for wherever they are shown. */
    void (*log)(void *context, uint32_t level, const char *text);
    /* Once for each change. */
    void (*state)(void *context, warren_state state, const char *detail);
    void (*step)(void *context, const warren_step *step);
    /* On every connect, and to renew a token. Call `answer` once, before returning. */
    void (*lookup_credential)(void *context, const char *name, warren_answer *answer,
                              void *request);

    /* Returns a verdict. To give a reason or a memo, call finish, here or later, and return
     * WARREN_PENDING. */
    warren_verdict (*run_workflow)(void *context, warren_run *run);
    /* The run has used up its timeout. End its work and call finish, with any verdict. A host that
     * finishes runs on other threads must only compare `run` with those it holds: it may just have
     * ended. */
    void (*expire_run)(void *context, warren_run *run);

    /* Exactly once for each message that send accepted. */
    void (*sent)(void *context, const warren_outcome *outcome);

    /* Called inside open if the settings need the callbacks below; `asynchronous` is 0 if only a
     * position or keys are kept. Returns NULL, or why the host cannot, valid until the next
     * callback. */
    const char *(*open_store)(void *context, uint32_t asynchronous);
    /* Asynchronous mode. Store all of these durably, then write a non-zero id for each and return
     * NULL; or store none and return the reason, valid until the next callback. Write the ids only
     * after the commit: the messages are acknowledged only if every id is non-zero, so a callback
     * that is interrupted by an exception and returns NULL by accident loses nothing. */
    const char *(*persist)(void *context, const warren_message *const *messages, uint64_t count,
                           uint64_t *ids);
    /* A stored message is WARREN_DONE, or has WARREN_FAILED its last attempt. */
    void (*settle)(void *context, uint64_t id, uint32_t attempts, const warren_result *result);

    /* Sources that keep no position for their readers. load_position is called inside open, and
     * returns the text last saved, valid until the next callback, or NULL. */
    const char *(*load_position)(void *context);
    void (*save_position)(void *context, const char *position);

    /* Called inside open or another call that takes settings. Returns the WARREN_HOST_* extension
     * `id`, valid until close or the end of that call, or NULL. */
    const void *(*get_extension)(void *context, const char *id);
} warren_host;

/* ---- Host extensions. Each function gets warren_host.context. ---- */

/* Lets an input remove the bindings that its flow declared earlier and no longer names. A binding
 * is an opaque string; equal strings on one server are the same binding. */
#define WARREN_HOST_BINDINGS "warren.bindings/1"

typedef struct warren_host_bindings {
    uint32_t size;
    uint32_t reserved;
    /* Called inside open, before anything is declared. Durably records that the flow now names
     * `bindings`, a NULL-terminated array that may be empty. Returns the NULL-terminated array of
     * those that the flow recorded earlier and that no flow names now, valid until the next
     * callback; or NULL on failure, and then no binding is removed. */
    const char *const *(*record_bindings)(void *context, const char *const *bindings);
    /* The server no longer has `binding`, which record_bindings returned. */
    void (*forget_binding)(void *context, const char *binding);
} warren_host_bindings;

/* Gives a result back to the host if it could not be sent as a reply. */
#define WARREN_HOST_REPLIES "warren.replies/1"

typedef struct warren_host_replies {
    uint32_t size;
    uint32_t reserved;
    /* The workflow succeeded, but the reply address does not exist. `run` has that one message,
     * and the non-empty reply is in `run->memo`. Returns a verdict as run_workflow does; a reply
     * in that verdict is ignored. */
    warren_verdict (*take_undelivered_reply)(void *context, warren_run *run);
} warren_host_replies;

/* Lets an input skip messages whose key has succeeded before. Keys belong to the input's flow, and
 * `window` is in milliseconds. The plugin calls open_store first. Each function returns NULL, or
 * why it failed, valid until the next callback. */
#define WARREN_HOST_DEDUPLICATION "warren.deduplication/1"

typedef struct warren_host_deduplication {
    uint32_t size;
    uint32_t reserved;
    /* Sets `*is_found` to 1 if `key` was recorded within the last `window`, and else to 0. */
    const char *(*find_key)(void *context, warren_bytes key, uint64_t window, uint32_t *is_found);
    /* Durably records all of `keys`, and may delete older ones than `window`. */
    const char *(*record_keys)(void *context, const warren_bytes *keys, uint64_t count,
                               uint64_t window);
} warren_host_deduplication;

/* Lets a plugin read a server's HTTP API without linking an HTTP library. */
#define WARREN_HOST_HTTP "warren.http/1"

typedef struct warren_http_response {
    uint32_t size;
    uint32_t status;   /* the HTTP status; 0 if there was no response */
    const char *error; /* why there was none; never holds a secret */
    warren_bytes body;
} warren_http_response;

typedef struct warren_http_request {
    uint32_t size;
    uint32_t timeout; /* in milliseconds */
    const char *url;  /* http or https, which is always verified. Redirects are not followed */
    const char *login, *secret; /* for basic authentication; if `login` is NULL, a bearer token */
    warren_bytes authorities;   /* PEM certificates to trust; if data is NULL, the system's */
    void *context;              /* for the two functions below */
    /* Called at least every 100 ms. Returns 0 to abandon the request. */
    uint32_t (*keep_waiting)(void *context);
    void (*receive)(void *context, const warren_http_response *response); /* exactly once */
} warren_http_request;

typedef struct warren_host_http {
    uint32_t size;
    uint32_t reserved;
    /* Blocks until it has called `receive`. Unlike every other callback, it may be called on any
     * thread, and on several at once. */
    void (*get)(void *context, const warren_http_request *request);
} warren_host_http;

/* ---- What a plugin offers ---- */

/* A loader accepts any table of at least the first release's size, and takes later members as NULL.
 * A plugin without WARREN_INPUT may leave source, browse, finish and resume NULL; one without
 * WARREN_OUTPUT may leave send NULL. */
typedef struct warren_plugin {
    uint32_t size;
    uint32_t roles; /* WARREN_INPUT, WARREN_OUTPUT or both */
    const char *name;
    const char *version;

    /* [any] The XML of dialog 0, 1, ...; NULL past the last. Valid until dlclose. */
    const char *(*describe)(uint32_t index);
    /* [any] Checks the settings offline, with one bad_setting for each field that is wrong. */
    warren_status (*validate)(const warren_config *config, const warren_host *host);
    /* [any] Writes a name, free of secrets, for the source that an input with these settings
     * reads. A host uses it as a key for stored messages and positions. */
    warren_status (*source)(const warren_config *config, const warren_host *host, char *name,
                            uint64_t capacity);
    /* [blocking] Reports each step of connecting. Changes nothing on the server. */
    warren_status (*test_connection)(const warren_config *config, const warren_host *host);
    /* [blocking] Creates what the settings name and the server lacks, and reports each step. */
    warren_status (*declare)(const warren_config *config, const warren_host *host);
    /* [blocking] Visits an input's queued or parked messages. `visit` gets the host's context. */
    warren_status (*browse)(const warren_config *config, const warren_host *host,
                            warren_browse *browse);

    /* [any] Starts to connect, and returns without waiting. */
    warren_status (*open)(const warren_config *config, const warren_host *host,
                          warren_connector **connector);
    /* [any] Readable while dispatch has work. Only poll it: never read or close it. */
    int32_t (*fd)(warren_connector *connector);
    /* [loop] Runs the callbacks that are due, without waiting, and returns the state. */
    warren_state (*dispatch)(warren_connector *connector);
    /* [any] Takes no new work and completes what has begun, for at most `milliseconds`. Keep
     * dispatching until the state is final. A later call can only shorten the deadline. */
    void (*stop)(warren_connector *connector, uint64_t milliseconds);
    /* [loop] Stops at once, reports the last outcomes and frees the connector. Runs without a
     * final verdict become invalid, and their messages stay with the server or the store. */
    void (*close)(warren_connector *connector);
    /* [any] Fills in as much as `health->size` allows. */
    void (*health)(warren_connector *connector, warren_health *health);

    /* [any] A verdict on a pending run: a final one, with or without WARREN_HANDED_ON before it. */
    void (*finish)(warren_connector *connector, warren_run *run, const warren_result *result);
    /* [owner] Schedules a message from the host's store, in either mode; `settle` reports
     * its result. WARREN_FULL while the backlog is at its limit. */
    warren_status (*resume)(warren_connector *connector, const warren_message *message,
                            uint64_t id);

    /* [owner] Never blocks. Unless it is NULL, `origin` is the message that this one results
     * from, and gives variables their values. After WARREN_OK, one `sent` follows. */
    warren_status (*send)(warren_connector *connector, const warren_message *message,
                          const warren_message *origin, uint64_t token);

    /* [any] Returns the WARREN_PLUGIN_* extension `id`, valid until dlclose, or NULL. This member
     * may be NULL, and lies beyond `size` in a plugin that was built before it was added. */
    const void *(*get_extension)(const char *id);
} warren_plugin;

/* ---- Plugin extensions ---- */

/* Lets a host recognize an input whose settings are spelled differently. Without it, a host can
 * only compare the names that `source` writes. */
#define WARREN_PLUGIN_IDENTITY "warren.identity/1"

/* Two inputs read the same messages if `resource` and `selector` are equal and they have a server
 * in common. All strings are in a canonical form, and free of secrets. */
typedef struct warren_identity {
    uint32_t size;
    uint32_t reserved;
    const char *resource; /* what is read, without the server: a queue and its virtual host */
    /* Empty if inputs of one `resource` share its messages. If each gets its own copies, as with
     * a temporary queue, it is not empty and says which messages this input subscribes to. */
    const char *selector;
    const char *const *servers; /* NULL-terminated: the addresses of one server or cluster */
} warren_identity;

typedef void warren_identity_fn(void *request, const warren_identity *identity);

typedef struct warren_plugin_identity {
    uint32_t size;
    uint32_t reserved;
    /* [any] Calls `receive` once and returns WARREN_OK, or fails as `source` does. Offline. */
    warren_status (*identify_input)(const warren_config *config, const warren_host *host,
                                    warren_identity_fn *receive, void *request);
    /* [any] The same for a `name` that `source` wrote. If the name does not determine the
     * selector, that is one which no input has. WARREN_ERROR if it is not such a name. */
    warren_status (*identify_source)(const char *name, warren_identity_fn *receive, void *request);
} warren_plugin_identity;

/* For an output that can be a flow's workflow: it answers each message with WARREN_REPLIED, and
 * needs to know about the run. */
#define WARREN_PLUGIN_CALLS "warren.calls/1"

typedef struct warren_call {
    uint32_t size;
    uint32_t attempt;     /* from 1 */
    uint32_t concurrency; /* how many messages may be in flight */
    uint32_t reserved;
} warren_call;

typedef struct warren_plugin_calls {
    uint32_t size;
    uint32_t reserved;
    /* [owner] As `send`. */
    warren_status (*send)(warren_connector *connector, const warren_message *message,
                          const warren_message *origin, uint64_t token, const warren_call *call);
} warren_plugin_calls;

/* Lists the objects on the server that a setting with suggest="true" can name. */
#define WARREN_PLUGIN_CATALOG "warren.catalog/1"

typedef struct warren_catalog_entry {
    uint32_t size;
    uint32_t reserved;
    const char *name, *type;
    int64_t depth, consumers, parked; /* each -1 if it is unknown or does not apply */
} warren_catalog_entry;

typedef void warren_catalog_fn(void *context, const warren_catalog_entry *entry);

typedef struct warren_plugin_catalog {
    uint32_t size;
    uint32_t reserved;
    /* [blocking] Calls `visit`, with the host's context, for each object in order of name. Only the
     * settings of the connection are needed. WARREN_BAD_SETTINGS if they allow no listing. */
    warren_status (*list)(const warren_config *config, const warren_host *host, const char *setting,
                          warren_catalog_fn *visit);
} warren_plugin_catalog;

/* [any] The one exported symbol. NULL if the plugin does not speak that major version. */
typedef const warren_plugin *warren_plugin_entry_fn(uint32_t major);
__attribute__((visibility("default"))) warren_plugin_entry_fn warren_plugin_entry;

#ifdef __cplusplus
}
#endif

#endif
