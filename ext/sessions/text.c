#include "sessions/text.h"

#include <string.h>

cell text_for_storage(cell value) {
    if (value.type == CELL_NULL) return value;
    waste_bytes text = value.bytes;
    return memchr(text.data, 0, text.size) ? cell_blob(text.data, text.size) : cell_text(text);
}

bool text_to_member(call *c, json_t *object, const char *key, cell value) {
    if (value.type == CELL_NULL) return true;
    json_t *text = json_stringn(value.bytes.data, value.bytes.size);
    if (text) return json_object_set_new(object, key, text) == 0 || fail_memory(&c->error);
    // Jansson does not say why it failed. Without the check, only a lack of memory can.
    text = json_stringn_nocheck(value.bytes.data, value.bytes.size);
    if (!text) return fail_memory(&c->error);
    json_decref(text);
    return fail(&c->error, WASTE_BAD_INPUT, "%s is not valid UTF-8", key);
}
