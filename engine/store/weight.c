#include "store/weight.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdlib.h>

#include "base/numbers.h"

bool verify_checksum(const model_files *files, const stored_matrix *stored, uint32_t value_checksum,
                     waste_error *error) {
    uint8_t part[128 * KIB];
    uint32_t checksum = value_checksum;
    file_place place = stored->scales;
    for (int64_t left = layout_scale_bytes(&stored->layout); left > 0; left -= sizeof part) {
        size_t size = MIN((size_t)left, sizeof part);
        if (!files_read(files, place, size, part, error)) return false;
        checksum = libdeflate_crc32(checksum, part, size);
        place.offset += sizeof part;
    }
    if (checksum == stored->checksum) return true;
    return fail(error, WASTE_DAMAGED, "%s: the tensor at byte %" PRId64 " fails its checksum",
                files_path(files, stored->values.file), stored->values.offset);
}

bool read_floats(const model_files *files, const stored_matrix *stored, bool verify, float *floats,
                 waste_error *error) {
    const matrix_layout *layout = &stored->layout;
    size_t value_bytes = layout_value_bytes(layout), scale_bytes = layout_scale_bytes(layout);
    uint8_t *bytes = malloc(value_bytes + scale_bytes);
    if (!bytes) return fail_memory(error);
    matrix m = {.layout = *layout, .values = bytes, .scales = bytes + value_bytes};
    bool ok = files_read(files, stored->values, value_bytes, bytes, error);
    if (ok && scale_bytes)
        ok = files_read(files, stored->scales, scale_bytes, bytes + value_bytes, error);
    if (ok && verify && stored->checksum >= 0)
        ok = verify_checksum(files, stored, libdeflate_crc32(0, bytes, value_bytes), error);
    for (int row = 0; ok && row < layout->rows; row++)
        matrix_read_row(&m, row, 0, layout->columns, floats + (size_t)row * layout->columns);
    free(bytes);
    return ok;
}
