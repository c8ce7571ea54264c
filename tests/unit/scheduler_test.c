// Nothing but the request decides its answer: not its neighbours, the threads that ask, the
// budget, another model, nor a request that is cancelled beside it.
#include <pthread.h>
#include <unistd.h>
#ifndef _WIN32
#include <sys/wait.h>
#endif

#include "base/numbers.h"
#include "engine.h"
#include "os/static_lock.h"

enum { CASES = 24, THREADS = 8 };

static const char *const MODELS[] = {"kimi-linear.waste", "llama"};
static const char *const SETTINGS = "{\"context\": 320}";

static const struct {
    waste_goal goal;
    const char *options;
} TASKS[] = {
    {WASTE_GENERATE, "{\"max_tokens\": 12}"},
    {WASTE_GENERATE, "{\"max_tokens\": 70, \"temperature\": 1}"},
    {WASTE_GENERATE, "{\"max_tokens\": 9, \"temperature\": 1, \"top_p\": 0.9}"},
    {WASTE_GENERATE, "{\"labels\": [\"qz1\", \"qz2\", \"xj\", \"xjk\", \"v\"]}"},
    {WASTE_GENERATE, "{\"schema\": {\"type\": \"array\", \"items\": {\"type\": \"boolean\"}, "
                     "\"minItems\": 3, \"maxItems\": 5}}"},
    {WASTE_GENERATE, "{\"max_tokens\": 1}"},
    {WASTE_LOGITS, NULL},
    {WASTE_PERPLEXITY, NULL},
};

static waste_model *models[COUNT_OF(MODELS)];
static uint64_t expected[COUNT_OF(MODELS)][CASES];

static waste_request *request_case(waste_model *model, int index, bool background) {
    char text[200];
    snprintf(text, sizeof text, "Every prompt starts with these very words. %s %d%.*s",
             index % 3 ? "Most go on alike for a while," : "", index, index * 2,
             "; and some of them ramble on for longer than others do");
    waste_input input = text_input(text);
    input.background = background;
    size_t task = (size_t)index % COUNT_OF(TASKS);
    return request_for(model, TASKS[task].goal, TASKS[task].options, input);
}

// Each on a model of its own, so that it finds nothing to reuse.
static void answer_alone(size_t m) {
    for (int i = 0; i < CASES; i++) {
        waste_model *model = open_tiny(MODELS[m], SETTINGS);
        expected[m][i] = answer_and_free(request_case(model, i, false));
        CHECK(waste_model_stats(model).cached_tokens == 0);
        waste_model_close(model);
    }
}

static void check_batch(size_t m, const char *settings, bool reuses) {
    waste_model *model = open_tiny(MODELS[m], settings);
    waste_request *requests[CASES];
    for (int i = 0; i < CASES; i++) requests[i] = request_case(model, i, i % 5 == 0);
    waste_submit(requests, CASES);
    for (int i = 0; i < CASES; i++) CHECK(answer_and_free(requests[i]) == expected[m][i]);
    CHECK(!reuses || waste_model_stats(model).cached_tokens > CASES * 20);
    waste_model_close(model);
}

static void drain_pieces(waste_request *request) {
    char text[4096];
    size_t size = 0;
    waste_piece piece;
    for (waste_piece_status s; (s = waste_next_piece(request, 1, &piece)) != WASTE_PIECE_END;) {
        if (s == WASTE_PIECE_PENDING) continue;
        memcpy(text + size, piece.text.data, piece.text.size);
        size += piece.text.size;
    }
    waste_bytes whole = waste_wait(request, 0)->text;
    CHECK(whole.size == size && memcmp(whole.data, text, size) == 0);
}

static long long least_budget, most_budget;

static void *ask_at_random(void *argument) {
    uint64_t dice = (uintptr_t)argument;
    for (int round = 0; round < 12; round++) {
        dice = hash_word(dice, 1);
        size_t m = dice % COUNT_OF(MODELS);
        int index = (int)(dice >> 8 & 0xFFFF) % CASES;
        waste_request *pair[] = {request_case(models[m], index, dice >> 30 & 1),
                                 request_case(models[m], (index + 1) % CASES, false)};
        waste_submit(pair, 2);
        waste_wait(pair[1], (int)(dice >> 31 & 1));
        waste_request_free(pair[1]);
        if (dice >> 32 & 1) drain_pieces(pair[0]);
        CHECK(answer_and_free(pair[0]) == expected[m][index]);
        CHECK(waste_model_stats(models[m]).memory_bytes <= most_budget);
        if (dice >> 40 & 3) continue;
        configure("budget",
                  least_budget + (long long)(dice >> 16) % (most_budget - least_budget + 1));
        configure("threads", 1 + (long long)(dice >> 50) % 3);
    }
    return NULL;
}

static void check_threads(long long least, long long most) {
    least_budget = least;
    configure("budget", most_budget = most);
    for (size_t m = 0; m < COUNT_OF(MODELS); m++) models[m] = open_tiny(MODELS[m], SETTINGS);
    pthread_t threads[THREADS];
    for (uintptr_t i = 0; i < THREADS; i++)
        CHECK(!pthread_create(&threads[i], NULL, ask_at_random, (void *)(i + (uintptr_t)most)));
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);
    CHECK(waste_model_stats(models[0]).memory_bytes + waste_model_stats(models[1]).memory_bytes <=
          most);
    for (size_t m = 0; m < COUNT_OF(MODELS); m++) waste_model_close(models[m]);
}

static void check_equal_requests(void) {
    waste_error error;
    waste_model *model = open_tiny("llama", SETTINGS);
    waste_task *task =
        must(waste_task_new(model, WASTE_GENERATE, TASKS[1].options, &error), &error);
    waste_input input = text_input("Again");
    waste_request *requests[3];
    for (int i = 0; i < 3; i++) requests[i] = must(waste_request_new(task, &input, &error), &error);
    waste_submit(requests, 2);
    waste_request_free(requests[0]);  // the second goes on without it
    CHECK(answer_of(requests[1]) == answer_of(requests[2]));
    const waste_result *late = waste_wait(requests[2], 0);
    CHECK(late->cached_tokens == late->prompt_tokens);
    CHECK(waste_model_stats(model).output_tokens == late->output_tokens);
    for (int i = 1; i < 3; i++) waste_request_free(requests[i]);
    waste_task_free(task);
    waste_model_close(model);
}

static int64_t steps_for(const char *name, const char *options, const char *text) {
    waste_model *model = open_tiny(name, NULL);
    answer_and_free(request_for(model, WASTE_GENERATE, options, text_input(text)));
    int64_t steps = waste_model_stats(model).steps;
    waste_model_close(model);
    return steps;
}

static void check_steps_saved(void) {
    char prompt[513] = {0};
    memset(prompt, '~', 512);
    const char *const kimi = MODELS[0];
    CHECK(steps_for(kimi, "{\"max_tokens\": 1}", prompt) == 1);
    CHECK(steps_for(kimi, "{\"labels\": [\"qz\", \"qzx\", \"v\"]}", "Which?") == 1);
    CHECK(steps_for(kimi, TASKS[3].options, "Which?") == 2);
    CHECK(steps_for(kimi, "{\"schema\": {\"const\": \"a long and certain answer\"}}", "?") <= 2);
    // Random weights soon loop, which drafts foresee.
    CHECK(steps_for("llama", "{\"max_tokens\": 300}", "Go on") < 250);
}

static void check_interactive_goes_first(void) {
    enum { ROWS = 200 };
    waste_model *model = open_tiny("llama", "{\"step_tokens\": 16}");
    waste_request *rows[ROWS + 1];
    for (int i = 0; i <= ROWS; i++) rows[i] = request_case(model, i % CASES, i < ROWS);
    waste_submit(rows, ROWS + 1);
    CHECK(answer_of(rows[ROWS]) == expected[1][ROWS % CASES]);
    CHECK(!waste_wait(rows[ROWS - 1], 0));
    waste_model_close(model);  // the requests keep it open, and freeing them cancels them
    for (int i = 0; i <= ROWS; i++) waste_request_free(rows[i]);
}

#if !defined(__SANITIZE_THREAD__) && !defined(_WIN32)
static void check_fork_with_a_lock_held(void) {
    static static_lock lock;
    CHECK(static_lock_take(&lock));
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        CHECK(static_lock_take(&lock));
        static_lock_release(&lock);
        _exit(static_lock_take(&lock));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    static_lock_release(&lock);
}
#endif

static void check_fork(void) {
// ThreadSanitizer cannot start threads in the child of a threaded process.
#if !defined(__SANITIZE_THREAD__) && !defined(_WIN32)
    check_fork_with_a_lock_held();
    waste_model *model = open_tiny("llama", SETTINGS);
    waste_request *running = request_case(model, 1, false);
    waste_submit(&running, 1);
    pid_t child = fork();
    if (child == 0) {
        alarm(60);
        waste_error error;
        CHECK(strstr(waste_wait(running, -1)->error.message, "forked"));
        CHECK(!waste_task_new(model, WASTE_LOGITS, NULL, &error) &&
              strstr(error.message, "forked"));
        waste_request_free(running);
        waste_model_close(model);
        CHECK(answer_and_free(request_case(open_tiny("llama", SETTINGS), 1, false)) ==
              expected[1][1]);
        _exit(0);
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    CHECK(answer_and_free(running) == expected[1][1]);
    waste_model_close(model);
#endif
}

int main(void) {
    long long floors[COUNT_OF(MODELS)];
    for (size_t m = 0; m < COUNT_OF(MODELS); m++) {
        floors[m] = planned(MODELS[m], SETTINGS, "floor_bytes");
        configure("budget", GIB);
        answer_alone(m);
        check_batch(m, SETTINGS, true);
        check_batch(m, "{\"step_tokens\": 7}", true);
        for (long long extra = 0; extra <= 2 * MIB; extra = extra * 4 + 100 * KIB) {
            configure("budget", floors[m] + extra);
            check_batch(m, SETTINGS, false);
        }
    }
    check_threads(GIB, GIB);
    // From where the two must take turns to where both have a little to spare.
    check_threads(MAX(floors[0], floors[1]) + MIB, floors[0] + floors[1] + 4 * MIB);
    check_threads(floors[0] + floors[1], floors[0] + floors[1] + MIB);
    configure("budget", GIB);
    check_equal_requests();
    check_steps_saved();
    check_interactive_goes_first();
    check_fork();
    return 0;
}
