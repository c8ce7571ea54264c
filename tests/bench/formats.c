// How fast one core multiplies by experts of each format that are in memory but not in cache:
// billions of multiply-adds for each second of its CPU time, at best, in every kernel set.
#include <stdio.h>
#include <time.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "kernels/kernels.h"
#include "os/memory.h"

enum { ROWS = 1024, COLUMNS = 2304, MOST_TOKENS = 16, MEMORY = 256 * MIB, ROUNDS = 6 };

static uint8_t *memory;
static size_t cursor;

static double rate(const kernel_set *k, matrix m, int tokens) {
    static quantized_group groups[COLUMNS / TILE_COLUMNS * MOST_TOKENS];
    static float x[COLUMNS], out[MOST_TOKENS][ROWS];
    static uint8_t scales[2 * ROWS];
    for (int c = 0; c < COLUMNS; c++) x[c] = (float)(c % 7 - 3);
    for (int r = 0; r < ROWS; r++) store_half(scales + 2 * r, 0.02f);
    for (int t = 0; t < tokens; t++) k->quantize(x, COLUMNS, TILE_COLUMNS, groups + t, tokens);
    operand input = {.groups = groups, .group_stride = tokens, .count = tokens};
    size_t bytes = layout_value_bytes(&m.layout);
    double best = 0;
    for (int round = 0; round < ROUNDS; round++) {
        int done = 0;
        clock_t started = clock();
        for (; clock() - started < CLOCKS_PER_SEC / 400; done++, cursor += bytes) {
            if (cursor + bytes > MEMORY) cursor = 0;
            m.values = memory + cursor, m.scales = scales;
            k->multiply(&m, &input, out[0], ROWS);
        }
        double seconds = (double)(clock() - started) / CLOCKS_PER_SEC;
        best = MAX(best, 1e-9 * done * tokens * ROWS * COLUMNS / seconds);
    }
    return best;
}

static void print_row(const char *name, matrix m) {
    printf("| %s |", name);
    for (int set = 0; kernels_available(set); set++)
        printf(" %.0f / %.0f |", rate(kernels_available(set), m, 1),
               rate(kernels_available(set), m, MOST_TOKENS));
    printf("\n");
}

static void print_vq_row(const char *name, vq_spec spec) {
    codebooks *books = codebooks_place(memory_map(codebooks_bytes(&spec)), &spec);
    for (int i = 0; i < spec.stages * spec.entries * spec.dimension; i++)
        books->vectors[i] = (float)(i % 101 - 50);
    codebooks_round(books);
    print_row(name, (matrix){layout_of_vq(&spec, ROWS, COLUMNS), .books = books});
}

int main(void) {
    if (!(memory = memory_map(MEMORY))) return 1;
    for (size_t i = 0; i < MEMORY / 8; i++) ((uint64_t *)memory)[i] = hash_word(0, i);
    printf("| 1 / %d tokens |", MOST_TOKENS);
    for (int set = 0; kernels_available(set); set++) printf(" %s |", kernels_available(set)->name);
    printf("\n");
    print_row("TCQ4", (matrix){.layout = layout_of_trellis(4, ROWS, COLUMNS)});
    print_row("TCQ3", (matrix){.layout = layout_of_trellis(3, ROWS, COLUMNS)});
    print_vq_row("VQ3R", (vq_spec){3, 8, 256, 8});
    print_vq_row("VQ4P", (vq_spec){4, 8, 64, 6});
    print_row("TCQ2", (matrix){.layout = layout_of_trellis(2, ROWS, COLUMNS)});
    print_vq_row("VQ2R", (vq_spec){2, 8, 256, 8});
    return 0;
}
