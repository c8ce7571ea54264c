// Image files into pixels: PNG, JPEG, GIF (its first frame), BMP, TGA and PSD.
#pragma once

#include "base/error.h"

enum { IMAGE_MAX_SIDE = 65535, IMAGE_MAX_PIXELS = 1 << 27, IMAGE_MAX_BYTES = 1 << 30 };

typedef struct {
    int width, height;  // once it is upright
    int channels;       // 3, or 4 with opacity
    int orientation;    // EXIF's, from 1 to 8
    int64_t decoding_bytes;
} image_header;

// Pixels in any of the eight orientations: (x, y) is at origin + x · across + y · down.
typedef struct {
    const uint8_t *origin;
    ptrdiff_t across, down;
    int width, height, channels;
} pixel_view;

bool image_read_header(waste_bytes file, image_header *header, waste_error *error);
// Takes no more memory than the header says, whatever the file holds. The view is upright, and
// points into the result, which is for image_free().
void *image_decode(waste_bytes file, const image_header *header, pixel_view *view,
                   waste_error *error);
void image_free(void *pixels);
