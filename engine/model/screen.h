// A 4-bit copy of an 8-bit head, which rules out most tokens for half the memory traffic.
//
// A weight is 16·coarse + loss, so by Cauchy–Schwarz over each group g of columns
//
//     logit ≤ 16·⟨coarse, x⟩ + Σ ‖loss in g‖·‖x in g‖
//
// Only blocks of rows whose bound could win are scored exactly, and the winner stays the same.
#pragma once

#include "model/linear.h"

typedef struct {
    uint8_t *memory;  // NULL until it is first worth making
    matrix coarse, losses;
    float *bounds;  // by block: the best score that the last call left possible
    int rest;       // picks to sit out, after one that it did not speed up
} screen;

// 0 for a head that cannot be screened.
int64_t screen_bytes(const matrix_layout *head);
// Whether to screen the next pick. Makes the copy on the first yes.
bool screen_is_worthwhile(screen *sc, workspace *ws, const matrix *head);
void screen_free(screen *sc);

// Fills `bounds` for one quantized token.
void screen_bound(screen *sc, workspace *ws, const operand *x, const pick_rule *rule);
// Tells it what share of the blocks had to be scored after all.
void screen_judge(screen *sc, double share);

// Whether a rule allows any of these ids. `first` is a multiple of 64.
bool rule_allows_any(const pick_rule *rule, int first, int count);
