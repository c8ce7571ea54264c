// Every kernel, written once over the primitives of the set that includes this.
#pragma once

#include "kernels/shared/attention.h"
#include "kernels/shared/coarsen.h"
#include "kernels/shared/delta.h"
#include "kernels/shared/encode.h"
#include "kernels/shared/multiply.h"
#include "kernels/shared/pick.h"

#define SHARED_KERNELS                                                                             \
    .quantize = quantize, .multiply = multiply, .multiply_transposed = multiply_transposed,        \
    .pack = pack, .coarsen = coarsen, .delta_rule = delta_rule, .convolve = convolve,              \
    .decay = decay, .attend = attend, .dot = dot, .largest = largest, .scale = scale,              \
    .add_scaled = add_scaled, .turn_pairs = turn_pairs, .sigmoid_gate = sigmoid_gate,              \
    .activate = activate, .gelu = gelu, .exponentials = exponentials, .pick = pick,                \
    .quantize_rotated = quantize_rotated,                                                          \
    .encoders = {read_block, encode_groups, encode_trellis, nearest_centres}
