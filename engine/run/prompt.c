#include "run/prompt.h"

#include <stdlib.h>

#include "base/hash.h"
#include "base/numbers.h"

// ---- What all of a task's prompts share ----

static json_t *system_message(json_t *text) {
    return json_pack("{ss sO}", "role", "system", "content", text);
}

static json_t *text_part(json_t *text) {
    return json_pack("{ss sO}", "type", "text", "text", text);
}

static void write_instruction(waste_task *task, buffer *text) {
    if (task->labels) {
        buffer_append_text(text, "Answer with exactly one of these labels, and nothing else:");
        for (size_t i = 0; i < labels_count(task->labels); i++) {
            waste_bytes label = labels_text(task->labels, i);
            buffer_append_text(text, "\n");
            buffer_append(text, label.data, label.size);
        }
    } else if (task_schema(task)) {  // spaced, as the grammar will have the answer
        buffer_append_text(text, "Answer with only JSON that fits this schema:\n");
        json_append(text, task_schema(task), JSON_REAL_PRECISION(15));
    } else {
        buffer_append_text(text, "Answer with only a JSON object.");
    }
}

// It goes in the system message, where every row shares it and every turn repeats it.
static bool add_instruction(waste_task *task) {
    json_t *first = json_array_get(task->history, 0), *content = json_object_get(first, "content");
    const json_t *role = json_object_get(first, "role");
    bool extends = is_text(role, "system") || is_text(role, "developer");
    buffer text = {0};
    if (extends) buffer_append(&text, json_string_value(content), json_string_length(content));
    if (text.size || (extends && json_array_size(content))) buffer_append_text(&text, "\n\n");
    write_instruction(task, &text);
    json_t *whole = text.failed ? NULL : json_stringn_nocheck(text.data, text.size);
    buffer_free(&text);
    int failed;
    if (!extends)
        failed = json_array_insert_new(task->history, 0, system_message(whole));
    else if (json_is_array(content))
        failed = json_array_append_new(content, text_part(whole));
    else
        failed = json_object_set(first, "content", whole);
    json_decref(whole);
    return !failed;
}

static size_t count_image_parts(const json_t *messages) {
    size_t count = 0;
    for (size_t m = 0; m < json_array_size(messages); m++) {
        const json_t *parts = json_object_get(json_array_get(messages, m), "content");
        for (size_t p = 0; p < json_array_size(parts); p++)
            count += is_image_part(json_array_get(parts, p));
    }
    return count;
}

bool prompt_prepare(waste_task *task, waste_error *error) {
    const task_options *o = &task->options;
    if (o->raw) return true;
    task->history = json_array();
    if (!task->history ||
        (o->system && json_array_append_new(task->history, system_message(o->system))) ||
        (o->messages && json_array_extend(task->history, o->messages)))
        return fail_memory(error);
    task->history_images = count_image_parts(task->history);
    if (task->grammar && chat_states_response_format(task->model->chat))
        task->talk.response_format = task->response_format;
    else if ((task->grammar || task->labels) && !add_instruction(task))
        return fail_memory(error);
    task->talk.added_messages = json_array_size(task->history) - json_array_size(o->messages);
    return true;
}

// ---- One prompt ----

// The tokenizer checks the text, and its message says where the fault is.
static json_t *user_turn(waste_bytes text, size_t images) {
    json_t *string = json_stringn_nocheck(text.size ? text.data : "", text.size);
    json_t *content = images ? json_array() : json_incref(string);
    bool ok = true;
    for (size_t i = 0; i < images; i++)
        ok &= json_array_append_new(content, json_pack("{ss}", "type", "image")) == 0;
    if (images && text.size) ok &= json_array_append_new(content, text_part(string)) == 0;
    json_t *turn = ok ? json_pack("{ss sO}", "role", "user", "content", content) : NULL;
    json_decref(content);
    json_decref(string);
    return turn;
}

static json_t *messages_for(const waste_task *task, const waste_input *input, waste_error *error) {
    if (input->image_count < task->history_images) {
        error_set(error, WASTE_BAD_INPUT, "\"messages\" has %zu image parts, but %zu images came",
                  task->history_images, input->image_count);
        return NULL;
    }
    size_t images = input->image_count - task->history_images;
    bool adds_turn = input->text.size || images || !json_array_size(task->options.messages);
    json_t *messages = json_array();
    if (json_array_extend(messages, task->history) == 0 &&
        (!adds_turn || json_array_append_new(messages, user_turn(input->text, images)) == 0))
        return messages;
    json_decref(messages);
    return (void)fail_memory(error), NULL;
}

static bool start_reply(job *j, const conversation *talk, waste_error *error) {
    if (j->task->goal != WASTE_GENERATE) return true;
    if (!model_open_text(j->model, error)) return false;
    j->reply = reply_new(j->model->chat, talk, j->task->stops);
    return j->reply || fail_memory(error);
}

static bool render_conversation(job *j, const waste_input *input, const chat_image *shapes,
                                prompt_tokens *prompt, waste_error *error) {
    const waste_model *model = j->model;
    conversation talk = j->task->talk;
    talk.context = model->settings.context;
    talk.images = shapes;
    talk.image_count = input->image_count;
    json_t *messages = messages_for(j->task, input, error);
    talk.messages = messages;
    bool ok =
        messages && chat_render(model->chat, &talk, prompt, error) && start_reply(j, &talk, error);
    json_decref(messages);
    return ok;
}

static bool render_text(job *j, const waste_input *input, prompt_tokens *prompt,
                        waste_error *error) {
    waste_model *model = j->model;
    if (!chat_check_size(input->text.size, model->settings.context, error) ||
        !model_open_text(model, error))
        return false;
    chat_image *shapes = input->image_count ? images_read(j, input, error) : NULL;
    if (input->image_count && !shapes) return false;
    bool ok = j->task->options.raw ? chat_render_raw(model->chat, input->text, shapes,
                                                     input->image_count, prompt, error) &&
                                         start_reply(j, NULL, error)
                                   : render_conversation(j, input, shapes, prompt, error);
    free(shapes);
    return ok;
}

static bool copy_ids(job *j, const waste_input *input, prompt_tokens *prompt, waste_error *error) {
    if (input->image_count) return fail(error, WASTE_INVALID, "token ids cannot come with images");
    if (!model_check_ids(j->model, input->ids, input->id_count, error)) return false;
    buffer_append(&prompt->ids, input->ids, input->id_count * sizeof *input->ids);
    prompt->stable = input->id_count;
    return (!prompt->ids.failed || fail_memory(error)) && start_reply(j, NULL, error);
}

static bool check_length(const job *j, waste_error *error) {
    size_t length = j->prompt_length, context = (size_t)j->model->settings.context;
    waste_goal goal = j->task->goal;
    if (goal == WASTE_PERPLEXITY && length < 2)
        return fail(error, WASTE_BAD_INPUT, "perplexity needs at least 2 tokens, not %zu", length);
    if (length == 0) return fail(error, WASTE_BAD_INPUT, "the prompt is empty");
    return length + (goal == WASTE_GENERATE) <= context ||
           fail(error, WASTE_BAD_INPUT, "the prompt is too long: %zu tokens, %s a context of %zu",
                length, length > context ? "for" : "which leaves no room for a reply in", context);
}

static bool make_keys(job *j, const prompt_tokens *prompt, waste_error *error) {
    j->keys = malloc(j->prompt_length * sizeof *j->keys);
    if (!j->keys) return fail_memory(error);
    for (size_t i = 0; i < j->prompt_length; i++) j->keys[i] = (uint64_t)job_ids(j)[i];
    images_place(j, (const size_t *)prompt->image_starts.data);
    j->digest = hash_bytes(0, j->keys, j->prompt_length * sizeof *j->keys);
    return true;
}

bool prompt_render(job *j, const waste_input *input, waste_error *error) {
    prompt_tokens prompt = {0};
    bool ok = (input->ids ? copy_ids : render_text)(j, input, &prompt, error);
    j->tokens = prompt.ids;
    prompt.ids = (buffer){0};
    j->prompt_length = job_length(j);
    j->stable = MIN(prompt.stable, j->prompt_length);
    ok = ok && check_length(j, error) && make_keys(j, &prompt, error);
    prompt_tokens_free(&prompt);
    return ok;
}
