#include "failure_text.h"

#include "value.h"

static size_t get_word_length(const char *text)
{
    size_t length = 0;
    while (g_ascii_isalnum(text[length]) || (length && text[length] && strchr("-_", text[length])))
        length++;
    return length;
}

static bool precedes_status(const GString *text)
{
    return g_str_has_suffix(text->str, "exit ") || g_str_has_suffix(text->str, "signal ") ||
           g_str_has_suffix(text->str, "HTTP ");
}

char *failure_normalize_reason(const char *reason)
{
    GString *normalized = g_string_new(nullptr);
    while (*reason) {
        size_t length = MAX(get_word_length(reason), 1);
        bool has_digit = false;
        for (size_t i = 0; i < length; i++)
            has_digit |= g_ascii_isdigit(reason[i]);
        if (has_digit && !(length <= 3 && precedes_status(normalized)))
            g_string_append_c(normalized, '#');
        else
            g_string_append_len(normalized, reason, (gssize)length);
        reason += length;
    }
    return g_string_free(normalized, false);
}

struct cause_id failure_get_cause_id(const char *reason)
{
    g_autofree char *normalized = failure_normalize_reason(reason);
    g_autofree char *digest = g_compute_checksum_for_string(G_CHECKSUM_SHA256, normalized, -1);
    struct cause_id id;
    g_strlcpy(id.text, digest, sizeof id.text);
    return id;
}

GRegex *failure_compile_search(const char *text)
{
    g_autofree char *pattern = g_regex_escape_string(text, -1);
    return g_regex_new(pattern, G_REGEX_CASELESS | G_REGEX_RAW | G_REGEX_OPTIMIZE, 0, nullptr);
}

static bool bytes_match(warren_bytes bytes, const GRegex *search)
{
    return bytes.size &&
           g_regex_match_full(search, bytes.data, (gssize)bytes.size, 0, 0, nullptr, nullptr);
}

static bool fields_match(warren_fields fields, bool with_names, const GRegex *search)
{
    for (uint64_t i = 0; i < fields.count; i++) {
        const warren_field *field = &fields.items[i];
        char buffer[SCALAR_TEXT_SIZE];
        if ((with_names && bytes_match(field->name, search)) ||
            (value_has_fields(&field->value)
                 ? fields_match(field->value.as.fields, true, search)
                 : bytes_match(value_to_text(&field->value, buffer), search)))
            return true;
    }
    return false;
}

bool failure_matches_search(const warren_entry *entry, const GRegex *search)
{
    const warren_message *message = entry->message;
    return bytes_match(bytes_from_string(entry->id), search) ||
           bytes_match(bytes_from_string(entry->reason), search) ||
           fields_match(message->properties, false, search) ||
           fields_match(message->headers, true, search) || bytes_match(message->body, search);
}
