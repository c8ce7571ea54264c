#include "run/job.h"

#include <math.h>
#include <stdlib.h>

#include "base/numbers.h"
#include "run/prompt.h"

static void free_workings(job *j) {
    buffer_free(&j->tokens);
    images_free(j);
    reply_free(j->reply);
    matcher_free(j->matcher);
    j->reply = NULL;
    j->matcher = NULL;
}

static void job_free(job *j) {
    free_workings(j);
    free(j->keys);
    free(j->label_scores);
    free(j->logits);
    free((char *)j->result.tool_calls);
    for (size_t i = 0; i < COUNT_OF(j->channels); i++) buffer_free(&j->channels[i]);
    pthread_cond_destroy(&j->changed);
    free(j);
}

static size_t answer_bytes(const job *j) {
    const waste_task *task = j->task;
    if (task->goal == WASTE_LOGITS) return (size_t)j->model->design->vocabulary * sizeof(float);
    return task->labels ? labels_count(task->labels) * sizeof(double) : 0;
}

job *job_new(waste_task *task, const waste_input *input, waste_error *error) {
    job *j = calloc(1, sizeof *j);
    if (!j) return (void)fail_memory(error), NULL;
    pthread_cond_init(&j->changed, NULL);
    j->model = task->model;
    j->task = task;
    j->holders = j->watchers = 1;
    j->background = input->background;
    j->keep_state = input->keep_state;
    j->result.probability = j->result.perplexity = NAN;
    if (!prompt_render(j, input, error)) {
        job_free(j);
        return NULL;
    }
    j->lasting_bytes = (int64_t)(sizeof *j + j->prompt_length * sizeof *j->keys + answer_bytes(j));
    answer_start(j);
    return j;
}

int64_t job_bytes(const job *j) {
    enum { COPIES_OF_REPLY = 2 };
    size_t texts = j->channels[0].capacity + j->channels[1].capacity;
    int64_t bytes = j->lasting_bytes + (int64_t)(j->tokens.capacity + COPIES_OF_REPLY * texts);
    for (size_t i = 0; i < j->image_count; i++) bytes += (int64_t)j->images[i].file.capacity;
    return bytes;
}

static void update_charge(job *j) {
    int64_t bytes = job_bytes(j);
    j->model->request_bytes += bytes - j->charged_bytes;
    j->charged_bytes = bytes;
}

void job_release(job *j) {
    if (!j || --j->holders > 0) return;
    sequence_clear(&j->model->blocks, &j->state);
    sequence_clear(&j->model->blocks, &j->kept);
    j->model->request_bytes -= j->charged_bytes;
    job_free(j);
}

void job_enqueue(job *j) {
    waste_model *model = j->model;
    j->previous = model->last;
    while (j->previous && j->previous->background > j->background)
        j->previous = j->previous->previous;
    j->next = j->previous ? j->previous->next : model->first;
    *(j->previous ? &j->previous->next : &model->first) = j;
    *(j->next ? &j->next->previous : &model->last) = j;
    j->holders++;
    j->task->jobs++;
    update_charge(j);
}

void job_set_aside(job *j) {
    sequence_clear(&j->model->blocks, &j->state);
    images_release(j, SIZE_MAX);
    j->admitted = false;
}

size_t job_reusable(const job *j) {
    bool owes_state = j->keep_state && j->stable && !j->kept.length;
    return MIN(j->next_output, owes_state ? j->stable : j->prompt_length);
}

static bool copy_new_text(job *j) {
    bool grew = false;
    for (waste_channel c = 0; j->reply && c < COUNT_OF(j->channels); c++) {
        buffer *shown = &j->channels[c];
        waste_bytes made = reply_channel(j->reply, c);
        if (c == WASTE_CHANNEL_TEXT && j->task->labels) made = j->result.text;
        if (made.size <= shown->size) continue;
        buffer_append(shown, (const char *)made.data + shown->size, made.size - shown->size);
        if (shown->failed) {
            error_set(&j->result.error, WASTE_NO_MEMORY, "out of memory");
            answer_fail(j, &j->result.error);
        }
        grew = true;
    }
    return grew;
}

static waste_bytes channel_text(const job *j, waste_channel c) {
    const buffer *text = &j->channels[c];
    bool shown = text->size && j->result.finish != WASTE_FINISH_ERROR;
    return shown ? (waste_bytes){text->data, text->size} : (waste_bytes){"", 0};
}

static void complete_result(job *j) {
    waste_result *result = &j->result;
    result->text = channel_text(j, WASTE_CHANNEL_TEXT);
    result->reasoning = channel_text(j, WASTE_CHANNEL_REASONING);
    result->prompt_tokens = (int64_t)j->prompt_length;
    if (result->finish == WASTE_FINISH_ERROR && j->state.length < j->prompt_length) return;
    result->cached_tokens = (int64_t)(j->prompt_length - MIN(j->computed, j->prompt_length));
    j->model->stats.prompt_tokens += result->prompt_tokens;
    j->model->stats.cached_tokens += result->cached_tokens;
}

static void retire(job *j) {
    waste_model *model = j->model;
    *(j->previous ? &j->previous->next : &model->first) = j->next;
    *(j->next ? &j->next->previous : &model->last) = j->previous;
    complete_result(j);
    if (j->result.finish == WASTE_FINISH_ERROR)
        sequence_clear(&model->blocks, &j->kept);
    else if (j->task->goal != WASTE_PERPLEXITY)
        prefixes_note_recent(&model->prefixes, j->keys, &j->state, j->prompt_length);
    job_set_aside(j);
    free_workings(j);
    update_charge(j);
    j->task->jobs--;
    task_collect(j->task);
    j->task = NULL;
    j->finished = true;
    pthread_cond_broadcast(&j->changed);
    job_release(j);
}

void job_publish(job *j) {
    if (!j->watchers && !j->ended)
        answer_fail(j, &(waste_error){WASTE_CANCELLED, "the request was cancelled"});
    if (copy_new_text(j) && j->streamed) pthread_cond_broadcast(&j->changed);
    if (j->ended)
        retire(j);
    else
        update_charge(j);
}
