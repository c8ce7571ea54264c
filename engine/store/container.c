// A container's manifest.json, as docs/formats.md describes it. What a manifest in tables
// could also get wrong is checked later, by tensors.c and bank.c.
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "store/bank.h"
#include "store/scan.h"

enum { MAX_EXTENT = 1 << 26, MAX_RANK = 4 };

static const char *const format_names[] = {[0] = "F32", [2] = "Q8G", [3] = "Q4G", [7] = "Q3G"};

// Later writers kept the version number while adding tokenizers that these keys describe.
static void refuse_later_tokenizers(const fields *f) {
    if (field(f, "tokenizer_pattern")) field_refuse(f, "tokenizer_pattern");
    if (!field_flag(f, "tokenizer_han_split", true)) field_refuse(f, "tokenizer_han_split");
    if (field_int(f, "tokenizer_digit_run", 3, 0, INT32_MAX) != 3)
        field_refuse(f, "tokenizer_digit_run");
}

// A container moves `text_config` to the top and the rest to `_outer`. This undoes that.
static json_t *published_config(json_t *config) {
    json_t *outer = json_object_get(config, "_outer");
    if (!json_is_object(outer)) return json_incref(config);
    json_incref(outer);
    json_object_del(config, "_outer");
    if (json_object_set(outer, "text_config", config) == 0) return outer;
    json_decref(outer);
    return NULL;
}

static bool read_config(scan *s, const fields *top) {
    fields config = field_object(top, "config");
    if (!config.object) fields_fail(top, WASTE_DAMAGED, "config is missing");
    refuse_later_tokenizers(top);
    refuse_later_tokenizers(&config);
    if (!fields_ok(top)) return false;
    s->manifest->config = json_finish(published_config(field(top, "config")), s->error);
    return s->manifest->config;
}

static bool read_storage(scan *s, const fields *top, bank_spec *spec) {
    *spec = bank_spec_read(top, s->manifest);
    const char *prefix = field_text(top, "tensor_prefix", "");
    if (!fields_ok(top)) return false;
    s->manifest->storage = json_finish(json_pack("{ss ss so}", "kind", "container", "tensor_prefix",
                                                 prefix, "expert_quant", bank_spec_json(spec)),
                                       s->error);
    return s->manifest->storage;
}

static bool read_tensor(scan *s, const json_t *object, int trunk) {
    fields entry = {object, "trunk entry", s->error};
    entry.name = field_text(&entry, "name", NULL);
    waste_tensor tensor = {.file = trunk};
    int code = field_int(&entry, "fmt", 0, 0, 255);
    if (code < (int)COUNT_OF(format_names) && format_names[code])
        strncat(tensor.format, format_names[code], sizeof tensor.format - 1);
    else
        field_refuse(&entry, "fmt");
    scan_shape(&entry, &tensor);
    bool valid = tensor.rank >= 1 && tensor.rank <= MAX_RANK;
    for (int i = 0; i < tensor.rank; i++)
        valid = valid && tensor.shape[i] >= 1 && tensor.shape[i] <= MAX_EXTENT;
    if (!valid)
        fields_fail(&entry, WASTE_DAMAGED, "shape must have 1 to %d dimensions, each from 1 to %d",
                    MAX_RANK, MAX_EXTENT);
    tensor.offset = field_int64(&entry, "off", REQUIRED, 0, INT64_MAX);
    tensor.checksum = field_int64(&entry, "crc32", -1, -1, UINT32_MAX);
    if (code != 0) {
        tensor.group = field_int(&entry, "group", 128, 1, MAX_EXTENT);
        tensor.scale_offset = field_int64(&entry, "scale_off", REQUIRED, 0, INT64_MAX);
    }
    return fields_ok(&entry) ? scan_add_tensor(s, entry.name, tensor)
                             : fail_within(s->error, "manifest.json");
}

static bool read_trunk(scan *s, const fields *top) {
    const json_t *entries = field_array(top, "trunk");
    if (!entries) fields_fail(top, WASTE_DAMAGED, "trunk is missing");
    int trunk = scan_add_file(s, "trunk.bin");
    for (size_t i = 0; trunk >= 0 && i < json_array_size(entries); i++)
        if (!read_tensor(s, json_array_get(entries, i), trunk)) return false;
    return trunk >= 0;
}

static bool read_bank(scan *s, const char *layer, const json_t *object) {
    const fields entry = {object, "manifest.json: layers", s->error};
    size_t digits = strspn(layer, "0123456789");
    if (digits < 1 || digits > 4 || layer[digits])
        fields_fail(&entry, WASTE_DAMAGED, "'%s' is not a layer number", layer);
    waste_bank bank = {.layer = (int)strtol(layer, NULL, 10)};
    bank.experts = field_int(&entry, "experts", REQUIRED, 1, UINT16_MAX + 1);
    bank.codebook_base = field_int(&entry, "codebook_base", REQUIRED, 0, UINT16_MAX);
    int64_t bytes = field_int64(&entry, "bytes", REQUIRED, 1, INT64_MAX);
    if (bytes % bank.experts)
        fields_fail(&entry, WASTE_DAMAGED, "the bytes of layer %s do not divide among its experts",
                    layer);
    bank.stride = bytes / bank.experts;
    bank.file = scan_add_file(s, field_text(&entry, "file", NULL));
    return bank.file >= 0 && scan_add_bank(s, bank);
}

static bool read_banks(scan *s, const fields *top) {
    if (!field_object(top, "layers").object) return fields_ok(top);
    json_t *layers = field(top, "layers"), *entry;
    const char *layer;
    json_object_foreach(layers, layer, entry) {
        if (!read_bank(s, layer, entry)) return false;
    }
    return true;
}

// Reading every codebook finds the holes of an unfinished download before a query does.
static bool check_codebooks(scan *s, const vq_spec *vq) {
    const waste_manifest *manifest = s->manifest;
    waste_error *error = s->error;
    if (!manifest->bank_count || !vq->stages) return true;
    const bank_spec spec = {.vq = *vq, .codebook_file = scan_add_file(s, CODEBOOK_FILE)};
    if (spec.codebook_file < 0) return false;
    float *vectors = malloc(sizeof(float) * vq->stages * vq->entries * vq->dimension);
    if (!vectors) return fail_memory(error);
    model_files *files = files_open(manifest, false, error);
    bool ok = files;
    for (size_t i = 0; ok && i < manifest->bank_count; i++)
        for (expert_matrix which = 0; ok && which < EXPERT_MATRICES; which++)
            ok = codebooks_read(files, &spec, manifest->banks[i].codebook_base, which, vectors,
                                error);
    files_close(files);
    free(vectors);
    return ok;
}

bool scan_container(scan *s) {
    json_t *object = scan_json(s, "manifest.json");
    const fields top = {object, "manifest.json", s->error};
    int version = field_int(&top, "format_version", REQUIRED, 0, INT32_MAX);
    if (version != COMMON_FORMAT_VERSION && version != OWN_FORMAT_VERSION)
        field_refuse(&top, "format_version");
    bank_spec spec;
    bool ok = fields_ok(&top) && read_config(s, &top) && read_storage(s, &top, &spec) &&
              read_trunk(s, &top) && read_banks(s, &top);
    json_decref(object);
    return ok && check_codebooks(s, &spec.vq);
}
