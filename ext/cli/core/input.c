#include "cli/core/input.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/json.h"
#include "base/numbers.h"
#include "os/file.h"

static const size_t MOST_BYTES = 256 * MIB;

// Through stdio, since the path may lead to a pipe.
static bool read_file(const char *path, buffer *contents, waste_error *error) {
    bool is_stdin = strcmp(path, "-") == 0;
    FILE *file = is_stdin ? stdin : fopen(path, "rb");
    if (!file) return fail_system(error, "open", path);
    char block[64 * KIB];
    size_t size, total = 0;
    buffer_append(contents, "", 0);
    while (total <= MOST_BYTES && (size = fread(block, 1, sizeof block, file))) {
        buffer_append(contents, block, size);
        total += size;
    }
    const char *name = is_stdin ? "stdin" : path;
    bool ok = (!ferror(file) || fail_system(error, "read", name)) &&
              (total <= MOST_BYTES || fail(error, WASTE_BAD_INPUT, "%s is over 256 MiB", name)) &&
              (!contents->failed || fail_memory(error));
    if (!is_stdin) fclose(file);
    return ok;
}

bool input_read_text(const char *path, buffer *text, waste_error *error) {
    size_t before = text->size;
    if (!read_file(path, text, error)) return false;
    char *start = text->data + before;
    if (strncmp(start, "\xFF\xFE", 2) == 0 || strncmp(start, "\xFE\xFF", 2) == 0)
        return fail(error, WASTE_BAD_INPUT, "%s is UTF-16; save it as UTF-8", path);
    size_t mark = byte_order_mark_size(start, text->size - before);
    if (mark) {
        memmove(start, start + mark, text->size - before - mark);
        buffer_truncate(text, text->size - mark);
    }
    return true;
}

// How an editor or `echo` ends lines should not change the answer.
static void tidy_line_ends(buffer *text, size_t from) {
    size_t size = from;
    for (size_t i = from; i < text->size; i++)
        if (text->data[i] != '\r' || text->data[i + 1] != '\n') text->data[size++] = text->data[i];
    buffer_truncate(text, size - (size > from && text->data[size - 1] == '\n'));
}

static bool read_text(invocation *in, buffer *text) {
    const char *argument = in->operands[1], *file = setting_text(in, "file");
    if (!argument && !file && isatty(STDIN_FILENO))
        return fail(&in->error, WASTE_INVALID,
                    "there is no input: give it as an argument, with --file, or through a pipe");
    if (!argument || strcmp(argument, "-") == 0)
        file = file ? file : "-";
    else
        buffer_format(text, "%s%s", argument, file ? "\n\n" : "");
    size_t before = text->size;
    if (file && !input_read_text(file, text, &in->error)) return false;
    tidy_line_ends(text, before);
    return !text->failed || fail_memory(&in->error);
}

bool prompt_read(invocation *in, prompt *p) {
    size_t index;
    const json_t *path;
    json_array_foreach(json_object_get(in->settings, "image"), index, path) {
        if (!prompt_add_image_file(p, json_string_value(path), &in->error)) return false;
    }
    return read_text(in, &p->text);
}

buffer *prompt_new_image(prompt *p, waste_error *error) {
    if (p->image_count < MOST_IMAGES) return &p->images[p->image_count++];
    error_set(error, WASTE_INVALID, "a prompt can have at most %d images", MOST_IMAGES);
    return NULL;
}

bool prompt_add_image_file(prompt *p, const char *path, waste_error *error) {
    buffer *image = prompt_new_image(p, error);
    if (!image) return false;
    if (read_file(path, image, error)) return true;
    buffer_free(&p->images[--p->image_count]);
    return false;
}

void prompt_free(prompt *p) {
    buffer_free(&p->text);
    while (p->image_count) buffer_free(&p->images[--p->image_count]);
}

sqlite3_stmt *prompt_query(database *db, const char *before, const prompt *p, const json_t *options,
                           const char *after) {
    value arguments[2 + MOST_IMAGES] = {value_text(&p->text), value_json(options)};
    buffer sql = {0};
    buffer_format(&sql, "%s(?, ?", before);
    for (size_t i = 0; i < p->image_count; i++) {
        buffer_append_text(&sql, ", ?");
        arguments[2 + i] = value_blob(&p->images[i]);
    }
    buffer_format(&sql, ") %s", after);
    return database_query_built(db, &sql, (values){arguments, 2 + p->image_count});
}
