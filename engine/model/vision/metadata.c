#include "model/vision/metadata.h"

#include <string.h>

#include "base/numbers.h"

// Reads that fall outside the bytes give zeros and empty ranges.

static waste_bytes slice(waste_bytes bytes, size_t first, size_t size) {
    first = MIN(first, bytes.size);
    return (waste_bytes){(const uint8_t *)bytes.data + first, MIN(size, bytes.size - first)};
}

static uint32_t number_at(waste_bytes bytes, size_t at, size_t size, bool big_endian) {
    waste_bytes field = slice(bytes, at, size);
    uint32_t number = 0;
    for (size_t i = 0; field.size == size && i < size; i++)
        number = number << 8 | ((const uint8_t *)field.data)[big_endian ? i : size - 1 - i];
    return number;
}

static bool starts_with(waste_bytes bytes, const char *text) {
    return bytes.size >= strlen(text) && memcmp(bytes.data, text, strlen(text)) == 0;
}

static int exif_orientation(waste_bytes tiff) {
    enum { ORIENTATION = 0x112, ENTRY_BYTES = 12 };
    bool big_endian = starts_with(tiff, "MM");
    waste_bytes directory = slice(tiff, number_at(tiff, 4, 4, big_endian), SIZE_MAX);
    size_t count = MIN(number_at(directory, 0, 2, big_endian), directory.size / ENTRY_BYTES);
    for (size_t at = 2; at < 2 + count * ENTRY_BYTES; at += ENTRY_BYTES) {
        uint32_t value = number_at(directory, at + 8, 2, big_endian);
        if (number_at(directory, at, 2, big_endian) == ORIENTATION && value >= 1 && value <= 8)
            return (int)value;
    }
    return 1;
}

static void read_png(waste_bytes file, image_metadata *found) {
    enum { SIGNATURE_BYTES = 8, COLOUR_TYPE_AT = 25, RGB = 2 };
    found->is_opaque = number_at(file, COLOUR_TYPE_AT, 1, true) == RGB;
    for (waste_bytes rest = slice(file, SIGNATURE_BYTES, SIZE_MAX); rest.size;) {
        size_t size = number_at(rest, 0, 4, true);
        waste_bytes kind = slice(rest, 4, 4);
        if (starts_with(kind, "IEND")) return;
        if (starts_with(kind, "tRNS")) found->may_be_clear = true;
        if (starts_with(kind, "eXIf")) found->orientation = exif_orientation(slice(rest, 8, size));
        rest = slice(rest, size + 12, SIZE_MAX);
    }
    found->fault = "it is cut short";
}

// stb_image before 2.28 overruns its arrays on a table of more than 256 codes.
static bool huffman_tables_fit(waste_bytes tables) {
    while (tables.size) {
        size_t codes = 0;
        for (size_t length = 1; length <= 16; length++) codes += number_at(tables, length, 1, true);
        if (codes > 256 || 17 + codes > tables.size) return false;
        tables = slice(tables, 17 + codes, SIZE_MAX);
    }
    return true;
}

static void read_jpeg(waste_bytes rest, image_metadata *found) {
    enum { BASELINE = 0xC0, EXTENDED = 0xC1, HUFFMAN = 0xC4, FIRST_RESTART = 0xD0 };
    enum { START = 0xD8, END = 0xD9, SCAN = 0xDA, EXIF = 0xE1, FILL = 0xFF, MAX_SCANS = 256 };
    int scans = 0;
    for (const uint8_t *mark; (mark = memchr(rest.data, FILL, rest.size));) {
        rest = slice(rest, (size_t)(mark + 1 - (const uint8_t *)rest.data), SIZE_MAX);
        uint32_t kind = number_at(rest, 0, 1, true), size = number_at(rest, 1, 2, true);
        if (kind == END && !scans) found->fault = "it holds no picture";
        if (kind == END) return;
        if (kind == 0 || kind == FILL || (kind >= FIRST_RESTART && kind <= START)) continue;
        waste_bytes body = slice(slice(rest, 1, size), 2, SIZE_MAX);
        rest = slice(rest, 1 + size, SIZE_MAX);
        found->is_plain_jpeg |= !scans && (kind == BASELINE || kind == EXTENDED);
        if (kind == EXIF && starts_with(body, "Exif") && found->orientation == 1)
            found->orientation = exif_orientation(slice(body, 6, SIZE_MAX));
        if (kind == HUFFMAN && !huffman_tables_fit(body)) found->fault = "bad Huffman table";
        // However short it is, each scan costs a pass over the whole picture.
        if (kind == SCAN && ++scans > MAX_SCANS) found->fault = "too many scans";
    }
    found->fault = "it is cut short";
}

image_metadata image_read_metadata(waste_bytes file) {
    image_metadata found = {.orientation = 1};
    if (starts_with(file, "\x89PNG")) read_png(file, &found);
    if (starts_with(file, "\xFF\xD8") || starts_with(file, "\xFF\xFF")) read_jpeg(file, &found);
    return found;
}
