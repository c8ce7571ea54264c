// Chooses a manifest's family and describes what all families have in common.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "model/families/family.h"
#include "store/bank.h"
#include "store/manifest.h"

enum { MAX_VOCABULARY = 1 << 24 };

static const family *const families[] = {
    &kimi_k3_family,     &kimi_linear_family, &deepseek_v3_family, &qwen3_5_moe_family,
    &qwen3_moe_family,   &qwen3_family,       &qwen2_family,       &gpt_oss_family,
    &granite_moe_family, &olmoe_family,       &llama_family,
};

static void append_what_works(waste_error *error) {
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        const char *identities = families[i]->identities;
        error_set(error, error->status, "%s%s%.*s", error->message,
                  i ? ", " : ". Supported architectures: ", (int)strcspn(identities, "|"),
                  identities);
    }
}

// The class decides where there is one, since a classifier has the model_type of its base model.
static const char *identity_of(const fields *top, const fields *text) {
    const json_t *classes = field_array(field(top, "architectures") ? top : text, "architectures");
    const char *first = json_string_value(json_array_get(classes, 0));
    return first ? first : field_text(field(top, "model_type") ? top : text, "model_type", NULL);
}

static const family *choose_family(const fields *top, const fields *text) {
    const char *identity = identity_of(top, text);
    if (!fields_ok(top)) return NULL;
    for (size_t i = 0; i < COUNT_OF(families); i++)
        if (choice_index(families[i]->identities, identity) >= 0) return families[i];
    error_set(top->error, WASTE_UNSUPPORTED, "the architecture %.200s is not supported", identity);
    append_what_works(top->error);
    return NULL;
}

static void read_storage(sketch *d, const fields *top, const fields *storage) {
    d->container = choice_index("container", field_text(storage, "kind", NULL)) == 0;
    if (d->container && d->manifest->bank_count)
        d->design->routed.banks = bank_spec_read(storage, d->manifest);
    if (d->container) return;  // its config tells how the source was quantized
    const fields quantization = config_quantization(top);
    if (field_choice(&quantization, "quant_method", "fp8|mxfp4|compressed-tensors") == 2)
        field_choice(&quantization, "format", "mxfp4-pack-quantized");
}

static void read_sizes(sketch *d) {
    const fields *config = &d->config;
    blueprint *design = d->design;
    design->family = d->kind->name;
    design->layer_count = field_int(config, "num_hidden_layers", REQUIRED, 1, MAX_LAYERS);
    design->width = read_width(d, "hidden_size");
    design->vocabulary = field_int(config, "vocab_size", REQUIRED, 1, MAX_VOCABULARY);
    design->context = field_int(config, "max_position_embeddings|model_max_length",
                                d->kind->context, 1, MAX_CONTEXT);
    design->norm_epsilon =
        (float)field_number(config, "rms_norm_eps", d->kind->norm_epsilon, 1e-30, 0.999);
    design->embedding_scale = design->residual_scale = design->logit_scale = 1;
    design->rotary.magnitude = design->routed.scale = 1;
    design->routed.groups = design->routed.chosen_groups = 1;
}

// Models that also take images nest their text tensors, in one of two ways.
static void bind_ends(sketch *d, const char *prefix, bool tied) {
    const struct {
        const char *outer, *inner;
    } nestings[] = {{"language_model.", ""}, {"", "language_model."}, {"", ""}, {prefix, ""}};
    char embedding[2 * NAME_SIZE], head[2 * NAME_SIZE];
    for (size_t i = 0; i < COUNT_OF(nestings); i++) {
        snprintf(d->body, sizeof d->body, "%smodel.%s", nestings[i].outer, nestings[i].inner);
        snprintf(embedding, sizeof embedding, "%sembed_tokens.weight", d->body);
        snprintf(head, sizeof head, "%slm_head.weight", nestings[i].outer);
        if (tensors_has(d->tensors, embedding)) break;
    }
    blueprint *design = d->design;
    const char *head_name = tied && !tensors_has(d->tensors, head) ? embedding : head;
    if (fields_ok(&d->config) && tensors_matrix(d->tensors, embedding, design->vocabulary,
                                                design->width, &design->embedding, d->config.error))
        tensors_matrix(d->tensors, head_name, design->vocabulary, design->width, &design->head,
                       d->config.error);
    design->final_norm = body_vector(d, "norm.weight");
}

static bool describe_layers(sketch *d) {
    blueprint *design = d->design;
    if (!fields_ok(&d->config)) return false;
    design->layers = calloc((size_t)design->layer_count, sizeof *design->layers);
    if (!design->layers) return fail_memory(d->config.error);
    for (d->index = 0; d->index < design->layer_count; d->index++) {
        d->layer = &design->layers[d->index];
        bind_weights(d, "",
                     WEIGHTS(VECTOR(V_MIXER_NORM, "input_layernorm.weight"),
                             VECTOR(V_FFN_NORM, "post_attention_layernorm.weight")));
        d->kind->describe_layer(d);
        if (!fields_ok(&d->config)) return false;
    }
    if (!d->first_expert) design->routed.experts = design->routed.chosen = 0;
    return d->banks_used == d->manifest->bank_count ||
           fail(d->config.error, WASTE_DAMAGED, "the manifest has banks that no layer uses");
}

static bool describe(sketch *d, const fields *top, const fields *storage) {
    d->config = config_text_part(top);
    if (!(d->kind = choose_family(top, &d->config))) return false;
    read_storage(d, top, storage);
    read_sizes(d);
    if (!fields_ok(top) || !(d->tensors = tensors_index(d->manifest, top->error))) return false;
    bool tied = field_flag(top, "tie_word_embeddings", false) ||
                field_flag(&d->config, "tie_word_embeddings", false);
    bind_ends(d, field_text(storage, "tensor_prefix", ""), tied);
    d->kind->describe(d);
    return describe_layers(d);
}

static json_t *parse_part(const char *text, const char *name, waste_error *error) {
    json_t *value = json_parse(text ? text : "", text ? strlen(text) : 0, WASTE_DAMAGED, error);
    if (!value) error_prefix(error, "%s", name);
    return value;
}

blueprint *blueprint_new(const waste_manifest *manifest, waste_error *error) {
    error->status = WASTE_OK;
    json_t *config = parse_part(manifest->config, "config", error);
    json_t *storage = config ? parse_part(manifest->storage, "storage", error) : NULL;
    sketch d = {.manifest = manifest, .design = calloc(1, sizeof *d.design)};
    bool ok =
        storage && (d.design || fail_memory(error)) &&
        describe(&d, &(fields){config, "config", error}, &(fields){storage, "storage", error});
    tensors_free(d.tensors);
    json_decref(config);
    json_decref(storage);
    if (ok) return d.design;
    blueprint_free(d.design);
    return NULL;
}

void blueprint_free(blueprint *design) {
    if (!design) return;
    for (int i = 0; design->layers && i < design->layer_count; i++) free(design->layers[i].experts);
    free(design->layers);
    free(design);
}

waste_manifest *waste_manifest_read(const char *path, waste_error *error) {
    waste_manifest *manifest = manifest_scan(path, error);
    if (!manifest) {
        if (error->status == WASTE_UNSUPPORTED) append_what_works(error);
        return NULL;
    }
    blueprint *design = blueprint_new(manifest, error);
    if (!design) {
        error_prefix(error, "%s", manifest->path);
        waste_manifest_free(manifest);
        return NULL;
    }
    blueprint_free(design);
    return manifest;
}
