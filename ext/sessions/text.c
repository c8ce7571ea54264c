#include "sessions/text.h"

#include <string.h>

#include "text/unicode.h"

cell text_for_storage(cell value) {
    if (value.type == CELL_NULL) return value;
    waste_bytes text = value.bytes;
    return memchr(text.data, 0, text.size) ? cell_blob(text.data, text.size) : cell_text(text);
}

bool text_to_member(call *c, json_t *object, const char *key, cell value) {
    if (value.type == CELL_NULL) return true;
    span text = {value.bytes.data, value.bytes.size};
    if (unicode_valid_size(text) < text.size)
        return fail(&c->error, WASTE_BAD_INPUT, "%s is not valid UTF-8", key);
    return json_object_set_new(object, key, json_stringn_nocheck(text.data, text.size)) == 0 ||
           fail_memory(&c->error);
}
