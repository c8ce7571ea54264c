// What the user gives the model: text from an argument, a file or stdin, and images.
#pragma once

#include "cli/core/invocation.h"

enum { MOST_IMAGES = 16 };

// Start from {0}.
typedef struct {
    buffer text;
    buffer images[MOST_IMAGES];
    size_t image_count;
} prompt;

// A whole file, or stdin for "-", without its byte order mark.
bool input_read_text(const char *path, buffer *text, waste_error *error);

// The operand after the model, followed by --file if there is one, or else stdin; and each --image.
bool prompt_read(invocation *in, prompt *p);
// An empty buffer for one more image, or NULL.
buffer *prompt_new_image(prompt *p, waste_error *error);
bool prompt_add_image_file(prompt *p, const char *path, waste_error *error);
void prompt_free(prompt *p);

// Prepares `before` (text, options, images...) `after`.
sqlite3_stmt *prompt_query(database *db, const char *before, const prompt *p, const json_t *options,
                           const char *after);
