// A model as the forward pass sees it: which parts it has, their sizes, and where each weight
// lies. A family's only job is to fill this in from a manifest, with every shape checked.
#pragma once

#include "kernels/activation.h"
#include "store/stored.h"
#include "waste.h"

enum {
    MAX_HEAD_WIDTH = 256,   // of any query, key or value head
    MAX_LATENT_ROW = 1024,  // a latent attention row: rank plus rotary width
    MAX_CONVOLUTION_TAPS = 8,
    MAX_EXPERTS = 4096,
    MAX_CHOSEN_EXPERTS = 64,
    MAX_RESIDUAL_BLOCKS = 32,
};

typedef enum {
    MIXER_DELTA,    // KDA and Gated DeltaNet: fixed state
    MIXER_LATENT,   // MLA: growing state
    MIXER_GROUPED,  // grouped-query attention: growing state, or windowed
} mixer_kind;

typedef struct {
    int key_heads, value_heads;  // value head h reads key head h / (value_heads / key_heads)
    int key_width, value_width;
    int taps;
    bool decay_per_head;  // else one per key channel
    float decay_floor;    // below 0: log-decay is floor·σ(a·z); 0: it is −a·softplus(z)
    bool silu_gate;       // the output gate is silu rather than σ
} delta_spec;

typedef struct {
    int heads;
    int rank;  // of the cached latent
    int plain_width, rotary_width, value_width;
    float norm_epsilon;
    float scale;
} latent_spec;

typedef struct {
    int heads, key_heads, head_width;
    float scale;
    int window;           // positions that a windowed layer sees, its own included
    bool norm_all_heads;  // the query and key norms span all heads rather than each one
    bool gate_in_query;   // each head of M_QUERY is query ‖ gate, and σ(gate) scales its output
} grouped_spec;

typedef struct {
    int pairs;      // 0 for no rotation
    bool adjacent;  // pair j is (2j, 2j+1) rather than (j, j + pairs)
    float magnitude;
    float frequencies[MAX_HEAD_WIDTH / 2];
} rotary_spec;

typedef enum { ROUTER_SIGMOID, ROUTER_SOFTMAX } router_kind;

typedef struct {
    int experts, chosen;
    int groups, chosen_groups;
    router_kind router;
    bool renormalize;  // a softmax over only the chosen experts is ROUTER_SOFTMAX renormalized
    float scale;
    int width, inner_width;  // of an expert's input, and of its hidden layer
    bank_spec banks;
} routed_spec;

// In the order that a layer uses them, which is the order that a streamed trunk reads them.
// A `_DOWN` and its `_UP` are a low-rank pair that stands in for the plain role.
typedef enum {
    M_QUERY,
    M_QUERY_DOWN,
    M_KEY,
    M_VALUE,
    M_LATENT_DOWN,
    M_BETA,
    M_DECAY,
    M_DECAY_DOWN,
    M_GATE,
    M_GATE_DOWN,
    M_QUERY_UP,
    M_DECAY_UP,
    M_GATE_UP,
    M_LATENT_UP,
    M_OUTPUT,
    M_ROUTER,
    M_ROUTED_DOWN,
    M_FFN_GATE,  // these three are the dense feed-forward, or a routed layer's shared experts
    M_FFN_UP,
    M_FFN_DOWN,
    M_ROUTED_UP,
    MATRIX_ROLES
} matrix_role;

// Always resident, as floats. The stored tensor may be longer than the part that is used.
typedef enum {
    V_MIXER_NORM,
    V_FFN_NORM,
    V_QUERY_NORM,  // of a grouped query, or of a latent mixer's low-rank one
    V_KEY_NORM,
    V_LATENT_NORM,
    V_ROUTED_NORM,
    V_MIXER_BLEND_NORM,  // attention residuals
    V_FFN_BLEND_NORM,
    V_LAST_NORM = V_FFN_BLEND_NORM,  // `norm_adds_one` applies up to here
    V_OUTPUT_NORM,                   // of a delta head
    V_MIXER_BLEND,
    V_FFN_BLEND,
    V_QUERY_TAPS,  // [channel][tap]
    V_KEY_TAPS,
    V_VALUE_TAPS,
    V_DECAY_LOG_RATE,  // per value head
    V_DECAY_BIAS,
    V_QUERY_BIAS,
    V_KEY_BIAS,
    V_VALUE_BIAS,
    V_OUTPUT_BIAS,
    V_SINKS,
    V_ROUTER_BIAS,     // added to the router's logits
    V_RANKING_BIAS,    // added to its scores, for ranking only
    V_SHARED_GATE,     // σ(⟨this, x⟩) scales the shared experts
    V_EXPERT_IN_BIAS,  // [expert][inner_width][gate, up]
    V_EXPERT_OUT_BIAS,
    VECTOR_ROLES
} vector_role;

typedef struct {
    mixer_kind mixer;
    bool windowed;
    stored_matrix matrices[MATRIX_ROLES];
    stored_matrix vectors[VECTOR_ROLES];
    stored_expert *experts;  // NULL in a dense layer. All of a model's share one set of layouts
} layer_blueprint;

typedef struct {
    const char *family;
    int layer_count, width, vocabulary;
    int64_t context;  // the longest that the model was made for
    float norm_epsilon;
    bool norm_adds_one;  // a norm's gain is 1 + w
    float embedding_scale, residual_scale, logit_scale;
    int residual_block;  // layers per block of attention residuals; 0 for the plain residual
    activation activation;
    delta_spec delta;
    latent_spec latent;
    grouped_spec grouped;
    rotary_spec rotary;
    routed_spec routed;
    stored_matrix embedding, head;  // equal when tied
    stored_matrix final_norm, final_blend, final_blend_norm;
    layer_blueprint *layers;
} blueprint;

// Trusts nothing in the manifest, which may come from tables that were edited by hand.
blueprint *blueprint_new(const waste_manifest *manifest, waste_error *error);
void blueprint_free(blueprint *design);
