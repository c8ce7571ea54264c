// A state that leaves the process and comes back gives the answers of one that never left.
#include "engine.h"

static const char FIRST[] = "Tell me something that takes more than one page of positions to say, "
                            "and then a few more words for good measure, if you please.";
static const char *const NEXT_TURN =
    "{\"max_tokens\": 6, \"temperature\": 1, \"messages\": [{\"role\": \"user\", \"content\": "
    "\"%s\"}, {\"role\": \"assistant\", \"content\": \"Very well.\"}]}";

typedef struct {
    size_t length;
    char *fixed, *rows;
} stored_state;

static waste_request *turn(waste_model *model, bool second, bool keep_state) {
    char options[512];
    snprintf(options, sizeof options, second ? NEXT_TURN : "{\"max_tokens\": 3}%.0s", FIRST);
    waste_input input = text_input(second ? "And then?" : FIRST);
    input.keep_state = keep_state;
    return request_for(model, WASTE_GENERATE, options, input);
}

static stored_state store(waste_request *request, waste_state_shape shape) {
    answer_of(request);
    waste_state *state = waste_request_state(request);
    CHECK(state && !waste_request_state(request));
    waste_request_free(request);
    size_t length = waste_state_length(state);
    stored_state s = {length, malloc(shape.fixed_bytes + 1), malloc(length * shape.row_bytes + 1)};
    if (shape.fixed_bytes) memcpy(s.fixed, waste_state_fixed(state), shape.fixed_bytes);
    waste_state_get_rows(state, 0, 5, s.rows);
    waste_state_get_rows(state, 5, length - 5, s.rows + 5 * shape.row_bytes);
    waste_state_free(state);
    return s;
}

static void restore(waste_request *request, const stored_state *s, waste_state_shape shape) {
    waste_error error;
    CHECK(!waste_state_new(request, 100000, &error) && error.status == WASTE_INVALID);
    waste_state *state = must(waste_state_new(request, s->length, &error), &error);
    if (shape.fixed_bytes) memcpy(waste_state_fixed(state), s->fixed, shape.fixed_bytes);
    waste_state_set_rows(state, 0, s->length, s->rows);
    waste_request_resume(request, state);
}

static void discard(stored_state s) {
    free(s.fixed);
    free(s.rows);
}

static void check_model(const char *name, const char *settings) {
    waste_model *model = open_tiny(name, settings);
    waste_state_shape shape = waste_model_state_shape(model);
    uint64_t fresh = answer_and_free(turn(model, true, false));
    waste_model_close(model);

    model = open_tiny(name, settings);
    stored_state first = store(turn(model, false, true), shape);
    CHECK(first.length > 64);
    waste_request *request = turn(model, true, true);
    CHECK(waste_request_resident(request) >= first.length);
    CHECK(answer_of(request) == fresh);
    stored_state second = store(request, shape);
    CHECK(second.length > first.length);
    CHECK(memcmp(first.rows, second.rows, first.length * shape.row_bytes) == 0);
    waste_model_close(model);

    model = open_tiny(name, settings);
    CHECK(waste_model_state_shape(model).tag == shape.tag);
    request = turn(model, true, true);
    CHECK(waste_request_resident(request) == 0);
    restore(request, &first, shape);
    CHECK(answer_of(request) == fresh);
    CHECK(waste_wait(request, 0)->cached_tokens == (int64_t)first.length);
    discard(store(request, shape));
    waste_model_close(model);

    model = open_tiny(name, "{\"precision\": \"exact\", \"context\": 512}");
    CHECK(waste_model_state_shape(model).tag != shape.tag);
    waste_model_close(model);
    discard(first);
    discard(second);
}

int main(void) {
    static const char *const MODELS[] = {"kimi-linear.waste", "llama", "gpt-oss", "k3"};
    for (size_t i = 0; i < sizeof MODELS / sizeof *MODELS; i++) {
        configure("budget", 1 << 30);
        check_model(MODELS[i], "{\"step_tokens\": 50}");
        configure("budget", planned(MODELS[i], "{\"context\": 4096}", "floor_bytes"));
        check_model(MODELS[i], "{\"context\": 4096}");
    }
    return 0;
}
