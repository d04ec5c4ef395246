/* Attaches a store adapter to its flow's record in the store, and implements WARREN_HOST_BINDINGS
 * on that record. Both depend on the other flows of the process, which may not have started yet. */
#pragma once

#include "store_adapter.h"

void registration_init(struct store_adapter *adapter);
/* Detaches `adapter` permanently. */
void registration_stop(struct store_adapter *adapter);

/* Opens the store, creating it if it is missing, and sets `adapter->flow` if the flow needs a
 * record. Detaches on failure. */
bool registration_attach(struct store_adapter *adapter, GError **error);
/* Releases the flow's messages to other processes, and closes the store. */
void registration_detach(struct store_adapter *adapter);

/* Logs the unassigned messages. The store must be open. */
void registration_report_unassigned(struct store_adapter *adapter);
