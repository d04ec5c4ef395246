/* An input's side of the store: persists its messages, and records their results, its position,
 * its bindings and its deduplication keys. A synchronous input attaches to the store too, once one
 * exists. */
#pragma once

#include "flow_identity.h"
#include "store_feeder.h"

struct store_adapter {
    struct connector_instance *input;
    struct flow_identity identity; /* read on first use */
    struct database database;
    int64_t flow; /* the id of its record; 0 while it is not attached to one */
    struct process_lock owner;
    struct feeder feeder;
    bool required;            /* the plugin stores messages, keys or a position */
    bool is_sole_instance;    /* no other process ran the flow when it attached */
    uint32_t attach_failures; /* consecutive; only while the store is not required */
    guint retry_timer;

    int64_t key_cursor; /* for keys_record() */
    GStrv bindings;     /* declared by the input; null if it reports none */

    /* The plugin borrows these. */
    GStrv obsolete_bindings;
    char *first_position; /* as it was when the store was opened */
    char *last_error;

    /* Not yet committed. If a crash loses these, work is repeated but no message is lost. */
    GArray *pending_results;
    char *position;
    guint flush_timer;
};

/* Sets the store callbacks in `input->host`. */
void store_adapter_init(struct store_adapter *adapter, struct connector_instance *input);
/* Call it after the input is opened. */
void store_adapter_start(struct store_adapter *adapter);
/* Call it after each dispatch of the input. */
void store_adapter_continue(struct store_adapter *adapter);
/* Call it after the input is closed. Returns false if the pending results or the position could not
 * be committed. */
bool store_adapter_stop(struct store_adapter *adapter);
void store_adapter_release(struct store_adapter *adapter);
