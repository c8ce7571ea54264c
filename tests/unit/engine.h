// Running the tiny models through the public interface, failing the test on any error.
#pragma once

#include <string.h>

#include "check.h"
#include "waste.h"

static inline void *must(void *made, const waste_error *error) {
    if (!made) fprintf(stderr, "%s\n", error->message);
    CHECK(made);
    return made;
}

static inline waste_manifest *tiny_manifest(const char *name) {
    const char *shelf = getenv("WASTE_TEST_MODELS");
    char path[1024];
    snprintf(path, sizeof path, "%s/%s", shelf ? shelf : "build/models/tiny", name);
    waste_error error;
    return must(waste_manifest_read(path, &error), &error);
}

static inline waste_model *open_tiny(const char *name, const char *options) {
    waste_error error;
    waste_manifest *manifest = tiny_manifest(name);
    waste_model *model = must(waste_model_open(manifest, options, &error), &error);
    waste_manifest_free(manifest);
    return model;
}

static inline long long planned(const char *name, const char *options, const char *key) {
    waste_error error;
    waste_manifest *manifest = tiny_manifest(name);
    char *plan = must(waste_plan(manifest, options, &error), &error);
    long long bytes = strtoll(strchr(strstr(plan, key), ':') + 1, NULL, 10);
    waste_free(plan);
    waste_manifest_free(manifest);
    return bytes;
}

static inline void configure(const char *key, long long value) {
    char options[64];
    snprintf(options, sizeof options, "{\"%s\": %lld}", key, value);
    waste_error error;
    waste_free(must(waste_configure(options, &error), &error));
}

// The request holds the only reference to its task.
static inline waste_request *request_for(waste_model *model, waste_goal goal, const char *options,
                                         waste_input input) {
    waste_error error;
    waste_task *task = must(waste_task_new(model, goal, options, &error), &error);
    waste_request *request = must(waste_request_new(task, &input, &error), &error);
    waste_task_free(task);
    return request;
}

static inline waste_input text_input(const char *text) {
    return (waste_input){.text = {text, strlen(text)}};
}

// A digest of all that a request answered.
static inline uint64_t answer_of(waste_request *request) {
    const waste_result *r = waste_wait(request, -1);
    must(r->finish == WASTE_FINISH_ERROR ? NULL : request, &r->error);
    uint64_t hash = hash_bytes(r->finish, r->text.data, r->text.size);
    hash = hash_bytes(hash, r->logits, r->logit_count * sizeof(float));
    hash = hash_bytes(hash, &r->probability, sizeof r->probability);
    hash = hash_bytes(hash, &r->perplexity, sizeof r->perplexity);
    return hash_word(hash, (uint64_t)r->output_tokens);
}

static inline uint64_t answer_and_free(waste_request *request) {
    uint64_t answer = answer_of(request);
    waste_request_free(request);
    return answer;
}
