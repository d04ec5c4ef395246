/* The plugin's descriptors, which the build embeds from ui-descriptors/. */
#pragma once

#include <stdint.h>

#include "embedded.h"

extern const struct embedded_file dialog_files[];

static inline const char *dialogs_describe(uint32_t index)
{
    const struct embedded_file *file = dialog_files;
    while (file->name && index--)
        file++;
    return file->text;
}
