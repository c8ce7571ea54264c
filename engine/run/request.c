#include "run/request.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "run/scheduler.h"

waste_request *waste_request_new(waste_task *task, const waste_input *input, waste_error *error) {
    if (!model_enter(task->model, error)) return NULL;
    process_leave();
    waste_request *request = malloc(sizeof *request);
    if (!request) return (void)fail_memory(error), NULL;
    *request = (waste_request){.task = task, .own = job_new(task, input, error)};
    if (!request->own) return free(request), NULL;
    process_enter();
    task->users++;
    task->largest_request = MAX(task->largest_request, job_bytes(request->own));
    process_leave();
    return request;
}

// A task that is run over many inputs is no conversation, whatever turns they all start with.
static bool expects_next_turn(const job *j) {
    const waste_task *task = j->task;
    return j->keep_state || (json_array_size(task->options.messages) && task->submitted == 1 &&
                             !j->background && task->goal == WASTE_GENERATE && !task->labels);
}

static void submit(waste_request *request) {
    if (request->source) return;
    waste_task *task = request->task;
    job *own = request->own;
    job *equal = own->keep_state ? NULL : memo_find(&task->memo, own);
    task->submitted++;
    request->source = equal ? equal : own;
    if (equal) {
        equal->holders++;
        equal->watchers++;
        task->model->stats.prompt_tokens += (int64_t)own->prompt_length;
        task->model->stats.cached_tokens += (int64_t)own->prompt_length;
        return;
    }
    if (!expects_next_turn(own)) own->stable = 0;
    if (!own->keep_state) memo_add(&task->memo, own);
    scheduler_add(own);
}

void waste_submit(waste_request *const *requests, size_t count) {
    int process_id = process_enter();
    for (size_t i = 0; i < count; i++)
        if (requests[i] && requests[i]->task->model->process_id == process_id) submit(requests[i]);
    process_leave();
}

void waste_request_free(waste_request *request) {
    if (!request || !model_enter(request->task->model, NULL)) return;
    job *source = request->source;
    if (source && --source->watchers == 0 && !source->finished) scheduler_cancel(source);
    if (source != request->own) job_release(source);
    job_release(request->own);
    process_leave();
    waste_task_free(request->task);
    free(request);
}

// Takes the lock and submits the request if need be; or else leaves the reason in its result.
static bool enter_request(waste_request *request) {
    if (model_enter(request->task->model, &request->result.error)) {
        submit(request);
        return true;
    }
    request->result.finish = WASTE_FINISH_ERROR;
    return false;
}

static double deadline_after(int milliseconds) {
    return milliseconds < 0 ? INFINITY : clock_seconds() + milliseconds / 1e3;
}

static bool await_change(job *j, double deadline) {
    if (deadline == INFINITY) return pthread_cond_wait(&j->changed, &process.lock.mutex) == 0;
    return condition_wait_until(&j->changed, &process.lock.mutex, deadline);
}

const waste_result *waste_wait(waste_request *request, int milliseconds) {
    if (!enter_request(request)) return &request->result;
    job *j = request->source;
    for (double deadline = deadline_after(milliseconds);
         !j->finished && await_change(j, deadline);) {
    }
    bool finished = j->finished;
    if (finished) request->result = j->result;
    if (finished && j != request->own) request->result.cached_tokens = j->result.prompt_tokens;
    process_leave();
    return finished ? &request->result : NULL;
}

static bool take_piece(waste_request *request, waste_channel channel, waste_piece *piece) {
    const buffer *text = &request->source->channels[channel];
    size_t start = request->streamed[channel];
    size_t size = MIN(text->size - start, sizeof request->piece - 1);
    if (!size) return false;
    while ((text->data[start + size] & 0xC0) == 0x80) size--;  // back to a character's start
    memcpy(request->piece, text->data + start, size);
    request->piece[size] = '\0';
    request->streamed[channel] += size;
    *piece = (waste_piece){channel, {request->piece, size}};
    return true;
}

static waste_piece_status poll_piece(waste_request *request, waste_piece *piece) {
    if (take_piece(request, WASTE_CHANNEL_REASONING, piece) ||
        take_piece(request, WASTE_CHANNEL_TEXT, piece))
        return WASTE_PIECE_READY;
    return request->source->finished ? WASTE_PIECE_END : WASTE_PIECE_PENDING;
}

waste_piece_status waste_next_piece(waste_request *request, int milliseconds, waste_piece *piece) {
    if (!enter_request(request)) return WASTE_PIECE_END;
    request->source->streamed = true;
    double deadline = deadline_after(milliseconds);
    waste_piece_status status = poll_piece(request, piece);
    while (status == WASTE_PIECE_PENDING && await_change(request->source, deadline))
        status = poll_piece(request, piece);
    process_leave();
    return status;
}
