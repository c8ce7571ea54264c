// Finds a layer's routed experts, however they are stored.
#include <stdio.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "model/families/family.h"
#include "store/bank.h"

// Gate, up and down, under "experts.<n>.".
static const char *const single_names[][EXPERT_MATRICES] = {
    {"gate_proj.weight", "up_proj.weight", "down_proj.weight"},
    {"w1.weight", "w3.weight", "w2.weight"},
};

// [experts][gate and up rows][width], and [experts][width][inner width].
typedef struct {
    const char *gate_up, *down;
} stacked_names;

static const stacked_names stacks[] = {
    {"experts.gate_up_proj", "experts.down_proj"},
    {"input_linear.weight", "output_linear.weight"},
};

void read_routed(sketch *d, router_kind router, bool renormalize, const char *inner_width_key) {
    routed_spec *routed = &d->design->routed;
    routed->experts = field_int(&d->config, EXPERT_COUNT_KEYS, REQUIRED, 1, MAX_EXPERTS);
    routed->chosen = field_int(&d->config, "num_experts_per_tok|num_experts_per_token", REQUIRED, 1,
                               MIN(routed->experts, MAX_CHOSEN_EXPERTS));
    routed->router = router;
    routed->renormalize = renormalize;
    routed->width = d->design->width;
    routed->inner_width = read_width(d, inner_width_key);
}

static void bind_bank(sketch *d) {
    const routed_spec *routed = &d->design->routed;
    const waste_bank *bank = NULL;
    for (size_t i = 0; i < d->manifest->bank_count; i++)
        if (d->manifest->banks[i].layer == d->index) bank = &d->manifest->banks[i];
    d->banks_used++;
    if (!bank)
        error_set(d->config.error, WASTE_DAMAGED, "the manifest has no bank for layer %d",
                  d->index);
    else if (bank->experts != routed->experts)
        error_set(d->config.error, WASTE_DAMAGED,
                  "the bank of layer %d has %d experts, but the config calls for %d", d->index,
                  bank->experts, routed->experts);
    else
        bank_experts(d->manifest, bank, &routed->banks, routed->width, routed->inner_width,
                     d->layer->experts, d->config.error);
}

static void bind_singles(sketch *d, const char *scope) {
    const int outer = d->design->routed.width, inner = d->design->routed.inner_width;
    const char *const *names = single_names[0];
    for (int e = 0; e < d->design->routed.experts && fields_ok(&d->config); e++) {
        char expert[NAME_SIZE];
        snprintf(expert, sizeof expert, "%sexperts.%d.", scope, e);
        for (size_t i = 0; e == 0 && i < COUNT_OF(single_names); i++)
            if (layer_has(d, expert, single_names[i][EXPERT_GATE])) names = single_names[i];
        stored_matrix *m = d->layer->experts[e].matrices;
        m[EXPERT_GATE] = layer_matrix(d, expert, names[EXPERT_GATE], inner, outer);
        m[EXPERT_UP] = layer_matrix(d, expert, names[EXPERT_UP], inner, outer);
        m[EXPERT_DOWN] = layer_matrix(d, expert, names[EXPERT_DOWN], outer, inner);
    }
}

static stored_matrix alternate_rows(sketch *d, const stored_matrix *whole, int first, int count) {
    stored_matrix part = split_rows(d, whole, first, count);
    part.layout.stride *= 2;
    part.layout.scale_stride *= 2;
    return part;
}

static void bind_stack(sketch *d, const char *scope, const stacked_names *names) {
    const int outer = d->design->routed.width, inner = d->design->routed.inner_width;
    const int64_t count = d->design->routed.experts;
    stored_matrix gate_up = layer_matrix(d, scope, names->gate_up, count * 2 * inner, outer);
    stored_matrix down = layer_matrix(d, scope, names->down, count * outer, inner);
    for (int e = 0; e < count && fields_ok(&d->config); e++) {
        stored_matrix *m = d->layer->experts[e].matrices;
        int first = e * 2 * inner;
        m[EXPERT_GATE] = d->gate_up_alternate ? alternate_rows(d, &gate_up, first, inner)
                                              : split_rows(d, &gate_up, first, inner);
        m[EXPERT_UP] = d->gate_up_alternate ? alternate_rows(d, &gate_up, first + 1, inner)
                                            : split_rows(d, &gate_up, first + inner, inner);
        m[EXPERT_DOWN] = split_rows(d, &down, e * outer, outer);
    }
}

static const stacked_names *find_stack(const sketch *d, const char *scope) {
    for (size_t i = 0; i < COUNT_OF(stacks); i++)
        if (layer_has(d, scope, stacks[i].gate_up)) return &stacks[i];
    return NULL;
}

// The cache has one size of slot. Shapes are equal already, so only the encodings can differ.
static void check_uniform(sketch *d) {
    if (!d->first_expert) d->first_expert = d->layer->experts;
    for (int e = 0; e < d->design->routed.experts; e++) {
        const stored_expert *expert = &d->layer->experts[e];
        bool same = expert->record_bytes == d->first_expert->record_bytes;
        for (int i = 0; i < EXPERT_MATRICES; i++) {
            const matrix_layout *a = &expert->matrices[i].layout;
            const matrix_layout *b = &d->first_expert->matrices[i].layout;
            same = same && a->format == b->format && a->group == b->group && a->stride == b->stride;
        }
        if (!same && fields_ok(&d->config))
            error_set(d->config.error, WASTE_UNSUPPORTED,
                      "layer %d, expert %d is not stored in the same way as the others", d->index,
                      e);
    }
}

void bind_experts(sketch *d, const char *scope) {
    if (!fields_ok(&d->config)) return;
    d->layer->experts = calloc((size_t)d->design->routed.experts, sizeof *d->layer->experts);
    if (!d->layer->experts) {
        (void)fail_memory(d->config.error);
        return;
    }
    const stacked_names *stack = find_stack(d, scope);
    if (d->container)
        bind_bank(d);
    else if (stack)
        bind_stack(d, scope, stack);
    else
        bind_singles(d, scope);
    check_uniform(d);
}
