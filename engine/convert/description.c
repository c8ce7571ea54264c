// Writes the files that describe a container: manifest.json, the tokenizer, and their like.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "convert/conversion.h"
#include "store/bank.h"
#include "store/manifest.h"
#include "store/side_file.h"

// Takes the value, which is NULL if making it ran out of memory.
static bool put_json(conversion *c, const char *name, json_t *value) {
    buffer text = {.data = json_finish(value, c->error)};
    if (text.data) text.size = strlen(text.data);
    bool ok = text.data && target_put(&c->folder, name, &text, c->error);
    free(text.data);
    return ok;
}

// These two take both values, and give NULL if either is or if memory runs out.
static json_t *with_member(json_t *object, const char *key, json_t *value) {
    if (json_object_set_new(object, key, value) == 0) return object;
    json_decref(object);
    return NULL;
}

static json_t *with_element(json_t *array, json_t *value) {
    if (json_array_append_new(array, value) == 0) return array;
    json_decref(array);
    return NULL;
}

// Copies a member, if `from` has it and `object` does not.
static json_t *with_copy(json_t *object, const char *key, const json_t *from,
                         const char *from_key) {
    json_t *value = json_object_get(from, from_key);
    if (!object || !value || json_object_get(object, key)) return object;
    return with_member(object, key, json_incref(value));
}

static json_t *source_config(const conversion *c) {
    const char *text = c->source.manifest->config;
    return json_parse(text, strlen(text), WASTE_DAMAGED, c->error);
}

static bool copy_file(conversion *c, const char *from, const char *to) {
    buffer contents = {0};
    bool ok = side_file_read(c->source.manifest->path, from, &contents, c->error) &&
              target_put(&c->folder, to, &contents, c->error);
    buffer_free(&contents);
    return ok;
}

// The common format's spelling of a tiktoken vocabulary.
static bool write_ranks(conversion *c) {
    const waste_manifest *source = c->source.manifest;
    if (manifest_file(source, "tiktoken.model") < 0) return true;
    if (!copy_file(c, "tiktoken.model", "tokenizer.model")) return false;
    if (manifest_file(source, "specials.json") >= 0) return true;
    json_t *settings;
    if (!side_file_json(source->path, "tokenizer_config.json", &settings, c->error)) return false;
    const json_t *added = json_object_get(settings, "added_tokens_decoder");
    json_t *specials = json_array();
    for (int id = 0; id < c->source.design->vocabulary; id++) {
        char key[16];
        snprintf(key, sizeof key, "%d", id);
        json_t *text = json_object_get(json_object_get(added, key), "content");
        if (text) specials = with_element(specials, json_pack("{si sO}", "id", id, "text", text));
    }
    json_decref(settings);
    return put_json(c, "specials.json", specials);
}

static json_t *describe_tower(json_t *config, const json_t *preprocessing) {
    static const char *const placeholder = "media_placeholder_token_id";
    json_t *tower = json_object(), *value;
    const char *key;
    json_object_foreach(json_object_get(config, "vision_config"), key, value) {
        if (key[0] != '_') tower = with_member(tower, key, json_incref(value));
    }
    tower = with_copy(tower, placeholder, config, placeholder);
    tower = with_copy(tower, "image_mean", preprocessing, "image_mean");
    return with_copy(tower, "image_std", preprocessing, "image_std");
}

static bool write_vision(conversion *c) {
    bool has_tower = false;
    for (int i = 0; i < c->source.trunk_count; i++)
        has_tower |= c->source.trunk[i].use == USE_VISION;
    if (!has_tower || manifest_file(c->source.manifest, "vision.json") >= 0) return true;
    json_t *config = source_config(c), *settings = NULL;
    bool ok =
        config &&
        side_file_json(c->source.manifest->path, "preprocessor_config.json", &settings, c->error) &&
        put_json(c, "vision.json",
                 describe_tower(config, json_object_get(settings, "media_proc_cfg")));
    json_decref(config);
    json_decref(settings);
    return ok;
}

bool is_side_file(const waste_manifest *manifest, size_t file) {
    const char *name = manifest->files[file].name;
    if (choice_index("config.json|model.safetensors.index.json", name) >= 0) return false;
    for (size_t i = 0; i < manifest->tensor_count; i++)
        if ((size_t)manifest->tensors[i].file == file) return false;
    return true;
}

bool write_side_files(conversion *c) {
    const waste_manifest *source = c->source.manifest;
    for (size_t i = 0; i < source->file_count; i++)
        if (is_side_file(source, i) && !copy_file(c, source->files[i].name, source->files[i].name))
            return false;
    return write_ranks(c) && write_vision(c);
}

// warp takes a flag that is present to be true, and knows only Kimi's spellings and defaults.
static json_t *with_kimi_keys(json_t *text, const blueprint *design) {
    static const char *const flags[] = {"latent_moe_use_norm", "mla_use_output_gate"};
    for (size_t i = 0; i < COUNT_OF(flags); i++)
        if (!json_is_true(json_object_get(text, flags[i]))) json_object_del(text, flags[i]);
    json_t *delta = json_object_get(text, "linear_attn_config");
    if (!json_is_true(json_object_get(delta, "use_full_rank_gate")))
        json_object_del(delta, "use_full_rank_gate");
    if (design->routed.renormalize) {
        text = with_member(text, "moe_renormalize", json_true());
    } else {
        json_object_del(text, "moe_renormalize");
        json_object_del(text, "norm_topk_prob");
    }
    text = with_member(text, "mla_use_nope", json_boolean(design->rotary.pairs == 0));
    text = with_copy(text, "num_experts", text, "n_routed_experts");
    text = with_copy(text, "num_experts_per_token", text, "num_experts_per_tok");
    return with_copy(text, "num_shared_experts", text, "n_shared_experts");
}

// Takes the config. The text model's part goes on top, with the rest inside it.
static json_t *in_common_form(json_t *config, const blueprint *design) {
    json_t *text = json_object_get(config, "text_config");
    if (!json_is_object(text)) return with_kimi_keys(config, design);
    json_incref(text);
    json_object_del(config, "text_config");
    return with_kimi_keys(with_member(text, "_outer", config), design);
}

static json_t *describe_shape(const trunk_item *item, const trunk_entry *e) {
    const waste_tensor *listed = item->listed;
    bool as_listed = item->use != USE_VISION && listed->rank >= 1 && listed->rank <= 4 &&
                     item->stored.layout.format != FORMAT_MXFP4;
    if (!as_listed) return json_pack("[ii]", e->layout.rows, e->layout.columns);
    json_t *shape = json_array();
    for (int i = 0; i < listed->rank; i++)
        shape = with_element(shape, json_integer(listed->shape[i]));
    return shape;
}

static json_t *describe_tensor(const conversion *c, int index, const char *name) {
    const trunk_entry *e = &c->plan.entries[index];
    json_t *entry =
        json_pack("{ss si so sI sI sI}", "name", name, "fmt", e->format->code, "shape",
                  describe_shape(&c->source.trunk[index], e), "off", (json_int_t)e->offset, "bytes",
                  (json_int_t)e->bytes, "crc32", (json_int_t)target_checksums(&c->folder)[index]);
    if (!e->layout.scale_stride) return entry;
    entry = with_member(entry, "group", json_integer(e->layout.group));
    return with_member(entry, "scale_off",
                       json_integer(e->offset + layout_value_bytes(&e->layout)));
}

// The common format lists a head even when it is the embedding, which is the first item.
static json_t *describe_trunk(const conversion *c, const char *prefix) {
    const blueprint *design = c->source.design;
    json_t *trunk = json_array();
    for (int i = 0; i < c->source.trunk_count; i++)
        trunk = with_element(trunk, describe_tensor(c, i, c->source.trunk[i].name));
    bool tied = design->head.values.file == design->embedding.values.file &&
                design->head.values.offset == design->embedding.values.offset;
    if (!tied || !has_common_format(design)) return trunk;
    char head[64];
    snprintf(head, sizeof head, "%slm_head.weight", prefix);
    return with_element(trunk, describe_tensor(c, 0, head));
}

static json_t *describe_banks(const conversion *c) {
    const blueprint *design = c->source.design;
    json_t *layers = json_object();
    for (int layer = 0, bank = 0; layer < design->layer_count; layer++) {
        if (!design->layers[layer].experts) continue;
        char key[16];
        snprintf(key, sizeof key, "%d", layer);
        layers =
            with_member(layers, key,
                        json_pack("{ss si sI si}", "file", name_of_bank(layer).text, "experts",
                                  design->routed.experts, "bytes", (json_int_t)c->plan.bank_bytes,
                                  "codebook_base", codebook_base(&c->plan, bank++)));
    }
    return layers;
}

bool write_manifest(conversion *c) {
    const blueprint *design = c->source.design;
    const expert_format *experts = c->plan.experts;
    json_t *config = source_config(c);
    if (!config) return false;
    bool common = has_common_format(design);
    const char *prefix = strstr(c->source.trunk->name, "language_model.") == c->source.trunk->name
                             ? "language_model."
                             : "";
    json_t *manifest =
        json_pack("{si ss ss so so so}", "format_version",
                  common && c->plan.layer_book_bytes ? COMMON_FORMAT_VERSION : OWN_FORMAT_VERSION,
                  "arch", design->family, "tensor_prefix", prefix, "config",
                  common ? in_common_form(config, design) : config, "layers", describe_banks(c),
                  "trunk", describe_trunk(c, prefix));
    if (c->source.routed_layers) {
        json_t *quant =
            with_member(bank_spec_json(&experts->spec), "fmt", json_string(experts->name));
        manifest = with_member(manifest, "expert_quant",
                               with_member(quant, "index_block", json_integer(TILE_ROWS)));
    }
    return put_json(c, "manifest.json", manifest);
}
