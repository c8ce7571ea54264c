#include "run/images.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "os/memory.h"
#include "run/roster.h"

// The first image for NULL, and NULL after the last.
static job_image *next_image(const job *j, job_image *image) {
    size_t index = image ? (size_t)(image - j->images) + 1 : 0;
    return index < j->image_count ? &j->images[index] : NULL;
}

static int most_positions(const job *j) {
    return (int)j->task->options.image_tokens;
}

static bool read_image(job *j, waste_bytes file, job_image *image, chat_image *shape,
                       waste_error *error) {
    image_plan plan;
    if (!vision_measure(j->model->vision, file, most_positions(j), &plan, error)) return false;
    *shape = plan.shape;
    image->positions = (size_t)plan.shape.positions;
    image->working_bytes = plan.working_bytes;
    buffer_append(&image->file, file.data, file.size);
    return !image->file.failed || fail_memory(error);
}

chat_image *images_read(job *j, const waste_input *input, waste_error *error) {
    size_t count = input->image_count, positions = 0;
    if (!model_open_vision(j->model, error)) return NULL;
    chat_image *shapes = calloc(count, sizeof *shapes);
    j->images = calloc(count, sizeof *j->images);
    bool ok = (shapes && j->images) || fail_memory(error);
    for (size_t i = 0; ok && i < count; positions += j->images[i++].positions) {
        j->image_count++;
        ok = read_image(j, input->images[i], &j->images[i], &shapes[i], error) ||
             fail_within(error, "image %zu", i + 1);
    }
    if (ok && positions > (size_t)j->model->settings.context)
        ok = fail(error, WASTE_BAD_INPUT,
                  "the prompt is too long: %zu tokens of images, for a context of %zu", positions,
                  (size_t)j->model->settings.context);
    if (ok) return shapes;
    free(shapes);
    return NULL;
}

void images_place(job *j, const size_t *starts) {
    for (job_image *image = NULL; (image = next_image(j, image));) {
        image->start = *starts++;
        uint64_t digest = hash_bytes(image->positions, image->file.data, image->file.size);
        digest = hash_word(digest, (uint64_t)most_positions(j));
        for (size_t i = 0; i < image->positions; i++)
            j->keys[image->start + i] = hash_word(digest, i) | UINT64_C(1) << 63;
    }
}

void images_free(job *j) {
    for (job_image *image = NULL; (image = next_image(j, image));) buffer_free(&image->file);
    free(j->images);
    j->images = NULL;
    j->image_count = 0;
}

static bool encode_images_of(job *j, const network_settings *settings, waste_error *error) {
    waste_model *model = j->model;
    for (job_image *image = NULL; (image = next_image(j, image));) {
        if (!image->embeddings || image->encoded || j->ended) continue;
        if (!model->tower)
            model->tower = vision_tower_open(model->vision, model->files, model->team->workers,
                                             settings, error);
        if (!model->tower) return false;
        image->encoded =
            vision_encode(model->tower, (waste_bytes){image->file.data, image->file.size},
                          most_positions(j), image->embeddings, error);
        if (image->encoded) continue;
        if (error->status != WASTE_BAD_INPUT) return false;
        error_prefix(error, "image %d", (int)(image - j->images) + 1);
        answer_fail(j, error);
    }
    return true;
}

bool images_encode(waste_model *model, const network_settings *settings, waste_error *error) {
    for (int i = 0; i < model->roster->count; i++)
        if (!encode_images_of(model->roster->parts[i].owner, settings, error)) return false;
    return true;
}

// ---- Memory ----

static int64_t embedding_bytes(const job *j, const job_image *image) {
    size_t floats = image->positions * (size_t)j->model->design->width;
    return ROUND_UP((int64_t)(floats * sizeof(float)), 4 * KIB);
}

bool images_admit(const job *j, waste_error *error) {
    if (!j->image_count) return true;
    int64_t embeddings = 0, working = 0;
    for (job_image *image = NULL; (image = next_image(j, image));) {
        embeddings += embedding_bytes(j, image);
        working = MAX(working, image->working_bytes);
    }
    model_needs needs = j->model->needs;
    needs.images = MAX(needs.images, vision_tower_bytes(j->model->vision) + working + embeddings);
    if (!needs_fit(&needs, process_budget(&process.settings), error))
        return fail_within(error, "with this prompt's images");
    j->model->needs.images = needs.images;
    return true;
}

static bool is_reached(const job *j, const job_image *image, size_t end) {
    return image->start < end && j->state.length < image->start + image->positions;
}

int64_t images_growth(const job *j, size_t end) {
    const waste_model *model = j->model;
    int64_t embeddings = 0, working = model->encoding_bytes;
    for (job_image *image = NULL; (image = next_image(j, image));) {
        if (image->embeddings || !is_reached(j, image, end)) continue;
        embeddings += embedding_bytes(j, image);
        working = MAX(working, image->working_bytes);
    }
    if (!embeddings) return 0;
    return embeddings + working - model->encoding_bytes + vision_tower_bytes(model->vision) -
           model->tower_bytes;
}

static bool map_embeddings(job *j, job_image *image) {
    waste_model *model = j->model;
    if (!(image->embeddings = memory_map((size_t)embedding_bytes(j, image)))) return false;
    model->blocks.used_bytes += embedding_bytes(j, image);
    blocks_charge(&model->blocks, &model->tower_bytes, vision_tower_bytes(model->vision));
    blocks_charge(&model->blocks, &model->encoding_bytes,
                  MAX(model->encoding_bytes, image->working_bytes));
    return true;
}

bool images_grow(job *j, size_t end, const float **rows) {
    size_t first = j->state.length, width = (size_t)j->model->design->width;
    for (size_t at = first; at < end; at++) rows[at - first] = NULL;
    for (job_image *image = NULL; (image = next_image(j, image));) {
        if (!is_reached(j, image, end)) continue;
        if (!image->embeddings && !map_embeddings(j, image)) return false;
        for (size_t at = MAX(first, image->start); at < MIN(end, image->start + image->positions);
             at++)
            rows[at - first] = image->embeddings + (at - image->start) * width;
    }
    return true;
}

void images_release(job *j, size_t position) {
    for (job_image *image = NULL; (image = next_image(j, image));) {
        if (!image->embeddings || image->start + image->positions > position) continue;
        memory_unmap(image->embeddings, (size_t)embedding_bytes(j, image));
        j->model->blocks.used_bytes -= embedding_bytes(j, image);
        image->embeddings = NULL;
        image->encoded = false;
    }
}

void images_end_step(waste_model *model) {
    blocks_charge(&model->blocks, &model->encoding_bytes, 0);
}

bool images_close_tower(waste_model *model) {
    bool was_charged = model->tower_bytes;
    vision_tower_close(model->tower);
    model->tower = NULL;
    blocks_charge(&model->blocks, &model->tower_bytes, 0);
    return was_charged;
}
