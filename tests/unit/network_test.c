// The forward pass: a ragged batch against each sequence alone, and K3 against Moonshot's code.
#include <math.h>
#include <string.h>

#include "base/numbers.h"
#include "check.h"
#include "model/network.h"
#include "store/manifest.h"
#include "store/tensors.h"

enum {
    SEQUENCES = 5,
    LENGTH = 150,
    PAGES = DIVIDE_UP(LENGTH, PAGE_POSITIONS),
    MAX_WIDTH = 512,
    MAX_IDS = 1024
};

static waste_error error;

typedef struct {
    waste_manifest *manifest;
    blueprint *design;
    model_files *files;
    pool *workers;
    network *net;
    state_shape shape;
} model;

typedef struct {
    int32_t ids[LENGTH];
    float *fixed[2], *pages[PAGES];  // each step goes from one fixed state to the other
    int position;
    float hidden[LENGTH][MAX_WIDTH];
} sequence;

static model open_model(const char *path, int threads, network_settings settings) {
    model m;
    settings.kernels = kernels_choose(&error), settings.step_tokens = SEQUENCES * LENGTH;
    CHECK((m.manifest = waste_manifest_read(path, &error)) &&
          (m.design = blueprint_new(m.manifest, &error)));
    CHECK((m.files = files_open(m.manifest, true, &error)) &&
          (m.workers = pool_new(threads, NULL, &error)));
    CHECK((m.net = network_open(m.design, m.files, m.workers, &settings, &error)));
    CHECK(m.design->width <= MAX_WIDTH && m.design->vocabulary <= MAX_IDS);
    m.shape = state_shape_of(m.design);
    return m;
}

static void close_model(model *m) {
    network_close(m->net);
    pool_free(m->workers);
    files_close(m->files);
    blueprint_free(m->design);
    waste_manifest_free(m->manifest);
}

// Filled with NaN, since the pass must not read what it has not written.
static float *poisoned(size_t floats) {
    return memset(malloc(floats * sizeof(float) + 1), 0xFF, floats * sizeof(float));
}

static void start(const model *m, sequence *s) {
    s->position = 0;
    for (int i = 0; i < 2; i++) s->fixed[i] = poisoned(m->shape.fixed_floats);
    for (int i = 0; i < PAGES; i++) s->pages[i] = poisoned(m->shape.page_floats);
}

static void finish(sequence *s) {
    for (int i = 0; i < 2; i++) free(s->fixed[i]);
    for (int i = 0; i < PAGES; i++) free(s->pages[i]);
}

static step_item advance(sequence *s, int count, int outputs) {
    float *before = s->fixed[0];
    if (random_below(2)) s->fixed[0] = s->fixed[1], s->fixed[1] = before;
    step_item item = {s->ids + s->position,        NULL,        s->position, count, outputs,
                      s->position ? before : NULL, s->fixed[0], s->pages};
    s->position += count;
    return item;
}

static void run_alone(model *m, sequence *s, int length) {
    const float *hidden;
    start(m, s);
    step_item item = advance(s, length, length);
    CHECK(network_step(m->net, &item, 1, &hidden, &error));
    for (int t = 0; t < length; t++)
        memcpy(s->hidden[t], hidden + t * m->design->width, m->design->width * sizeof *hidden);
    finish(s);
}

// All three ways through the head agree.
static void check_head(model *m, const float *hidden) {
    float logits[MAX_IDS], some[2];
    int32_t picked, ids[2] = {random_below(m->design->vocabulary), m->design->vocabulary - 1};
    CHECK(network_logits(m->net, hidden, 1, logits, &error));
    CHECK(network_logits_of(m->net, hidden, ids, 2, some, &error));
    CHECK(some[0] == logits[ids[0]] && some[1] == logits[ids[1]]);
    uint64_t allowed[MAX_IDS / 64];
    for (size_t i = 0; i < COUNT_OF(allowed); i++) allowed[i] = random_below(2) * random_word();
    for (int i = 0; i < 48; i++) {  // enough for the screen to take part
        pick_rule rule = {0.5f * (float)(i % 3), random_word(), i % 2 ? NULL : allowed};
        CHECK(network_pick(m->net, hidden, &rule, 1, &picked, &error));
        CHECK(picked == kernels_choose(&error)->pick(&rule, logits, 0, m->design->vocabulary).id);
    }
}

static bool run_ragged_step(model *m, sequence *all) {
    step_item items[SEQUENCES];
    const sequence *owners[SEQUENCES];
    int count = 0, width = m->design->width;
    for (sequence *s = all; s < all + SEQUENCES; s++) {
        int tokens = random_below(3) ? 1 : 1 + random_below(80);
        tokens = MIN(tokens, LENGTH - s->position);
        if (tokens)
            owners[count] = s, items[count++] = advance(s, tokens, random_below(tokens + 1));
    }
    if (!count) return false;
    const float *hidden;
    network_limit_cache(m->net, random_below(2) * random_below(MIB));
    CHECK(network_step(m->net, items, count, &hidden, &error));
    for (int i = 0; i < count; i++)
        for (int t = items[i].count - items[i].outputs; t < items[i].count; t++, hidden += width) {
            if (t % 32 == 0) check_head(m, hidden);
            CHECK(memcmp(hidden, owners[i]->hidden[items[i].position + t],
                         width * sizeof *hidden) == 0);
        }
    return true;
}

static void check_batches(const char *name, bool exact) {
    static sequence all[SEQUENCES];
    char *path = path_join(getenv("WASTE_TEST_MODELS"), name);
    model m = open_model(path, 1, (network_settings){.exact = exact, .trunk_limit = GIB});
    network_limit_cache(m.net, GIB);
    for (sequence *s = all; s < all + SEQUENCES; s++) {
        for (int t = 0; t < LENGTH; t++) s->ids[t] = random_below(m.design->vocabulary);
        run_alone(&m, s, LENGTH);
    }
    int64_t trunk = network_needs_of(m.design).trunk;
    close_model(&m);
    m = open_model(
        path, 3,
        (network_settings){.exact = exact,
                           .lookahead = true,
                           .verify = true,
                           .trunk_limit = random_below(2) ? trunk : random_below((int)trunk)});
    for (int i = 0; i < SEQUENCES; i++) start(&m, &all[i]);
    while (run_ragged_step(&m, all)) continue;
    for (int i = 0; i < SEQUENCES; i++) finish(&all[i]);
    close_model(&m);
    free(path);
}

// What Moonshot's code computes for the tiny K3 in ../shared.
enum { K3_TOKENS = 40, K3_LAYERS = 8, K3_WIDTH = 128, K3_CHOSEN = 4 };
static struct {
    int32_t experts[K3_LAYERS - 1][K3_TOKENS][K3_CHOSEN];
    float hidden[K3_LAYERS][K3_WIDTH], final[K3_WIDTH];
    double worst;
    int checks;
} k3;

static void check_close(const float *actual, const float *expected) {
    double wrong = 0, size = 0;
    for (int i = 0; i < K3_WIDTH; i++) {
        CHECK(fabsf(actual[i] - expected[i]) <= 1e-4f);
        wrong += pow(actual[i] - expected[i], 2), size += pow(expected[i], 2);
    }
    k3.worst = fmax(k3.worst, sqrt(wrong / size));
    k3.checks++;
}

static void check_choice(int layer, int token, const int *experts) {
    for (int rank = 0; rank < K3_CHOSEN; rank++) {
        int place = 0;
        for (int other = 0; other < K3_CHOSEN; other++) place += experts[other] < experts[rank];
        CHECK(k3.experts[layer - 1][token][place] == experts[rank]);
    }
    k3.checks++;
}

static void check_sum(int layer, int token, const float *residual) {
    if (token == K3_TOKENS - 1) check_close(residual, k3.hidden[layer]);
}

static void read_expected(const buffer *file, const char *name, void *values, size_t bytes) {
    uint64_t header_bytes;
    memcpy(&header_bytes, file->data, sizeof header_bytes);
    json_t *header = json_loadb(file->data + 8, header_bytes, 0, NULL);
    json_int_t first, end;
    CHECK(json_unpack(header, "{s{s[II]}}", name, "data_offsets", &first, &end) == 0 &&
          (size_t)(end - first) == bytes);
    memcpy(values, file->data + 8 + header_bytes + first, bytes);
    json_decref(header);
}

static void check_k3(void) {
    static sequence s;
    buffer file = {0};
    if (!file_read_all("../shared/data/k3-tiny/expected.safetensors", MIB, &file, &error)) {
        puts("skipped: Moonshot's K3 outputs, which are in ../shared");
        return;
    }
    read_expected(&file, "text.ids", s.ids, K3_TOKENS * sizeof *s.ids);
    read_expected(&file, "text.experts", k3.experts, sizeof k3.experts);
    read_expected(&file, "text.hidden", k3.hidden, sizeof k3.hidden);
    read_expected(&file, "text.final", k3.final, sizeof k3.final);
    buffer_free(&file);
    network_observer observer = {check_choice, check_sum};
    model m = open_model("../shared/data/k3-tiny", 2,
                         (network_settings){.exact = true, .observer = &observer});
    run_alone(&m, &s, K3_TOKENS);
    check_close(s.hidden[K3_TOKENS - 1], k3.final);
    CHECK(k3.checks == (K3_LAYERS - 1) * K3_TOKENS + K3_LAYERS + 1);
    printf("K3 hidden states: relative L2 error at most %.2g\n", k3.worst);
    close_model(&m);
}

int main(void) {
    static const char *const names[] = {
        "kimi-linear.waste", "kimi-linear", "k3",          "k3.waste",
        "deepseek-v3-fp8",   "llama",       "qwen2",       "qwen3-moe",
        "qwen3.5-moe",       "gpt-oss",     "granite-moe", "olmoe"};
    CHECK(getenv("WASTE_TEST_MODELS"));
    for (size_t i = 0; i < COUNT_OF(names); i++) check_batches(names[i], false);
    check_batches("k3", true);
    check_k3();
    return 0;
}
