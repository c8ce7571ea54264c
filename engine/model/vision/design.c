// Reads the tower's description from a model's configuration, and finds its weights.
#include "model/vision/design.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "store/manifest.h"
#include "store/side_file.h"
#include "store/tensors.h"

enum { MAX_WIDTH = 1 << 15 };

static void read_channels(const fields *f, const char *key, double least, float *channels) {
    const json_t *values = field_array(f, key);
    for (size_t i = 0; i < 3; i++) {
        const json_t *value = json_array_get(values, i);
        double number = values ? json_number_value(value) : 0.5;
        if (values && (!json_is_number(value) || number < least || number > 1))
            fields_fail(f, WASTE_DAMAGED, "%s must be three numbers from %g to 1", key, least);
        channels[i] = (float)number;
    }
}

static void read_preprocessing(const fields *f, patch_spec *spec) {
    spec->patch_limit = field_int(f, "in_patch_limit", 65536, CELL_PATCHES, 1 << 20);
    spec->side_limit = field_int(f, "patch_limit_on_one_side", 512, MERGE, 1024);
    read_channels(f, "image_mean", 0, spec->mean);
    read_channels(f, "image_std", 1e-3, spec->deviation);
    if (field(f, "fixed_output_tokens")) field_refuse(f, "fixed_output_tokens");
    field_choice(f, "transparent_bg_fill_stage", "after_resize");
    fields backdrop = field_object(f, "transparent_bg_config");
    field_choice(&backdrop, "pattern", "chessboard");
    bool white_first = field_flag(&backdrop, "chessboard_square_on_top_left", true);
    spec->square = field_int(&backdrop, "chessboard_square_size", 8, 1, IMAGE_MAX_SIDE);
    spec->backdrop[!white_first] = field_int(&backdrop, "chessboard_white_value", 255, 0, 255);
    spec->backdrop[white_first] = field_int(&backdrop, "chessboard_gray_value", 180, 0, 255);
}

static void refuse_variants(const fields *f) {
    static const char *const only[][2] = {
        {"activation_func", "gelu_pytorch_tanh"},   {"projector_hidden_act", "gelu"},
        {"mm_projector_type", "patchmergerv2"},     {"norm_type", "rmsnorm"},
        {"pos_emb_interpolation_mode", "bilinear"}, {"mlp_type", "mlp2"},
    };
    static const char *const biases[] = {"attn_bias", "linear_bias", "patch_embed_proj_bias"};
    for (size_t i = 0; i < COUNT_OF(only); i++) field_choice(f, only[i][0], only[i][1]);
    for (size_t i = 0; i < COUNT_OF(biases); i++)
        if (field_flag(f, biases[i], false)) field_refuse(f, biases[i]);
    if (field(f, "tower")) field_refuse(f, "tower");
    if (field_int(f, "patch_size", PATCH_SIDE, 1, 1024) != PATCH_SIDE)
        field_refuse(f, "patch_size");
}

static void read_sizes(const fields *f, vision_blueprint *design) {
    design->width = field_int(f, "vt_hidden_size", 1024, 1, MAX_WIDTH / CELL_PATCHES);
    design->inner_width = field_int(f, "vt_intermediate_size", 4096, 1, MAX_WIDTH);
    design->heads = field_int(f, "vt_num_attention_heads", 12, 1, 256);
    int all_heads = field_int(f, "qkv_hidden_size", 1536, 1, MAX_WIDTH);
    design->head_width = all_heads / design->heads;
    if (all_heads % (4 * design->heads) != 0 || design->head_width > ATTENTION_WIDTH)
        fields_fail(f, WASTE_DAMAGED,
                    "qkv_hidden_size must give each head a multiple of 4, up to %d",
                    ATTENTION_WIDTH);
    design->position_rows = field_int(f, "init_pos_emb_height", 64, 1, 256);
    design->position_columns = field_int(f, "init_pos_emb_width", 64, 1, 256);
    design->projector_epsilon = (float)field_number(f, "projector_ln_eps", 1e-5, 0, 1);
}

typedef struct {
    const char *name;
    stored_matrix *stored;
    int64_t rows, columns;  // with no rows, any shape of `columns` values
} wanted_tensor;

static bool find_tensors(const tensor_index *index, const char *prefix, const wanted_tensor *wanted,
                         size_t count, waste_error *error) {
    for (const wanted_tensor *w = wanted; w < wanted + count; w++) {
        char name[128];
        snprintf(name, sizeof name, "%s%s.weight", prefix, w->name);
        if (w->rows ? !tensors_matrix(index, name, w->rows, w->columns, w->stored, error)
                    : !tensors_vector(index, name, w->columns, w->columns, w->stored, error))
            return false;
    }
    return true;
}

static bool find_block(const tensor_index *index, vision_blueprint *design, int block,
                       waste_error *error) {
    weight *matrices = design->matrices + MATRICES_BEFORE(block);
    stored_matrix *vectors = design->vectors + VECTORS_BEFORE(block);
    int64_t width = design->width, all_heads = (int64_t)design->heads * design->head_width;
    const wanted_tensor wanted[] = {
        {"norm0", &vectors[BLOCK_ATTENTION_NORM], 0, width},
        {"wqkv", &matrices[BLOCK_QKV].stored, 3 * all_heads, width},
        {"wo", &matrices[BLOCK_OUTPUT].stored, width, all_heads},
        {"norm1", &vectors[BLOCK_FFN_NORM], 0, width},
        {"mlp.fc0", &matrices[BLOCK_UP].stored, design->inner_width, width},
        {"mlp.fc1", &matrices[BLOCK_DOWN].stored, width, design->inner_width},
    };
    char prefix[64];
    snprintf(prefix, sizeof prefix, "vision_tower.encoder.blocks.%d.", block);
    return find_tensors(index, prefix, wanted, COUNT_OF(wanted), error);
}

static bool find_weights(const waste_manifest *manifest, vision_blueprint *design,
                         waste_error *error) {
    stored_matrix *vectors = design->vectors;
    int64_t width = design->width, cell = CELL_PATCHES * width;
    const wanted_tensor wanted[] = {
        {"vision_tower.patch_embed.proj", &vectors[TOWER_PATCH_PROJECTION], 0,
         width * PATCH_VALUES},
        {"vision_tower.patch_embed.pos_emb", &vectors[TOWER_POSITIONS], 0,
         width * design->position_rows * design->position_columns},
        {"vision_tower.encoder.final_layernorm", &vectors[TOWER_FINAL_NORM], 0, width},
        {"mm_projector.proj.0", &design->matrices[PROJECTOR_IN].stored, cell, cell},
        {"mm_projector.proj.2", &design->matrices[PROJECTOR_OUT].stored, design->text_width, cell},
        {"mm_projector.post_norm", &vectors[PROJECTOR_NORM], 0, design->text_width},
    };
    tensor_index *index = tensors_index(manifest, error);
    bool ok = index != NULL;
    if (ok && !tensors_has(index, "vision_tower.patch_embed.proj.weight"))
        ok = fail(error, WASTE_UNSUPPORTED, "this model takes no images: it has no vision tower");
    ok = ok && find_tensors(index, "", wanted, COUNT_OF(wanted), error);
    for (int block = 0; ok && block < design->block_count; block++)
        ok = find_block(index, design, block, error);
    tensors_free(index);
    return ok;
}

static vision_blueprint *describe(const fields *tower, const fields *preprocessor) {
    refuse_variants(tower);
    int blocks = field_int(tower, "vt_num_hidden_layers", 27, 1, MAX_BLOCKS);
    vision_blueprint *design = calloc(1, sizeof *design + MATRICES_BEFORE(blocks) * sizeof(weight));
    if (!design) {
        (void)fail_memory(tower->error);
        return NULL;
    }
    design->block_count = blocks;
    read_sizes(tower, design);
    read_preprocessing(preprocessor->object ? preprocessor : tower, &design->preprocessing);
    return design;
}

// A container has both parts in vision.json; a checkpoint has them in two files.
vision_blueprint *vision_blueprint_new(const waste_manifest *manifest, const blueprint *text,
                                       waste_error *error) {
    error->status = WASTE_OK;
    json_t *config = json_parse(manifest->config, strlen(manifest->config), WASTE_DAMAGED, error);
    json_t *combined = NULL, *preprocessor = NULL;
    vision_blueprint *design = NULL;
    if (!config || !side_file_json(manifest->path, "vision.json", &combined, error)) goto cleanup;
    fields tower = combined
                       ? (fields){combined, "vision.json", error}
                       : field_object(&(fields){config, "config.json", error}, "vision_config");
    if (!tower.object) {
        error_set(error, WASTE_UNSUPPORTED, "this model takes no images");
        goto cleanup;
    }
    const char *name = "preprocessor_config.json";
    if (!side_file_json(manifest->path, name, &preprocessor, error)) goto cleanup;
    fields media = field_object(&(fields){preprocessor, name, error}, "media_proc_cfg");
    design = describe(&tower, &media);
    if (design) design->text_width = text->width;
    if (design && (!fields_ok(&tower) || !find_weights(manifest, design, error))) {
        free(design);
        design = NULL;
    }
cleanup:
    json_decref(config);
    json_decref(combined);
    json_decref(preprocessor);
    return design;
}

void vision_blueprint_free(vision_blueprint *design) {
    free(design);
}
