/* The directory that holds this user's state: $WARREN_HOME, or warren under the XDG state
 * directory. */
#pragma once

#include <glib.h>

/* Returns the path of the file `name` in the directory, or of the directory itself if `name` is
 * "". */
char *state_directory_get_path(const char *name);
/* Creates the directory, private to the user, if it is missing. */
bool state_directory_create(GError **error);
/* Creates the directory if it is missing, and waits for an exclusive lock on it. Returns a
 * descriptor that holds the lock until it is closed, or -1. */
int state_directory_lock(GError **error);
