/* Binds rows to the statement and executes it, in one round trip. */
#pragma once

#include "batch.h"

/* Begins a transaction, executes the first `row_count` of `batch->rows`, and sets `is_written` in
 * each. The caller ends the transaction. Fails as database_sync does, not on a skipped row. */
bool execute_rows(const struct batch *batch, size_t row_count, struct error *error);
