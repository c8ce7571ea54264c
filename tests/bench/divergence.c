// Compares models with the first of them. Takes a file of int32 token ids, in passages of PASSAGE.
// For each path on standard input, prints its mean KL divergence from the first over every
// position, its perplexity, and how often it has the same likeliest token. The first runs as
// `exact`.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/network.h"
#include "os/thread.h"

enum { PASSAGE = 512, PAGES = PASSAGE / PAGE_POSITIONS };

static waste_error error = {.message = "out of memory"};
static const kernel_set *kernels;
static float *reference;  // [position][vocabulary] log-probabilities

static void require(bool ok) {
    if (!ok) fprintf(stderr, "%s\n", error.message), exit(1);
}

typedef struct {
    double divergence, surprise, agreements, count;
} tally;

static void add_position(tally *t, float *logits, float *wanted, int vocabulary, int32_t next) {
    float *scratch = reference - vocabulary, top = kernels->largest(logits, vocabulary);
    float shift = top + logf(kernels->exponentials(logits, vocabulary, top, 1, scratch));
    for (int i = 0; i < vocabulary; i++) logits[i] -= shift;
    const pick_rule greedy = {0};
    t->agreements += kernels->pick(&greedy, logits, 0, vocabulary).id ==
                     kernels->pick(&greedy, wanted, 0, vocabulary).id;
    kernels->exponentials(wanted, vocabulary, 0, 1, scratch);
    t->divergence +=
        kernels->dot(scratch, wanted, vocabulary) - kernels->dot(scratch, logits, vocabulary);
    t->surprise -= logits[next], t->count++;
}

static void run_passage(network *net, const blueprint *design, const int32_t *ids, float *logits) {
    state_shape shape = state_shape_of(design);
    float *state = calloc(PAGES * shape.page_floats + shape.fixed_floats, sizeof *state),
          *pages[PAGES];
    require(state);
    for (int i = 0; i < PAGES; i++) pages[i] = state + i * shape.page_floats;
    step_item item = {ids, .count = PASSAGE, .outputs = PASSAGE,
                      .fixed_out = state + PAGES * shape.page_floats, .pages = pages};
    const float *hidden;
    require(network_step(net, &item, 1, &hidden, &error) &&
            network_logits(net, hidden, PASSAGE, logits, &error));
    free(state);
}

static tally compare(network *net, const blueprint *design, const int32_t *ids, size_t count,
                     bool first) {
    size_t vocabulary = design->vocabulary;
    float *own = malloc(PASSAGE * vocabulary * sizeof *own);
    if (first && (reference = malloc((count + 1) * vocabulary * sizeof *reference)))
        reference += vocabulary;
    require(own && reference);
    tally t = {0};
    for (size_t start = 0; start + PASSAGE <= count; start += PASSAGE) {
        float *wanted = reference + start * vocabulary, *logits = first ? wanted : own;
        run_passage(net, design, ids + start, logits);
        for (size_t i = 0; i + 1 < PASSAGE; i++)
            add_position(&t, logits + i * vocabulary, wanted + i * vocabulary, (int)vocabulary,
                         ids[start + i + 1]);
    }
    free(own);
    return t;
}

static void measure(const char *path, pool *workers, const buffer *ids) {
    waste_manifest *manifest = waste_manifest_read(path, &error);
    blueprint *design = manifest ? blueprint_new(manifest, &error) : NULL;
    model_files *files = design ? files_open(manifest, false, &error) : NULL;
    network_settings settings = {kernels, 16 * GIB, PASSAGE, .exact = !reference};
    network *net = files ? network_open(design, files, workers, &settings, &error) : NULL;
    require(net);
    tally t =
        compare(net, design, (const int32_t *)ids->data, ids->size / sizeof(int32_t), !reference);
    printf("%g %g %g\n", t.divergence / t.count, exp(t.surprise / t.count), t.agreements / t.count);
    fflush(stdout);
    network_close(net);
    files_close(files);
    blueprint_free(design);
    waste_manifest_free(manifest);
}

int main(int count, char **arguments) {
    buffer ids = {0};
    require(count == 2 || fail(&error, WASTE_INVALID, "usage: divergence IDS < PATHS"));
    require(file_read_all(arguments[1], GIB, &ids, &error) && (kernels = kernels_choose(&error)));
    pool *workers = pool_new(MIN(cpu_count(), POOL_MAX_THREADS), NULL, &error);
    require(workers);
    for (char path[4096]; fgets(path, sizeof path, stdin);) {
        path[strcspn(path, "\n")] = '\0';
        measure(path, workers, &ids);
    }
    pool_free(workers);
    buffer_free(&ids);
    return 0;
}
