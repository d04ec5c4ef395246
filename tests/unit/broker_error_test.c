/* The reply texts are recorded from RabbitMQ 3.10.8 and 4.2.5. Both send the same text unless the
 * constant's name has a version. */
#include "broker_error.h"
#include "suite.h"
#include "value.h"

struct reply {
    uint16_t code;
    const char *text;
};

#define REPLY(name, reply_code, reply_text)                                                        \
    static const struct reply name = {.code = (reply_code), .text = (reply_text)}

REPLY(MISSING_QUEUE, 404, "NOT_FOUND - no queue 'absent' in vhost '/'");
REPLY(MISSING_EXCHANGE, 404, "NOT_FOUND - no exchange 'absent' in vhost '/'");
REPLY(MISSING_VHOST, 530, "NOT_ALLOWED - vhost absent not found");
REPLY(VHOST_DENIED, 530, "NOT_ALLOWED - access to vhost 'private' refused for user 'app'");
REPLY(
    VHOST_FULL, 530,
    "NOT_ALLOWED - access to vhost 'full' refused for user 'app': connection limit (0) is reached");
REPLY(TOPIC_DENIED_3_10, 403,
      "ACCESS_REFUSED - access to topic 'no' in exchange 'amq.topic' in vhost '/' refused for user "
      "'app'");
REPLY(TOPIC_DENIED_4_2, 403,
      "ACCESS_REFUSED - write access to topic 'no' in exchange 'amq.topic' in vhost '/' refused "
      "for user 'app'");
REPLY(EXCLUSIVE_USE, 403, "ACCESS_REFUSED - queue 'plain' in vhost '/' in exclusive use");
REPLY(RESERVED_NAME, 403, "ACCESS_REFUSED - queue name 'amq.x' contains reserved prefix 'amq.*'");
REPLY(
    DEPRECATED_4_2, 541,
    "INTERNAL_ERROR - Feature `transient_nonexcl_queues` is deprecated.\n"
    "Its use is not permitted per the configuration (overriding the default, which is permitted):\n"
    "    \"deprecated_features.permit.transient_nonexcl_queues = false\"\n"
    "Its use will not be permit...");
REPLY(INVALID_TTL, 406,
      "PRECONDITION_FAILED - invalid arg 'x-message-ttl' for queue 'new' in vhost '/': \"expected "
      "integer, got bool\"");
REPLY(OTHER_AUTO_DELETE, 406,
      "PRECONDITION_FAILED - inequivalent arg 'auto_delete' for queue 'plain' in vhost '/': "
      "received 'true' but current is 'false'");
REPLY(UNSET_MAX_LENGTH, 406,
      "PRECONDITION_FAILED - inequivalent arg 'x-max-length' for queue 'plain' in vhost '/': "
      "received the value '5' of type 'signedint' but current is none");
REPLY(OMITTED_TTL, 406,
      "PRECONDITION_FAILED - inequivalent arg 'x-message-ttl' for queue 'ttl' in vhost '/': "
      "received none but current is the value '60000' of type 'signedint'");
REPLY(OTHER_TTL, 406,
      "PRECONDITION_FAILED - inequivalent arg 'x-message-ttl' for queue 'ttl' in vhost '/': "
      "received '5' but current is '60000'");
REPLY(OMITTED_SINGLE_ACTIVE, 406,
      "PRECONDITION_FAILED - inequivalent arg 'x-single-active-consumer' for queue 'sac' in vhost "
      "'/': received none but current is the value 'true' of type 'bool'");
REPLY(OMITTED_DEAD_LETTER_EXCHANGE, 406,
      "PRECONDITION_FAILED - inequivalent arg 'x-dead-letter-exchange' for queue 'dlx' in vhost "
      "'/': received none but current is the value '42' of type 'longstr'");
REPLY(OTHER_QUEUE_TYPE, 406,
      "PRECONDITION_FAILED - inequivalent arg 'x-queue-type' for queue 'qq' in vhost '/': received "
      "'classic' but current is 'quorum'");
REPLY(OTHER_EXCHANGE_TYPE, 406,
      "PRECONDITION_FAILED - inequivalent arg 'type' for exchange 'events' in vhost '/': received "
      "'direct' but current is 'topic'");

REPLY(PLUGIN_EXCHANGE_TYPE, 406,
      "PRECONDITION_FAILED - inequivalent arg 'type' for exchange 'hashed' in vhost '/': received "
      "'direct' but current is ''x-consistent-hash''");

/* Not recorded: this follows the format string in rabbit_amqqueue.erl of both versions. */
REPLY(NODE_DOWN, 404,
      "NOT_FOUND - home node 'rabbit@b' of durable queue 'plain' in vhost '/' is down or "
      "inaccessible");

/* Not recorded: these follow the format strings in the source of RabbitMQ 4.4.2. */
REPLY(QUEUE_STOPPED, 404, "NOT_FOUND - queue 'q' in vhost '/' process is stopped by supervisor");
REPLY(QUEUE_CRASHED, 404, "NOT_FOUND - queue 'q' in vhost '/' has crashed and failed to restart");
REPLY(QUEUE_TIMEOUT, 404,
      "NOT_FOUND - failed to perform operation on queue 'q' in vhost '/' due to timeout");
REPLY(ACK_TIMEOUT, 406,
      "PRECONDITION_FAILED - delivery acknowledgement on channel 1 timed out. This timeout value "
      "can be configured, see consumers doc guide to learn more");
/* Another broker's wording. */
REPLY(OTHER_MISSING_QUEUE, 404, "NOT_FOUND - Queue 'downloads' doesn't exists");

static struct error parse_reply(struct reply reply)
{
    struct error error;
    broker_error_set(&error, reply.code, amqp_cstring_bytes(reply.text));
    CHECK(error.code == reply.code && strcmp(error.text, reply.text) == 0);
    return error;
}

static bool is_match(bool (*predicate)(const struct error *), struct reply reply)
{
    struct error error = parse_reply(reply);
    return predicate(&error);
}

static bool reports_difference(struct reply reply, const char *expected_argument,
                               warren_value expected_value)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    struct error error = parse_reply(reply);
    const char *argument = broker_error_get_argument(&error, &arena);
    warren_value value;
    return broker_error_is_inequivalent(&error) && argument &&
           strcmp(argument, expected_argument) == 0 &&
           broker_error_get_current_value(&error, &arena, &value) &&
           value.type == expected_value.type && value_equal(&value, &expected_value);
}

static warren_value make_text(const char *text)
{
    return value_from_text(bytes_from_string(text));
}

TEST(only_errors_that_need_an_operator_are_permanent)
{
    CHECK(parse_reply(VHOST_DENIED).kind == ERROR_PERMANENT);
    CHECK(parse_reply(RESERVED_NAME).kind == ERROR_PERMANENT);
    CHECK(parse_reply(INVALID_TTL).kind == ERROR_PERMANENT);
    CHECK(parse_reply(DEPRECATED_4_2).kind == ERROR_PERMANENT);
    CHECK(parse_reply(MISSING_QUEUE).kind == ERROR_TRANSIENT);
    CHECK(parse_reply(NODE_DOWN).kind == ERROR_TRANSIENT);
}

TEST(queue_on_a_stopped_node_is_not_missing)
{
    CHECK(is_match(broker_error_is_missing_queue, MISSING_QUEUE));
    CHECK(!is_match(broker_error_is_missing_queue, NODE_DOWN));
    CHECK(!is_match(broker_error_is_missing_queue, MISSING_EXCHANGE));
    CHECK(!is_match(broker_error_is_missing_queue, QUEUE_STOPPED));
    CHECK(!is_match(broker_error_is_missing_queue, QUEUE_CRASHED));
    CHECK(!is_match(broker_error_is_missing_queue, QUEUE_TIMEOUT));
    CHECK(is_match(broker_error_is_missing_queue, OTHER_MISSING_QUEUE));
}

TEST(consumer_timeout_is_distinguished_from_other_preconditions)
{
    CHECK(is_match(broker_error_is_consumer_timeout, ACK_TIMEOUT));
    CHECK(!is_match(broker_error_is_consumer_timeout, INVALID_TTL));
}

TEST(vhost_errors_are_distinguished)
{
    CHECK(is_match(broker_error_is_missing_vhost, MISSING_VHOST));
    CHECK(!is_match(broker_error_is_missing_vhost, VHOST_DENIED));
    CHECK(is_match(broker_error_is_vhost_denied, VHOST_DENIED));
    CHECK(!is_match(broker_error_is_vhost_denied, MISSING_VHOST));
    CHECK(!is_match(broker_error_is_vhost_denied, VHOST_FULL));
}

TEST(access_refusals_are_distinguished)
{
    CHECK(is_match(broker_error_is_topic_denied, TOPIC_DENIED_3_10));
    CHECK(is_match(broker_error_is_topic_denied, TOPIC_DENIED_4_2));
    CHECK(!is_match(broker_error_is_topic_denied, EXCLUSIVE_USE));
    CHECK(is_match(broker_error_is_exclusive_conflict, EXCLUSIVE_USE));
    CHECK(!is_match(broker_error_is_exclusive_conflict, RESERVED_NAME));
}

TEST(inequivalent_declare_yields_the_current_value_with_its_type)
{
    warren_value ttl = value_from_integer(WARREN_INT64, 60000);
    CHECK(reports_difference(OMITTED_TTL, "x-message-ttl", ttl));
    CHECK(reports_difference(OTHER_TTL, "x-message-ttl", ttl));
    CHECK(
        reports_difference(UNSET_MAX_LENGTH, "x-max-length", (warren_value){.type = WARREN_VOID}));
    CHECK(reports_difference(OMITTED_SINGLE_ACTIVE, "x-single-active-consumer",
                             value_from_integer(WARREN_BOOLEAN, true)));
    CHECK(reports_difference(OMITTED_DEAD_LETTER_EXCHANGE, "x-dead-letter-exchange",
                             make_text("42")));
    CHECK(reports_difference(OTHER_AUTO_DELETE, "auto_delete", make_text("false")));
    CHECK(reports_difference(OTHER_QUEUE_TYPE, "x-queue-type", make_text("quorum")));
    CHECK(reports_difference(OTHER_EXCHANGE_TYPE, "type", make_text("topic")));
    CHECK(reports_difference(PLUGIN_EXCHANGE_TYPE, "type", make_text("x-consistent-hash")));
}

TEST(invalid_argument_has_a_name_but_no_current_value)
{
    [[gnu::cleanup(arena_release)]] struct arena arena = {};
    struct error error = parse_reply(INVALID_TTL);
    const char *argument = broker_error_get_argument(&error, &arena);
    CHECK(argument && strcmp(argument, "x-message-ttl") == 0);
    CHECK(!broker_error_is_inequivalent(&error));
    CHECK(!broker_error_get_current_value(&error, &arena, &(warren_value){}));

    error = parse_reply(MISSING_QUEUE);
    CHECK(!broker_error_get_argument(&error, &arena));
}
