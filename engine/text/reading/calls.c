// Tool calls in OpenAI's form, from what a model wrote.
#include "text/python_json.h"
#include "text/reading/reader.h"
#include "text/unicode.h"

// Tokens can spell any bytes. The result lasts until the next use of `r->whole`.
static span repaired(reply_parser *r, span text) {
    buffer_truncate(&r->whole, 0);
    unicode_repair(&r->whole, text);
    return span_of_buffer(&r->whole);
}

void reply_add_call(reply_parser *r, span id, span name, span arguments) {
    buffer_append_text(&r->calls, r->call_count++ ? ",{\"id\":" : "[{\"id\":");
    if (id.size)
        python_string(&r->calls, repaired(r, id));
    else
        buffer_format(&r->calls, "\"call_%zu\"", r->call_count);
    buffer_append_text(&r->calls, ",\"type\":\"function\",\"function\":{\"name\":");
    python_string(&r->calls, repaired(r, name));
    buffer_append_text(&r->calls, ",\"arguments\":");
    python_string(&r->calls, span_trim(arguments).size ? repaired(r, arguments) : span_of("{}"));
    buffer_append_text(&r->calls, "}}");
}

void reply_add_call_value(reply_parser *r, span name, const json_t *arguments) {
    buffer text = {0};
    if (arguments && !json_is_null(arguments)) python_str(&text, arguments);
    reply_add_call(r, span_of(""), name, span_of_buffer(&text));
    r->failed |= text.failed;
    buffer_free(&text);
}

json_t *reply_parse_json(reply_parser *r, span text) {
    waste_error error;
    text = repaired(r, text);
    json_t *value = json_parse(text.data, text.size, WASTE_INVALID, &error);
    r->failed |= !value && error.status == WASTE_NO_MEMORY;
    return value;
}

void reply_set_member(reply_parser *r, span key, json_t *value, span text) {
    if (!value) {
        text = repaired(r, text);
        value = json_stringn_nocheck(text.data, text.size);
    }
    if (!r->members) r->members = json_object();
    key = repaired(r, key);
    r->failed |= json_object_setn_new_nocheck(r->members, key.data, key.size, value) != 0;
}
