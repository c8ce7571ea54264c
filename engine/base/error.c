#include "base/error.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

// A message quotes users' bytes and may be cut short, yet must come out as valid UTF-8.
static void mask_invalid_bytes(char *text) {
    while (*text) {
        utf8proc_int32_t code;
        utf8proc_ssize_t size = utf8proc_iterate((const utf8proc_uint8_t *)text,
                                                 (utf8proc_ssize_t)strnlen(text, 4), &code);
        if (size < 0) *text = '?';
        text += size < 0 ? 1 : size;
    }
}

void error_set(waste_error *error, waste_status status, const char *format, ...) {
    char message[sizeof error->message];  // the arguments may point into `error`
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    mask_invalid_bytes(message);
    memcpy(error->message, message, strlen(message) + 1);
    error->status = status;
}

void error_prefix(waste_error *error, const char *format, ...) {
    char place[sizeof error->message];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(place, sizeof place, format, arguments);
    va_end(arguments);
    error_set(error, error->status, "%s: %s", place, error->message);
}
