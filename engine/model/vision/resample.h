// Shrinks pictures to the very bytes that Pillow's bicubic filter gives.
#pragma once

#include "model/vision/decode.h"

// The most memory that resample() takes, its result included.
int64_t resample_bytes(const image_header *from, int width, int height);
// Gives [height][width][R, G, B, opacity] bytes from malloc(), or NULL. Neither side may grow.
uint8_t *resample(const pixel_view *from, int width, int height);
