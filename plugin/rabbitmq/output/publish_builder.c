#include "publish_builder.h"

#include "properties.h"
#include "rpc_tracker.h"
#include "template.h"
#include "trace_context.h"

/* The state for building one message. */
struct build_context {
    const warren_message *message;
    const warren_message *variables; /* the origin, or without one the message itself */
    bool is_forwarded;
    struct arena arena;
    struct variable_scope scope;
    struct publish_params params;
    struct error *error;
};

static void build_context_release(struct build_context *context)
{
    variable_scope_release(&context->scope);
    arena_release(&context->arena);
}

static const struct setting *find_property_setting(const struct settings *settings,
                                                   const char *name)
{
    if (!descriptor_find_setting(&settings->descriptor, name))
        return nullptr;
    const struct setting *setting = settings_find(settings, name);
    return setting->given && setting->items && !setting->has_error &&
                   !property_is_of_delivery(bytes_from_string(name))
               ? setting
               : nullptr;
}

static bool expand_setting(struct build_context *context, const char *setting, warren_bytes text,
                           warren_value *value)
{
    *value = value_from_text(text);
    if (template_is_fixed(text) || template_expand(text, &context->scope, value, context->error))
        return true;
    return error_set(context->error, context->error->kind, nullptr, "%s: %s", setting,
                     context->error->text);
}

static bool convert_to_text(struct build_context *context, const char *subject,
                            const warren_value *value, warren_bytes *text)
{
    char buffer[SCALAR_TEXT_SIZE];
    if (value_has_fields(value))
        return error_set(context->error, ERROR_PERMANENT, nullptr,
                         "%s cannot be a table or an array", subject);
    *text = value_to_text(value, buffer);
    text->data = arena_copy(&context->arena, text->data, text->size);
    if (!text->data)
        return error_set_no_memory(context->error);
    return true;
}

static bool apply_setting(struct build_context *context, const struct setting *setting)
{
    const struct setting_definition *field = setting->field;
    warren_field property = {.name = bytes_from_string(field->name)};
    if (!expand_setting(context, field->name, bytes_from_string(setting->items->value.text),
                        &property.value))
        return false;
    if (property.value.type == WARREN_VOID)
        return true;
    if (field->type == SETTING_DURATION) {
        warren_bytes text = {};
        struct setting_value duration;
        if (!convert_to_text(context, field->name, &property.value, &text) ||
            !setting_value_parse(field, text.data, &duration, context->error))
            return error_set(context->error, ERROR_PERMANENT, nullptr, "%s: %s", field->name,
                             context->error->text);
        property.value = value_from_integer(WARREN_INT64, duration.number / MILLISECOND);
    }
    return properties_set(&context->params.properties, &property, &context->arena, context->error);
}

/* Returns true if `field` comes unchanged from a received message, whose fields of that kind
 * are `received`, rather than from the workflow. A setting overrides only such a field. */
static bool is_inherited(const struct build_context *context, warren_fields received,
                         const warren_field *field)
{
    if (context->variables == context->message)
        return context->is_forwarded;
    const warren_value *original = fields_find(received, field->name);
    return original && value_equal(original, &field->value);
}

static bool is_set_by_workflow(const struct build_context *context, warren_fields fields,
                               warren_fields received, warren_bytes name)
{
    const warren_value *value = fields_find(fields, name);
    return value && !is_inherited(context, received, CONTAINER_OF(value, warren_field, value));
}

static bool set_properties(const struct publish_builder *builder, struct build_context *context)
{
    warren_fields fields = context->message->properties, received = context->variables->properties;
    context->params.properties._flags = AMQP_BASIC_DELIVERY_MODE_FLAG;
    context->params.properties.delivery_mode =
        builder->persistent ? AMQP_DELIVERY_PERSISTENT : AMQP_DELIVERY_NONPERSISTENT;
    for (uint64_t i = 0; i < fields.count; i++) {
        const warren_field *property = &fields.items[i];
        bool is_omitted =
            property_is_of_delivery(property->name) ||
            (context->is_forwarded && bytes_equal_string(property->name, "user-id")) ||
            (bytes_equal_string(property->name, "delivery-mode") &&
             is_inherited(context, received, property));
        if (!is_omitted &&
            !properties_set(&context->params.properties, property, &context->arena, context->error))
            return false;
    }
    for (size_t i = 0; i < builder->property_count; i++) {
        const char *name = builder->properties[i]->field->name;
        bool is_moved_to_header = context->is_forwarded && strcmp(name, "user-id") == 0;
        if ((is_moved_to_header ||
             !is_set_by_workflow(context, fields, received, bytes_from_string(name))) &&
            !apply_setting(context, builder->properties[i]))
            return false;
    }
    return true;
}

/* The next queue's consumers would take these for that queue's own counts. */
static bool is_delivery_count(warren_bytes name)
{
    return bytes_equal_string(name, "x-delivery-count") ||
           bytes_equal_string(name, "x-acquired-count");
}

/* Renames CC, BCC and user-id in a forwarded message. The broker would otherwise route it to more
 * queues, or reject it. */
static uint64_t copy_message_headers(const struct publish_builder *builder,
                                     const struct build_context *context, warren_field *headers)
{
    warren_fields fields = context->message->headers;
    const warren_value *user =
        fields_find(context->message->properties, bytes_from_string("user-id"));
    uint64_t count = 0;
    for (uint64_t i = 0; i < fields.count; i++) {
        warren_field header = fields.items[i];
        if (is_delivery_count(header.name) &&
            is_inherited(context, context->variables->headers, &header))
            continue;
        if (context->is_forwarded && bytes_equal_string(header.name, "CC"))
            header.name = bytes_from_string("x-warren-cc");
        else if (context->is_forwarded && bytes_equal_string(header.name, "BCC"))
            header.name = bytes_from_string("x-warren-bcc");
        if (fields_find(builder->headers, header.name) &&
            is_inherited(context, context->variables->headers, &fields.items[i]))
            continue;
        if (!(context->is_forwarded && user && bytes_equal_string(header.name, USER_ID_HEADER)))
            headers[count++] = header;
    }
    if (context->is_forwarded && user)
        headers[count++] = make_field(USER_ID_HEADER, *user);
    return count;
}

static bool set_headers(const struct publish_builder *builder, struct build_context *context)
{
    warren_fields fields = context->message->headers;
    bool is_result = context->variables != context->message && context->variables->headers.count;
    if (!fields.count && !builder->headers.count && !context->is_forwarded && !is_result)
        return true;
    warren_field *headers =
        arena_alloc(&context->arena, fields.count + builder->headers.count + 1 + TRACE_HEADER_COUNT,
                    sizeof *headers);
    if (!headers)
        return error_set_no_memory(context->error);
    uint64_t count = copy_message_headers(builder, context, headers);
    warren_fields copied = {.items = headers, .count = count};
    for (uint64_t i = 0; i < builder->headers.count; i++) {
        warren_field header = builder->headers.items[i];
        if (fields_find(copied, header.name))
            continue;
        bool is_template = header.value.type == WARREN_TEXT;
        if (is_template && !expand_setting(context, "header", header.value.as.bytes, &header.value))
            return false;
        if (!is_template || header.value.type != WARREN_VOID)
            headers[count++] = header;
    }
    if (is_result)
        count = trace_context_inherit(context->variables, headers, count);
    if (!count && !context->is_forwarded)
        return true;
    return properties_set_headers(&context->params.properties,
                                  (warren_fields){.items = headers, .count = count},
                                  &context->arena, context->error);
}

static bool set_key(const struct publish_builder *builder, struct build_context *context)
{
    warren_bytes name = bytes_from_string("routing-key");
    const warren_value *key = fields_find(context->message->properties, name);
    warren_value expanded;
    if (!key || key->type == WARREN_VOID ||
        (context->is_forwarded && is_inherited(context, context->variables->properties,
                                               CONTAINER_OF(key, warren_field, value)))) {
        if (builder->key.data) {
            if (!expand_setting(context, "routing-key", builder->key, &expanded))
                return false;
            key = &expanded;
        } else if (!builder->exchange.size) {
            context->params.key = builder->queue;
            return true;
        } else if (!key) {
            key = fields_find(context->variables->properties, name);
            if (!key)
                return true;
        }
    }
    context->params.key = key->type == WARREN_VOID ? bytes_from_string("") : key->as.bytes;
    if (value_has_bytes(key) || key->type == WARREN_VOID)
        return true;
    return convert_to_text(context, "the routing key", key, &context->params.key);
}

struct outgoing_message *publish_builder_build(struct publish_builder *builder,
                                               const warren_message *message,
                                               const warren_message *origin, bool *is_invalid,
                                               struct error *error)
{
    [[gnu::cleanup(build_context_release)]] struct build_context context = {
        .message = message,
        .variables = origin ? origin : message,
        .is_forwarded = fields_find(message->properties, bytes_from_string("exchange")),
        .params = {.exchange = builder->exchange,
                   .mandatory = builder->mandatory,
                   .body = message->body,
                   .frame_max = FRAME_MAX},
        .error = error};
    context.scope = (struct variable_scope){
        .message = context.variables, .body = message->body, .arena = &context.arena};
    bool is_built = set_key(builder, &context) && set_properties(builder, &context) &&
                    set_headers(builder, &context);
    *is_invalid = context.scope.is_invalid;
    if (!is_built)
        return nullptr;
    struct correlation_id id;
    if (builder->requests) {
        id = format_correlation_id(builder->correlation_nonce, builder->request_count);
        context.params.properties._flags |=
            AMQP_BASIC_CORRELATION_ID_FLAG | AMQP_BASIC_REPLY_TO_FLAG;
        context.params.properties.correlation_id = amqp_cstring_bytes(id.text);
        context.params.properties.reply_to = amqp_cstring_bytes(DIRECT_REPLY_TO);
    }
    struct outgoing_message *outgoing =
        outgoing_message_new(&context.params, &builder->scratch, error);
    builder->request_count += outgoing != nullptr;
    return outgoing;
}

void publish_builder_init(struct publish_builder *builder, const struct config *config)
{
    const struct settings *settings = &config->settings;
    const char *key = settings_get_text(settings, "routing-key");
    *builder = (struct publish_builder){
        .headers = settings_find(settings, "header")->table,
        .exchange = bytes_from_string(config->exchange.name),
        .key = key ? bytes_from_string(key) : (warren_bytes){},
        .queue = bytes_from_string(config->queue.name ? config->queue.name : ""),
        .persistent = settings_get_number(settings, "persistent"),
        .mandatory = settings_get_number(settings, "mandatory"),
        .requests = config->reply_timeout != 0,
        .correlation_nonce = config->correlation_nonce,
    };
    for (const struct listed_value *property = settings->descriptor.properties; property;
         property = property->next) {
        const struct setting *setting = find_property_setting(settings, property->value);
        if (setting && builder->property_count < MAX_PROPERTY_SETTINGS)
            builder->properties[builder->property_count++] = setting;
    }
}

void publish_builder_release(struct publish_builder *builder)
{
    buffer_release(&builder->scratch);
}

void publish_builder_check_settings(struct settings *settings)
{
    struct error error;
    [[gnu::cleanup(build_context_release)]] struct build_context context = {.error = &error};
    for (const struct listed_value *property = settings->descriptor.properties; property;
         property = property->next) {
        const struct setting *setting = find_property_setting(settings, property->value);
        if (setting && template_is_fixed(bytes_from_string(setting->items->value.text)) &&
            !apply_setting(&context, setting))
            settings_reject(settings, property->value, nullptr, "%s", error.text);
    }
    if (!properties_set_headers(&context.params.properties,
                                settings_find(settings, "header")->table, &context.arena, &error))
        settings_reject(settings, "header", nullptr, "%s", error.text);
}
