/* Builds an outgoing message from a host's message and an output's settings.
 *
 * A key, property or header that the workflow gave the message overrides the setting. One that is
 * inherited from a received message is used only if the settings give none, and an inherited
 * delivery mode is never used. A message with an `exchange` property is being forwarded.
 */
#pragma once

#include "config.h"
#include "outgoing_message.h"

enum { MAX_PROPERTY_SETTINGS = 16 };

struct publish_builder {
    const struct setting *properties[MAX_PROPERTY_SETTINGS]; /* those that the user gave */
    size_t property_count;
    warren_fields headers;
    warren_bytes exchange, key, queue; /* data is null for what is not given */
    bool persistent, mandatory, requests;
    uint64_t correlation_nonce, request_count;
    struct buffer scratch;
};

/* Refuses settings that no message could be sent with. */
void publish_builder_check_settings(struct settings *settings);

void publish_builder_init(struct publish_builder *builder, const struct config *config);
void publish_builder_release(struct publish_builder *builder);
struct outgoing_message *publish_builder_build(struct publish_builder *builder,
                                               const warren_message *message,
                                               const warren_message *origin, bool *is_invalid,
                                               struct error *error);
