/* Any settings, as lines of NAME=VALUE or NAME=KEY=VALUE after a byte that picks the role. */
#include "publish_builder.h"
#include "role_config.h"
#include "target.h"
#include "value.h"

enum { MAX_SETTINGS = 32 };

/* Removes the bytes up to `separator` from `text`, and returns them. */
static warren_bytes take_token(warren_bytes *text, char separator)
{
    const char *end = memchr(text->data, separator, text->size);
    warren_bytes token = {text->data, end ? (uint64_t)(end - text->data) : text->size};
    uint64_t used = token.size + (end != nullptr);
    *text = (warren_bytes){text->data + used, text->size - used};
    return token;
}

static void build_publish(const struct config *config, warren_fields fields)
{
    struct publish_builder builder;
    struct error error;
    publish_builder_init(&builder, config);
    struct outgoing_message *publish = publish_builder_build(
        &builder, &(warren_message){}, &(warren_message){{}, fields, fields}, &(bool){}, &error);
    if (publish)
        outgoing_message_free(publish);
    publish_builder_release(&builder);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    warren_field settings[MAX_SETTINGS], entries[MAX_SETTINGS];
    warren_config given = {sizeof given, data[0] & 1 ? WARREN_INPUT : WARREN_OUTPUT,
                           .settings.items = settings};
    warren_bytes rest = {(const char *)data + 1, size - 1};
    for (uint64_t i = 0; rest.size && i < MAX_SETTINGS; given.settings.count = ++i) {
        warren_bytes line = take_token(&rest, '\n'), name = take_token(&line, '=');
        settings[i] = (warren_field){name, value_from_text(line)};
        if (bytes_equal_string(name, "header") || bytes_equal_string(name, "queue-argument")) {
            warren_bytes key = take_token(&line, '=');
            entries[i] = (warren_field){key, value_from_text(line)};
            settings[i].value = value_from_fields(&entries[i], 1);
        }
    }
    [[gnu::cleanup(config_release)]] struct config config;
    if (role_config_load(&config, &given, &(warren_host){.size = sizeof(warren_host)},
                         data[0] & 2) == WARREN_OK &&
        given.role == WARREN_OUTPUT)
        build_publish(&config, given.settings);
    return 0;
}
