// The engine without SQLite, printing a reply as it is made.
//
//     cc engine.c $(pkg-config --cflags --libs waste) -o engine
//     ./engine MODEL 'What is the capital of Italy?'
#include <stdio.h>
#include <string.h>
#include <waste.h>

static bool print_reply(waste_request *request, waste_error *error) {
    waste_submit(&request, 1);
    waste_piece piece;
    while (waste_next_piece(request, -1, &piece) == WASTE_PIECE_READY) {
        fwrite(piece.text.data, 1, piece.text.size, stdout);
        fflush(stdout);
    }
    putchar('\n');
    const waste_result *result = waste_wait(request, -1);
    *error = result->error;
    return result->finish != WASTE_FINISH_ERROR;
}

int main(int argc, char **argv) {
    if (argc != 3) return fprintf(stderr, "usage: %s MODEL PROMPT\n", argv[0]), 2;
    const char *options = "{\"max_tokens\": 16}";
    waste_input input = {.text = {argv[2], strlen(argv[2])}};

    waste_error error;
    waste_manifest *manifest = waste_manifest_read(argv[1], &error);
    waste_model *model = manifest ? waste_model_open(manifest, NULL, &error) : NULL;
    waste_task *task = model ? waste_task_new(model, WASTE_GENERATE, options, &error) : NULL;
    waste_request *request = task ? waste_request_new(task, &input, &error) : NULL;
    bool ok = request && print_reply(request, &error);
    if (!ok) fprintf(stderr, "%s\n", error.message);

    waste_request_free(request);
    waste_task_free(task);
    waste_model_close(model);
    waste_manifest_free(manifest);
    return !ok;
}
