/* Notifies the main loop when the store's files are created, removed, or closed after a write:
 * an owner has ended, messages were restored, or another program has changed the store.
 *
 * It creates no file. While the state directory is missing, it watches the nearest ancestor.
 */
#pragma once

#include <glib.h>

typedef void watcher_fn(void *context);

void watcher_subscribe(watcher_fn *notify, void *context);
/* Does nothing if `context` is not subscribed. */
void watcher_unsubscribe(void *context);
