// A manifest edited at random is refused, or gives a blueprint that lies within its files.
#include "base/numbers.h"
#include "model/blueprint.h"
#include "os/file.h"
#include "scratch.h"
#include "store/manifest.h"

static waste_error error;

static void check_inside(const waste_manifest *m, file_place place, int64_t bytes) {
    CHECK((size_t)place.file < m->file_count && place.offset >= 0);
    CHECK(bytes > 0 && bytes <= m->files[place.file].bytes - place.offset);
}

static void check_matrices(const waste_manifest *m, const stored_matrix *stored, size_t count) {
    for (; count--; stored++) {
        if (!stored_exists(stored)) continue;
        check_inside(m, stored->values, layout_value_bytes(&stored->layout));
        if (stored->layout.scale_stride)
            check_inside(m, stored->scales, layout_scale_bytes(&stored->layout));
    }
}

static bool is_accepted(const waste_manifest *m) {
    blueprint *design = blueprint_new(m, &error);
    if (!design) {
        CHECK(error.status == WASTE_DAMAGED || error.status == WASTE_UNSUPPORTED);
        return false;
    }
    const stored_matrix ends[] = {design->embedding, design->head, design->final_norm};
    check_matrices(m, ends, COUNT_OF(ends));
    for (int i = 0; i < design->layer_count; i++) {
        const layer_blueprint *layer = &design->layers[i];
        check_matrices(m, layer->matrices, MATRIX_ROLES);
        check_matrices(m, layer->vectors, VECTOR_ROLES);
        for (int e = 0; layer->experts && e < design->routed.experts; e++)
            check_matrices(m, layer->experts[e].matrices, EXPERT_MATRICES);
    }
    blueprint_free(design);
    return true;
}

static int64_t other_than(int64_t value) {
    const int64_t edges[] = {0, -1, 1, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN, 1 << 26};
    const uint64_t near[] = {(uint64_t)value + 1, (uint64_t)value - 1, (uint64_t)value * 2};
    int64_t other = random_below(2) ? edges[random_below(COUNT_OF(edges))]
                                    : (int64_t)near[random_below(COUNT_OF(near))];
    return (int)other == (int)value ? value + 3 : other;
}

static void edit_config(waste_manifest *m) {
    json_t *config = json_loads(m->config, 0, NULL), *text = json_object_get(config, "text_config");
    json_t *part = text ? text : config;
    void *member = json_object_iter(part);
    for (int i = random_below((int)json_object_size(part)); i > 0; i--)
        member = json_object_iter_next(part, member);
    int64_t value = other_than(json_integer_value(json_object_iter_value(member)));
    json_object_iter_set_new(part, member, json_integer(value));
    free(m->config);
    m->config = json_finish(config, &error);
}

static void edit(waste_manifest *m) {
    waste_tensor *t = &m->tensors[random_below((int)m->tensor_count)];
    waste_bank *b = m->bank_count ? &m->banks[random_below((int)m->bank_count)] : NULL;
    int64_t *wide[] = {&t->offset, &t->scale_offset, &t->shape[random_below(t->rank)],
                       b ? &b->stride : &m->files[t->file].bytes};
    int *narrow[] = {&t->rank, &t->file, &t->group};
    int *banked[] = {b ? &b->layer : &t->rank, b ? &b->file : &t->file, b ? &b->experts : &t->rank,
                     b ? &b->codebook_base : &t->group};
    int64_t *number = wide[random_below(COUNT_OF(wide))];
    int *small = random_below(2) ? narrow[random_below(3)] : banked[random_below(4)];
    switch (random_below(4)) {
    case 0: *number = other_than(*number); break;
    case 1: *small = (int)other_than(*small); break;
    default: edit_config(m);
    }
}

static void test_edits(const char *name) {
    char *path = path_join(getenv("WASTE_TEST_MODELS"), name);
    waste_manifest *original = waste_manifest_read(path, &error);
    CHECK(original && is_accepted(original));
    int refused = 0;
    for (int i = 0; i < 200; i++) {
        waste_manifest *copy = manifest_copy(original, &error);
        CHECK(manifest_fingerprint(copy) == manifest_fingerprint(original));
        CHECK(manifest_memory(copy) == manifest_memory(original));
        edit(copy);
        CHECK(manifest_fingerprint(copy) != manifest_fingerprint(original));
        refused += !is_accepted(copy);
        waste_manifest_free(copy);
    }
    CHECK(refused > 50);
    waste_manifest_free(original);
    free(path);
}

static void test_usage_file(void) {
    // Layer and expert, then hits: one entry repeats, two are out of range, and the last is cut.
    const uint32_t words[][4] = {{0x47535557, 1},  {1 | 3 << 16, 5},  {1 | 0 << 16, 9},
                                 {1 | 3 << 16, 7}, {1 | 4 << 16, 99}, {2 | 0 << 16, 99},
                                 {1 | 2 << 16, 7}, {1 | 1 << 16, 99}};
    waste_bank bank = {.layer = 1, .experts = 4};
    waste_manifest manifest = {.path = scratch_folder, .banks = &bank, .bank_count = 1};
    size_t count;
    scratch_write("usage.waste", words, sizeof words - 1);
    waste_hot_expert *hot = manifest_usage(&manifest, &count);
    const waste_hot_expert expected[] = {{1, 0, 9}, {1, 2, 7}, {1, 3, 7}};
    CHECK(count == COUNT_OF(expected) && memcmp(hot, expected, sizeof expected) == 0);
    free(hot);
    scratch_write("usage.waste", words + 1, sizeof words / 2);
    CHECK(!manifest_usage(&manifest, &count) && count == 0);
}

int main(void) {
    const char *names[] = {"k3",          "k3.waste",    "kimi-linear-q3g-vq4p.waste",
                           "llama-3-f16", "qwen3.5-moe", "deepseek-v3-fp8",
                           "gpt-oss",     "granite-moe", "olmoe"};
    CHECK(getenv("WASTE_TEST_MODELS"));
    for (size_t i = 0; i < COUNT_OF(names); i++) test_edits(names[i]);
    test_usage_file();
    return 0;
}
