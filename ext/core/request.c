#include "core/request.h"

static bool list_images(call *c, cells images, buffer *list) {
    for (int i = 0; i < images.count; i++) {
        const cell *image = &images.items[i];
        if (image->type == CELL_NULL) continue;
        if (image->type != CELL_BLOB)
            return fail(&c->error, WASTE_BAD_INPUT,
                        "image %d must be a BLOB that holds an image file's bytes", i + 1);
        buffer_append(list, &image->bytes, sizeof image->bytes);
    }
    return !list->failed || fail_memory(&c->error);
}

waste_request *request_new(call *c, const task *t, waste_input input, cells images) {
    buffer list = {0};
    waste_request *request = NULL;
    if (list_images(c, images, &list)) {
        input.images = (const waste_bytes *)list.data;
        input.image_count = list.size / sizeof *input.images;
        request = waste_request_new(t->engine, &input, &c->error);
    }
    buffer_free(&list);
    return request;
}

waste_request *request_start(call *c, const task *t, waste_input input, cells images) {
    waste_request *request = request_new(c, t, input, images);
    if (request) waste_submit(&request, 1);
    return request;
}

const waste_result *request_wait(call *c, waste_request *request) {
    if (!request) return NULL;
    const waste_result *result;
    while (!(result = waste_wait(request, WAIT_MILLISECONDS)))
        if (!call_continue(c)) return NULL;
    if (result->finish != WASTE_FINISH_ERROR) return result;
    c->error = result->error;
    return NULL;
}

const waste_result *request_wait_whole(call *c, waste_request *request) {
    const waste_result *result = request_wait(c, request);
    if (!result || !result->cut_by_default) return result;
    error_set(&c->error, WASTE_BAD_INPUT,
              "the reply had not ended after %lld tokens; set max_tokens to allow more or to "
              "accept a cut reply, within the model's context",
              (long long)result->output_tokens);
    return NULL;
}

bool request_next_piece(call *c, waste_request *request, waste_piece *piece, bool *ended) {
    waste_piece_status status;
    while ((status = waste_next_piece(request, WAIT_MILLISECONDS, piece)) == WASTE_PIECE_PENDING)
        if (!call_continue(c)) return false;
    *ended = status == WASTE_PIECE_END;
    return true;
}

void result_cells(const waste_result *result, cell row[RESULT_COLUMN_COUNT]) {
    static const char *const FINISHES[] = {[WASTE_FINISH_STOP] = "stop",
                                           [WASTE_FINISH_LENGTH] = "length",
                                           [WASTE_FINISH_TOOL_CALLS] = "tool_calls",
                                           [WASTE_FINISH_ERROR] = "error"};
    bool ok = result->finish != WASTE_FINISH_ERROR;
    row[RESULT_TEXT] = ok ? cell_text(result->text) : NULL_CELL;
    row[RESULT_PROBABILITY] = ok ? cell_real(result->probability) : NULL_CELL;
    row[RESULT_REASONING] = result->reasoning.size ? cell_text(result->reasoning) : NULL_CELL;
    row[RESULT_TOOL_CALLS] = cell_string(result->tool_calls);
    row[RESULT_FINISH] = cell_string(FINISHES[result->finish]);
    row[RESULT_PROMPT_TOKENS] = cell_integer(result->prompt_tokens);
    row[RESULT_CACHED_TOKENS] = cell_integer(result->cached_tokens);
    row[RESULT_OUTPUT_TOKENS] = cell_integer(result->output_tokens);
    row[RESULT_ERROR] = ok ? NULL_CELL : cell_string(result->error.message);
}
