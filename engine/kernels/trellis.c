#include "kernels/trellis.h"

#include <string.h>

#include "base/numbers.h"

// One row's words in a block: tile after tile, plane after plane.
typedef struct {
    const uint8_t *first_word;
    int bits;
} coded_row;

static int bit_of(const coded_row *row, int tile, int plane, int word, int bit) {
    int64_t place = ((int64_t)tile * row->bits + plane) * TRELLIS_WORDS + word;
    return row->first_word[place * 4 * TILE_ROWS + bit / 8] >> bit % 8 & 1;
}

// The path is zeros before a row starts.
static int path_at(const coded_row *row, int step) {
    if (step < 0) return 0;
    return bit_of(row, step / TILE_COLUMNS, 0, step % TRELLIS_WORDS,
                  step % TILE_COLUMNS / TRELLIS_WORDS);
}

static int level_at(const coded_row *row, int tile, int step) {
    int word = step % TRELLIS_WORDS, bit = step / TRELLIS_WORDS, window = 0, rest;
    for (int back = 0; back < 4; back++)
        window |= path_at(row, tile * TILE_COLUMNS + step - back) << back;
    if (row->bits == 2)
        rest = bit_of(row, tile, 1, word, bit);
    else
        rest = bit_of(row, tile, 1 + bit % 2, word, bit & ~1) +
               2 * bit_of(row, tile, 1 + bit % 2, word, bit | 1);
    if (row->bits == 4) rest += 4 * bit_of(row, tile, 3, word, bit);
    return TRELLIS_CODES[row->bits].levels[TRELLIS_SUBSETS * rest + trellis_subset(window)];
}

static void read_tile(const coded_row *row, int tile, float scale, float weights[TILE_COLUMNS]) {
    int sums[TILE_COLUMNS];
    for (int step = 0; step < TILE_COLUMNS; step++)
        sums[trellis_column(step)] = level_at(row, tile, step);
    for (int apart = 1; apart < TILE_COLUMNS; apart *= 2)
        for (int c = 0; c < TILE_COLUMNS; c++) {
            if (c & apart) continue;
            int low = sums[c], high = sums[c + apart];
            sums[c] = low + high, sums[c + apart] = low - high;
        }
    for (int c = 0; c < TILE_COLUMNS; c++)
        weights[c] = (float)sums[c] * (trellis_negates(c) ? -scale : scale);
}

void trellis_read_row(const matrix *m, int row, float scale, int first, int count, float *weights) {
    int in_block = row % TILE_ROWS;
    coded_row coded = {m->values + (row - in_block) * m->layout.stride + 4 * in_block,
                       m->layout.trellis_bits};
    for (int column = first, end = first + count; column < end;) {
        float tile[TILE_COLUMNS];
        int skipped = column % TILE_COLUMNS, taken = MIN(TILE_COLUMNS - skipped, end - column);
        read_tile(&coded, column / TILE_COLUMNS, scale * TRELLIS_UNIT, tile);
        memcpy(weights + (column - first), tile + skipped, taken * sizeof *tile);
        column += taken;
    }
}
