// What we need to know of an image file that stb_image does not tell.
#pragma once

#include "waste.h"

typedef struct {
    int orientation;     // EXIF's; 1 if there is none
    bool may_be_clear;   // has a transparent colour that the channel count may not show
    bool is_opaque;      // an RGB PNG: its colour key, if any, does not count
    bool is_plain_jpeg;  // not progressive, so it decodes in little memory
    const char *fault;   // why the file must not be decoded, or NULL
} image_metadata;

image_metadata image_read_metadata(waste_bytes file);
