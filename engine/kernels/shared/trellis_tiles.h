// Decodes a trellis-coded tile's levels, 32 weights of a row at a time. See kernels/trellis.h.
#pragma once

#include "kernels/shared/words.h"
#include "kernels/trellis.h"

KERNEL_INLINE vword select_bits(vword mask, vword yes, vword no) {
    return no ^ ((yes ^ no) & mask);
}

// 0xFF in each byte that has this bit.
KERNEL_INLINE vword bytes_with_bit(vword bytes, int bit) {
    return (vword)(((vbyte)bytes & (uint8_t)(1 << bit)) != 0);
}

// The stored lines need not be aligned.
KERNEL_INLINE vword plane_word(const uint8_t *rows, int plane, int word) {
    return load_words(rows + (plane * TRELLIS_WORDS + word) * (ptrdiff_t)sizeof(line));
}

// path[3 + word] is a word of the path, and the three before it are its steps' predecessors.
KERNEL_INLINE void load_path(const uint8_t *rows, int bits, bool starts_row,
                             vword path[3 + TRELLIS_WORDS]) {
    UNROLL
    for (int word = 0; word < TRELLIS_WORDS; word++) path[3 + word] = plane_word(rows, 0, word);
    UNROLL
    for (int word = 1; word < TRELLIS_WORDS; word++) {
        path[word - 1] = path[3 + word] << 1;
        if (!starts_row) path[word - 1] |= plane_word(rows, -bits, word) >> 31;
    }
}

// Gives eight lines' worth of levels. `tables` are the first 16 levels and the rest, biased.
KERNEL_INLINE void trellis_levels(const uint8_t *rows, int bits, int word, const vword *path,
                                  const vword tables[2], vword levels[8]) {
    const vword even = splat_word(0x55555555), pairs = splat_word(0x33333333);
    vword low = path[word + 1], high = path[word + 3] ^ path[word + 2] ^ path[word];
    UNROLL
    for (int i = 0; i < 4; i++) {
        // Two-bit fields, for the even steps or for the odd ones, and then every other field.
        vword subsets =
            i % 2 ? select_bits(even, low >> 1, high) : select_bits(even, low, high << 1);
        vword rest =
            bits == 2 ? plane_word(rows, 1, word) >> i % 2 : plane_word(rows, 1 + i % 2, word);
        vword nibbles =
            i / 2 ? select_bits(pairs, subsets >> 2, rest) : select_bits(pairs, subsets, rest << 2);
        UNROLL
        for (int half = 0; half < 2; half++) {
            vword indices = nibbles >> 4 * half & 0x0F0F0F0Fu;
            vword level = shuffle_bytes(tables[0], indices);
            if (bits == 4)
                level = select_bits(bytes_with_bit(plane_word(rows, 3, word), 4 * half + i),
                                    shuffle_bytes(tables[1], indices), level);
            levels[2 * i + half] = level;
        }
    }
}

KERNEL_INLINE void trellis_tables(int bits, vword tables[2]) {
    const uint8_t *levels = (const uint8_t *)TRELLIS_CODES[bits].levels;
    tables[0] = biased(repeat_bytes(levels)), tables[1] = biased(repeat_bytes(levels + 16));
}

KERNEL_INLINE void trellis_lines(const uint8_t *block, int column, int bits, line *lines) {
    enum { TILES_AHEAD = 2 };
    const size_t tile_bytes = bits * TRELLIS_WORDS * sizeof(line);
    vword tables[2], path[3 + TRELLIS_WORDS], levels[8];
    trellis_tables(bits, tables);
    for (int r = 0; r < TILE_ROWS; r += LANES) {
        const uint8_t *tile = block + column / TILE_COLUMNS * tile_bytes, *rows = tile + 4 * r;
        load_path(rows, bits, column == 0, path);
        UNROLL
        for (int word = 0; word < TRELLIS_WORDS; word++) {
            const uint8_t *ahead = tile + TILES_AHEAD * tile_bytes + r * (tile_bytes / TILE_ROWS);
            UNROLL
            for (int i = 0; i < TRELLIS_MOST_BITS * LANES * 4; i += 64)
                if (i < bits * LANES * 4) __builtin_prefetch(ahead + word * bits * LANES * 4 + i);
            trellis_levels(rows, bits, word, path, tables, levels);
            UNROLL
            for (int i = 0; i < 8; i++) store_words(lines[8 * word + i].words + r, levels[i]);
        }
    }
}

// The levels of the tile at `column`, as an integer tile's lines.
static void decode_trellis(const matrix *block, int column, line *lines) {
    switch (block->layout.trellis_bits) {
    case 2: trellis_lines(block->values, column, 2, lines); break;
    case 3: trellis_lines(block->values, column, 3, lines); break;
    default: trellis_lines(block->values, column, 4, lines);
    }
}
