// What a model family is, and the parts that families are made of. See docs/adding-a-family.md.
//
// Errors are sticky, as in store/fields.h, so a family is straight-line code that checks nothing.
#pragma once

#include "model/blueprint.h"
#include "store/fields.h"
#include "store/tensors.h"

enum { MAX_LAYERS = 256, MAX_HEADS = 4096, MAX_WIDTH = 1 << 20, MAX_CONTEXT = 1 << 30 };
enum { NAME_SIZE = 256 };

typedef struct family family;

// A blueprint in the making.
typedef struct {
    blueprint *design;
    const family *kind;
    fields config;  // of the text model
    const waste_manifest *manifest;
    tensor_index *tensors;
    bool container;
    char body[NAME_SIZE];  // what stands before "layers.0." in a tensor's name

    int index;  // of the layer being described
    layer_blueprint *layer;
    int query_rank, ffn_width;  // sizes that the blueprint leaves to the matrices
    bool gate_up_alternate;     // stacked experts have gate and up rows in turn, not in halves
    const stored_expert *first_expert;
    size_t banks_used;
} sketch;

struct family {
    const char *name;
    const char *identities;  // its `architectures` and `model_type` values, joined by "|"
    // For a config that leaves them out.
    double norm_epsilon, rope_theta;
    int context;
    // The sizes common to all families have been read, and scales are 1, before this is called.
    void (*describe)(sketch *d);
    // Called for each layer in turn. The two norms that every layer has are bound already.
    void (*describe_layer)(sketch *d);
};

extern const family kimi_linear_family, kimi_k3_family, deepseek_v3_family, llama_family,
    granite_moe_family, olmoe_family, qwen2_family, qwen3_family, qwen3_moe_family,
    qwen3_5_moe_family, gpt_oss_family;

// ---- Binding tensors to roles (binding.c). A role's shape follows from the blueprint. ----

typedef struct {
    bool is_vector;
    int role;
    const char *name;
} binding;

// clang-format off
#define MATRIX(role, name) {false, role, name}
#define VECTOR(role, name) {true, role, name}
// A list of them.
#define WEIGHTS(...) (const binding[]){__VA_ARGS__, {0}}
// clang-format on

// Each name comes after `scope`, which comes after "model.layers.<n>.".
void bind_weights(sketch *d, const char *scope, const binding *weights);
// One tensor whose rows are those of several roles in turn. The roles' own names are ignored.
void bind_fused(sketch *d, const char *scope, const char *name, const binding *parts);
bool layer_has(const sketch *d, const char *scope, const char *name);
// These give an absent matrix after an error.
stored_matrix layer_matrix(sketch *d, const char *scope, const char *name, int64_t rows,
                           int64_t columns);
stored_matrix split_rows(sketch *d, const stored_matrix *whole, int first, int count);
// A vector as wide as the model, outside any layer.
stored_matrix body_vector(sketch *d, const char *name);

// ---- Shared parts (parts.c): read_* for the config, and bind_* for a layer. ----

int read_width(sketch *d, const char *key);
// Whether the config's list under `key` has this number.
bool config_lists(const fields *config, const char *key, int number);
// Which of `choices` the list under `key` gives for this layer, or `fallback` without a list.
int layer_type(sketch *d, const char *key, const char *choices, int fallback);
void require_silu(sketch *d);
// Refuses a flag that is set to anything but `value`.
void require_flag(sketch *d, const char *key, bool value);

// With a `head_width` of 0, heads divide the model's width unless the config says otherwise.
void read_grouped(sketch *d, int head_width, double rotary_share);
// Query, key, value and output, and with `bias` the biases of all four.
void bind_grouped(sketch *d, bool bias);
void bind_input_biases(sketch *d);
void bind_query_key_norms(sketch *d);
void read_latent(sketch *d, bool rotates);
void bind_latent(sketch *d);
// A dense feed-forward, or a routed layer's shared experts.
void bind_feed_forward(sketch *d, const char *scope, int width);
void bind_dense(sketch *d);

// ---- Rotary positions (rotary.c) ----

// Turns `share` of a head, by default. Returns the factor that YaRN puts on latent attention.
double read_rotary(sketch *d, int head_width, double share);

// ---- Routed experts (experts.c) ----

#define EXPERT_COUNT_KEYS "num_experts|n_routed_experts|num_local_experts"

void read_routed(sketch *d, router_kind router, bool renormalize, const char *inner_width_key);
// Finds the layer's experts in its bank, or under `scope` one by one or stacked.
void bind_experts(sketch *d, const char *scope);

// ---- DeepSeek's routed layers, which Kimi's models share (deepseek.c) ----

void read_sigmoid_routing(sketch *d);
// Returns the scope of the layer's routed tensors, or NULL if it is a dense layer.
const char *bind_sigmoid_routing(sketch *d);
