#include "model/vision/decode.h"

#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/vision/metadata.h"
#include "os/static_lock.h"

typedef union block block;
union block {
    struct {
        block *next;
        size_t size;
    };
    max_align_t alignment;
};

// stb_image passes its allocator no context, so one thread uses it at a time.
static static_lock lock;
static struct {
    block *taken;  // listed, because it forgets some on its error paths
    int64_t left;
    bool exceeded, failed;
} allowance;

// Zeroed, because a malformed file can leave pixels unwritten.
static void *take_block(size_t size) {
    allowance.exceeded |= size > (size_t)allowance.left;
    block *taken = allowance.exceeded ? NULL : calloc(1, sizeof *taken + size);
    allowance.failed |= !taken && !allowance.exceeded;
    if (!taken) return NULL;
    *taken = (block){.next = allowance.taken, .size = size};
    allowance.taken = taken;
    allowance.left -= (int64_t)size;
    return taken + 1;
}

static void unlist_block(const void *memory) {
    block **link = &allowance.taken;
    while (*link && *link + 1 != memory) link = &(*link)->next;
    if (!*link) return;
    allowance.left += (int64_t)(*link)->size;
    *link = (*link)->next;
}

void image_free(void *pixels) {
    if (pixels) free((block *)pixels - 1);
}

static void return_block(void *memory) {
    unlist_block(memory);
    image_free(memory);
}

static void *move_block(void *memory, size_t old_size, size_t size) {
    void *moved = take_block(size);
    if (moved && memory) memcpy(moved, memory, MIN(old_size, size));
    if (moved) return_block(memory);
    return moved;
}

#define STBI_MALLOC take_block
#define STBI_FREE return_block
#define STBI_REALLOC_SIZED move_block
#define STBI_ASSERT(condition) ((void)0)
#define STBI_ONLY_PNG
#define STBI_ONLY_JPEG
#define STBI_ONLY_GIF
#define STBI_ONLY_BMP
#define STBI_ONLY_TGA
#define STBI_ONLY_PSD
#define STBI_NO_STDIO
#define STBI_NO_LINEAR
#define STBI_NO_FAILURE_STRINGS
#define STBI_NO_THREAD_LOCALS
#define STB_IMAGE_STATIC
#ifndef __clang_analyzer__
#define STB_IMAGE_IMPLEMENTATION
#endif
#pragma GCC diagnostic ignored "-Wunused-function"
#include <stb/stb_image.h>

static void enter_stb(int64_t bytes) {
    static_lock_take(&lock);
    allowance.taken = NULL;
    allowance.left = bytes;
    allowance.exceeded = allowance.failed = false;
}

// Fails with the fault, if any, or with what went wrong for lack of memory.
static bool leave_stb(const char *fault, waste_error *error) {
    while (allowance.taken) return_block(allowance.taken + 1);
    bool failed = allowance.failed;
    if (allowance.exceeded) fault = "it holds more data than its size calls for";
    static_lock_release(&lock);
    if (failed) return fail_memory(error);
    return !fault || fail(error, WASTE_BAD_INPUT, "the image cannot be read: %s", fault);
}

bool image_read_header(waste_bytes file, image_header *header, waste_error *error) {
    if (file.size == 0 || file.size > IMAGE_MAX_BYTES)
        return fail(error, WASTE_BAD_INPUT, "the image is %s", file.size ? "over 1 GiB" : "empty");
    image_metadata metadata = image_read_metadata(file);
    const char *fault = metadata.fault;
    int width = 0, height = 0, channels = 0;
    enter_stb(MIB);
    if (!fault && !stbi_info_from_memory(file.data, (int)file.size, &width, &height, &channels))
        fault = "it is not a PNG, JPEG, GIF, BMP, TGA or PSD file, or its header is broken or "
                "gives too large a size";
    bool is_deep = !fault && stbi_is_16_bit_from_memory(file.data, (int)file.size);
    if (!leave_stb(fault, error)) return false;

    int64_t rows = llabs(height);  // negative in a BMP that runs from the top
    if (width < 1 || rows < 1 || MAX(width, rows) > IMAGE_MAX_SIDE ||
        width * rows > IMAGE_MAX_PIXELS)
        return fail(error, WASTE_BAD_INPUT,
                    "the image is %d by %lld pixels; it must have 1 to %d a side and at most %d in "
                    "all",
                    width, (long long)rows, IMAGE_MAX_SIDE, IMAGE_MAX_PIXELS);
    bool sideways = metadata.orientation > 4;
    bool clear = !metadata.is_opaque && (metadata.may_be_clear || channels % 2 == 0);
    // The decoder holds a few copies at once, padded to JPEG's blocks, and a PNG's packed data.
    int64_t pixel_bytes = metadata.is_plain_jpeg ? 8 : is_deep ? 32 : 16;
    *header = (image_header){
        .width = sideways ? (int)rows : width,
        .height = sideways ? width : (int)rows,
        .channels = clear ? 4 : 3,
        .orientation = metadata.orientation,
        .decoding_bytes = (width + 32) * (rows + 32) * pixel_bytes + 3 * (int64_t)file.size + MIB,
    };
    return true;
}

// From memory, stb_image takes a missing end as zeros. Through callbacks we see it ask for more.
typedef struct {
    waste_bytes file;
    size_t position;
    const char *read_ahead;  // its own buffer, the only one that may be filled short
    bool overrun;
} source;

static int source_read(void *context, char *data, int size) {
    source *s = context;
    size_t count = MIN((size_t)size, s->file.size - s->position);
    if (!s->read_ahead) s->read_ahead = data;
    s->overrun |= count < (size_t)size && (count == 0 || data != s->read_ahead);
    memcpy(data, (const char *)s->file.data + s->position, count);
    s->position += count;
    return (int)count;
}

static void source_skip(void *context, int size) {
    source *s = context;
    s->position += MIN((size_t)size, s->file.size - s->position);
}

static int source_is_over(void *context) {
    const source *s = context;
    return s->position == s->file.size;
}

static pixel_view upright_view(const uint8_t *pixels, const image_header *header) {
    bool sideways = header->orientation > 4;
    ptrdiff_t pixel = header->channels, row = pixel * (sideways ? header->height : header->width);
    pixel_view view = {.origin = pixels,
                       .across = sideways ? row : pixel,
                       .down = sideways ? pixel : row,
                       .width = header->width,
                       .height = header->height,
                       .channels = header->channels};
    int turn = (header->orientation - 1) % 4;
    if (turn == 1 || turn == 2) {
        view.origin += (view.width - 1) * view.across;
        view.across = -view.across;
    }
    if (turn == 2 || turn == 3) {
        view.origin += (view.height - 1) * view.down;
        view.down = -view.down;
    }
    return view;
}

void *image_decode(waste_bytes file, const image_header *header, pixel_view *view,
                   waste_error *error) {
    const stbi_io_callbacks callbacks = {source_read, source_skip, source_is_over};
    source s = {.file = file};
    int width = 0, height = 0, channels;
    enter_stb(header->decoding_bytes);
    uint8_t *pixels =
        stbi_load_from_callbacks(&callbacks, &s, &width, &height, &channels, header->channels);
    unlist_block(pixels);
    const char *fault = NULL;
    if ((int64_t)width * height != (int64_t)header->width * header->height)
        fault = "its headers disagree";
    if (!pixels) fault = "its data is broken, or of a kind that is not supported";
    if (!leave_stb(s.overrun ? "it is cut short" : fault, error)) {
        image_free(pixels);
        return NULL;
    }
    *view = upright_view(pixels, header);
    return pixels;
}
