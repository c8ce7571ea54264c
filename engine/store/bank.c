// A record is a header, the gate, up and down indices, their row scales, and zeros to a page's end.
#include "store/bank.h"

#include <libdeflate.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "kernels/codebooks.h"
#include "kernels/trellis.h"
#include "store/bytes.h"
#include "store/manifest.h"

// Offsets within a record's header.
enum {
    AT_LAYER = 4,
    AT_EXPERT = 6,
    AT_FORMAT = 8,
    AT_CODEBOOK_BASE = 10,
    AT_LOW_RANK = 12,
    AT_PAGES = 16,
    AT_OFFSETS = 20,  // of gate, up, down and the scales
    AT_CRC = 36,
};

// Within a codebook's header. The CRC is of the vectors, or 0 where the writer gave none.
enum { BOOK_ID = 4, BOOK_FORMAT = 6, BOOK_DIMENSION = 7, BOOK_ENTRIES = 8, BOOK_CRC = 12 };

enum {
    CODE_Q8G = 2,
    CODE_VQ = 4,
    CODE_VQ2R = 5,
    CODE_VQ4P = 8,
    CODE_TRELLIS = 100
};                            // the last, plus its bits
enum { ALIGNED_START = 64 };  // so that no load of a vector straddles cache lines

bank_spec bank_spec_read(const fields *parent, const waste_manifest *manifest) {
    const fields quant = field_object(parent, "expert_quant");
    if (field(&quant, "trellis_bits"))
        return (bank_spec){.codebook_file = -1,
                           .trellis_bits = field_int(&quant, "trellis_bits", REQUIRED,
                                                     TRELLIS_LEAST_BITS, TRELLIS_MOST_BITS)};
    if (field(&quant, "group_bits"))
        return (bank_spec){.codebook_file = -1,
                           .group_bits = field_int(&quant, "group_bits", REQUIRED, 8, 8)};
    vq_spec vq;
    vq.stages = field_int(&quant, "stages", 3, 1, VQ_MOST_STAGES);
    vq.dimension = field_int(&quant, "vec_dim", 8, 1, 64);
    vq.entries = field_int(&quant, "entries", 256, 1, 256);
    vq.index_bits = field_int(&quant, "index_bits", 8, 1, 64);
    if (vq.index_bits != 8 && !(vq.index_bits == 6 && vq.stages == 4 && vq.entries == 64))
        field_refuse(&quant, "index_bits");
    if (field_int(&quant, "index_block", 64, 1, INT32_MAX) != 64)
        field_refuse(&quant, "index_block");
    return (bank_spec){.vq = vq, .codebook_file = manifest_file(manifest, CODEBOOK_FILE)};
}

json_t *bank_spec_json(const bank_spec *spec) {
    if (spec->trellis_bits) return json_pack("{si}", "trellis_bits", spec->trellis_bits);
    if (spec->group_bits) return json_pack("{si}", "group_bits", spec->group_bits);
    const vq_spec *vq = &spec->vq;
    return json_pack("{si si si si}", "stages", vq->stages, "vec_dim", vq->dimension, "entries",
                     vq->entries, "index_bits", vq->index_bits);
}

static matrix_layout layout_in_bank(const bank_spec *spec, int rows, int columns) {
    if (spec->trellis_bits) return layout_of_trellis(spec->trellis_bits, rows, columns);
    if (spec->group_bits) return layout_of(FORMAT_Q8, rows, columns, TILE_COLUMNS, 1);
    return layout_of_vq(&spec->vq, rows, columns);
}

stored_expert record_layout(const bank_spec *spec, int width, int inner_width) {
    stored_expert expert = {.record_bytes = spec->vq.stages ? RECORD_HEADER_BYTES : ALIGNED_START};
    for (int i = 0; i < EXPERT_MATRICES; i++) {
        stored_matrix *m = &expert.matrices[i];
        m->layout = i == EXPERT_DOWN ? layout_in_bank(spec, width, inner_width)
                                     : layout_in_bank(spec, inner_width, width);
        m->checksum = -1;
        m->values.offset = expert.record_bytes;
        expert.record_bytes += layout_value_bytes(&m->layout);
    }
    for (int i = 0; i < EXPERT_MATRICES; i++) {
        expert.matrices[i].scales.offset = expert.record_bytes;
        expert.record_bytes += layout_scale_bytes(&expert.matrices[i].layout);
    }
    return expert;
}

int64_t codebook_bytes(const vq_spec *vq) {
    return CODEBOOK_HEADER_BYTES + (int64_t)sizeof(uint16_t) * vq->entries * vq->dimension;
}

static bool check_bank(const waste_manifest *manifest, const waste_bank *bank,
                       const bank_spec *spec, int64_t record_bytes, waste_error *error) {
    if ((size_t)bank->file >= manifest->file_count || (spec->vq.stages && spec->codebook_file < 0))
        return fail(error, WASTE_DAMAGED, "the manifest lacks its file or " CODEBOOK_FILE);
    if (bank->stride < record_bytes || bank->stride % FILE_ALIGNMENT || bank->stride > INT32_MAX)
        return fail(error, WASTE_DAMAGED,
                    "its records have %lld bytes, but need %lld, rounded up to a multiple of %d",
                    (long long)bank->stride, (long long)record_bytes, FILE_ALIGNMENT);
    const waste_file *file = &manifest->files[bank->file];
    if (file->bytes < bank->stride * bank->experts)
        return fail(error, WASTE_DAMAGED, "%s is truncated: it has %lld of %lld bytes", file->name,
                    (long long)file->bytes, (long long)bank->stride * bank->experts);
    if (!spec->vq.stages) return true;
    int64_t books = manifest->files[spec->codebook_file].bytes / codebook_bytes(&spec->vq);
    if (bank->codebook_base < 0 || bank->codebook_base > UINT16_MAX ||
        bank->codebook_base + EXPERT_MATRICES * spec->vq.stages > books)
        return fail(error, WASTE_DAMAGED, "its codebook_base, %d, is outside " CODEBOOK_FILE,
                    bank->codebook_base);
    return true;
}

bool bank_experts(const waste_manifest *manifest, const waste_bank *bank, const bank_spec *spec,
                  int width, int inner_width, stored_expert *experts, waste_error *error) {
    if (spec->vq.stages && (width % spec->vq.dimension || inner_width % spec->vq.dimension))
        return fail(error, WASTE_DAMAGED, "experts of %d by %d do not divide by vec_dim %d",
                    inner_width, width, spec->vq.dimension);
    const stored_expert first = record_layout(spec, width, inner_width);
    if (!check_bank(manifest, bank, spec, first.record_bytes, error))
        return fail_within(error, "the bank of layer %d", bank->layer);
    for (int e = 0; e < bank->experts; e++) {
        int64_t start = e * bank->stride;
        experts[e] = (stored_expert){.record = {bank->file, start},
                                     .record_bytes = bank->stride,
                                     .codebook_base = bank->codebook_base};
        for (int i = 0; i < EXPERT_MATRICES; i++) {
            stored_matrix m = first.matrices[i];
            m.values = (file_place){bank->file, start + m.values.offset};
            m.scales = (file_place){bank->file, start + m.scales.offset};
            experts[e].matrices[i] = m;
        }
    }
    return true;
}

// Sixteen lanes, so that compilers vectorize it. Index blocks are whole multiples of that.
static int largest_byte(const uint8_t *bytes, size_t count) {
    uint8_t lanes[16] = {0}, largest = 0;
    for (size_t at = 0; at < count; at += sizeof lanes)
        for (size_t i = 0; i < sizeof lanes; i++) lanes[i] = MAX(lanes[i], bytes[at + i]);
    for (size_t i = 0; i < sizeof lanes; i++) largest = MAX(largest, lanes[i]);
    return largest;
}

static int format_code(const bank_spec *spec) {
    if (spec->trellis_bits) return CODE_TRELLIS + spec->trellis_bits;
    if (spec->group_bits) return CODE_Q8G;
    return spec->vq.index_bits == 6 ? CODE_VQ4P : CODE_VQ;
}

// Of the gate, up and down values, and then of the scales.
static int64_t part_offset(const stored_expert *stored, size_t part) {
    file_place place =
        part < EXPERT_MATRICES ? stored->matrices[part].values : stored->matrices[0].scales;
    return place.offset - stored->record.offset;
}

static uint32_t body_checksum(const stored_expert *stored, const uint8_t *record) {
    const stored_matrix *last = &stored->matrices[EXPERT_DOWN];
    int64_t end = last->scales.offset + layout_scale_bytes(&last->layout) - stored->record.offset;
    return libdeflate_crc32(0, record + RECORD_HEADER_BYTES, (size_t)end - RECORD_HEADER_BYTES);
}

void record_seal(const bank_spec *spec, const stored_expert *stored, int layer, int expert,
                 uint8_t *record) {
    memcpy(record, (char[RECORD_HEADER_BYTES]){"WEXP"}, RECORD_HEADER_BYTES);
    store_u16(record + AT_LAYER, (uint16_t)layer);
    store_u16(record + AT_EXPERT, (uint16_t)expert);
    record[AT_FORMAT] = (uint8_t)format_code(spec);
    store_u16(record + AT_CODEBOOK_BASE, (uint16_t)stored->codebook_base);
    store_u32(record + AT_PAGES, (uint32_t)(stored->record_bytes / FILE_ALIGNMENT));
    for (size_t i = 0; i <= EXPERT_MATRICES; i++)
        store_u32(record + AT_OFFSETS + 4 * i, (uint32_t)part_offset(stored, i));
    store_u32(record + AT_CRC, body_checksum(stored, record));
}

static const char *header_fault(const bank_spec *spec, const stored_expert *stored, int layer,
                                int expert, const uint8_t *record) {
    if (memcmp(record, "WEXP", 4) != 0) return "it has no header; is the download complete?";
    if (load_u16(record + AT_LAYER) != layer || load_u16(record + AT_EXPERT) != expert)
        return "it belongs to another expert";
    int format = record[AT_FORMAT] == CODE_VQ2R ? CODE_VQ : record[AT_FORMAT];
    if (format != format_code(spec) || load_u16(record + AT_LOW_RANK) != 0)
        return "its format is not the manifest's";
    if (load_u16(record + AT_CODEBOOK_BASE) != stored->codebook_base)
        return "its codebooks are not the manifest's";
    if (load_u32(record + AT_PAGES) != stored->record_bytes / FILE_ALIGNMENT)
        return "its size is not the manifest's";
    for (size_t i = 0; i <= EXPERT_MATRICES; i++)
        if (load_u32(record + AT_OFFSETS + 4 * i) != part_offset(stored, i))
            return "its offsets do not fit the model's shapes";
    return NULL;
}

static const char *body_fault(const vq_spec *vq, const stored_expert *stored, const uint8_t *record,
                              bool checksum) {
    const stored_matrix *gate = &stored->matrices[EXPERT_GATE];
    const uint8_t *body = record + RECORD_HEADER_BYTES;
    size_t index_bytes = (size_t)(gate->scales.offset - gate->values.offset);
    if (checksum && body_checksum(stored, record) != load_u32(record + AT_CRC))
        return "its checksum (CRC-32) is wrong";
    if (vq->stages && vq->entries < 1 << vq->index_bits &&
        largest_byte(body, index_bytes) >= vq->entries)
        return "an index is outside its codebook";
    return NULL;
}

bool record_check(const bank_spec *spec, const stored_expert *stored, int layer, int expert,
                  const uint8_t *record, bool checksum, waste_error *error) {
    const char *fault = header_fault(spec, stored, layer, expert, record);
    if (!fault) fault = body_fault(&spec->vq, stored, record, checksum);
    return !fault || fail(error, WASTE_DAMAGED, "the record of layer %d, expert %d is damaged: %s",
                          layer, expert, fault);
}

static uint32_t codebook_checksum(const vq_spec *vq, const uint8_t *book) {
    return libdeflate_crc32(0, book + CODEBOOK_HEADER_BYTES,
                            (size_t)codebook_bytes(vq) - CODEBOOK_HEADER_BYTES);
}

void codebook_seal(const vq_spec *vq, int id, uint8_t *book) {
    memcpy(book, (char[CODEBOOK_HEADER_BYTES]){"WCBK"}, CODEBOOK_HEADER_BYTES);
    store_u16(book + BOOK_ID, (uint16_t)id);
    book[BOOK_FORMAT] = CODE_VQ;
    book[BOOK_DIMENSION] = (uint8_t)vq->dimension;
    store_u32(book + BOOK_ENTRIES, (uint32_t)vq->entries);
    store_u32(book + BOOK_CRC, codebook_checksum(vq, book));
}

static bool decode_codebook(const vq_spec *vq, const uint8_t *book, float *vectors) {
    uint32_t checksum = load_u32(book + BOOK_CRC);
    bool valid = memcmp(book, "WCBK", 4) == 0 && book[BOOK_DIMENSION] == vq->dimension &&
                 load_u32(book + BOOK_ENTRIES) == (uint32_t)vq->entries &&
                 (!checksum || checksum == codebook_checksum(vq, book));
    for (size_t i = 0; valid && i < (size_t)vq->entries * vq->dimension; i++) {
        vectors[i] = half_to_float(load_u16(book + CODEBOOK_HEADER_BYTES + 2 * i));
        valid = isfinite(vectors[i]);
    }
    return valid;
}

bool codebooks_read(const model_files *files, const bank_spec *spec, int base, expert_matrix which,
                    float *vectors, waste_error *error) {
    const vq_spec *vq = &spec->vq;
    int first = base + (int)which * vq->stages;
    int64_t each = codebook_bytes(vq);
    size_t bytes = (size_t)(each * vq->stages), floats = (size_t)vq->entries * vq->dimension;
    uint8_t *books = malloc(bytes);
    if (!books) return fail_memory(error);
    bool ok =
        files_read(files, (file_place){spec->codebook_file, first * each}, bytes, books, error);
    for (int stage = 0; ok && stage < vq->stages; stage++)
        ok =
            decode_codebook(vq, books + stage * each, vectors + stage * floats) ||
            fail(error, WASTE_DAMAGED, "%s: codebook %d is damaged, or does not match expert_quant",
                 files_path(files, spec->codebook_file), first + stage);
    free(books);
    return ok;
}
