/* Removes the bindings that an input's flow declared earlier and no longer names.
 *
 * AMQP cannot list bindings, so the host records them, each as the text "1 HEX". HEX is the
 * virtual host, a NUL, and the encoded queue.unbind method that removes the binding.
 */
#pragma once

#include "topology.h"

/* A zeroed struct has no bindings. */
struct obsolete_bindings {
    struct arena arena;
    const char **texts; /* those that the broker may still have; null-terminated, or null */
    warren_host_bindings extension;
};

/* Gives the host the bindings that `config` names, and takes the obsolete ones in return. Call it
 * on the host's thread. False if memory runs out. */
bool obsolete_bindings_load(struct obsolete_bindings *obsolete, const struct config *config);
/* Call it once the current bindings exist. A binding that the user may not remove is logged and
 * stays recorded. False if the connection fails. */
bool obsolete_bindings_remove(struct obsolete_bindings *obsolete,
                              const struct topology_context *topology,
                              struct event_queue *event_queue, struct error *error);
void obsolete_bindings_release(struct obsolete_bindings *obsolete);
