/* Interactive prompts. They are written to stderr, and stdin must be a terminal. */
#pragma once

#include "value.h"

/* Returns true if the user answers "y" or "yes". */
bool prompt_confirm(const char *prompt);
/* Reads one line into `*secret`, in `arena`, with echo disabled. Returns false on EOF or error. */
bool prompt_secret(const char *prompt, struct arena *arena, warren_bytes *secret);
