// The waste engine: runs language models whose experts are streamed from disk.
//
// A manifest describes a model, a model runs tasks, and a task applied to one input is a request.
// Requests from all threads join one running batch per model, and nothing but the request decides
// its answer.
//
// Options are JSON objects, or NULL for the defaults. A call that can fail returns false or NULL
// and fills `error`. Text is UTF-8, and a `char *` result is the caller's to pass to waste_free().
// Every call is thread-safe, but a request or a state belongs to one thread at a time. Functions
// that free accept NULL.
#ifndef WASTE_H
#define WASTE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define WASTE_VERSION "0.1.0"

typedef enum {
    WASTE_OK,
    WASTE_INVALID,      // an option or argument is wrong
    WASTE_BAD_INPUT,    // this input is at fault; others may well succeed
    WASTE_UNSUPPORTED,  // a model or feature that is not implemented
    WASTE_DAMAGED,      // a model's files are malformed, or changed since its manifest was read
    WASTE_IO,
    WASTE_NO_MEMORY,  // the system's or the budget's
    WASTE_CANCELLED,
} waste_status;

typedef struct {
    waste_status status;
    char message[1024];
} waste_error;

typedef struct {
    const void *data;
    size_t size;
} waste_bytes;

void waste_free(void *memory);

// Sets `budget`, `threads` and `cpus` for the process and gives all three as JSON. A null restores
// the default.
char *waste_configure(const char *options, waste_error *error);

// ---- Manifests: plain data, with every array and string from malloc(). ----

typedef struct {
    char *name;  // within the model's folder
    int64_t bytes;
    int64_t modified;  // nanoseconds since 1970
} waste_file;

typedef struct {
    char *name;
    char format[12];  // a safetensors type such as "BF16", or a container's such as "Q4G"
    int rank;
    int64_t shape[5];
    int file;  // an index into `files`
    int64_t offset;
    int group;  // weights per scale, or 0 when there are no scales
    int64_t scale_offset;
    int64_t checksum;  // CRC-32 of the values and then the scales, or -1
} waste_tensor;

typedef struct {
    int layer;
    int file;
    int experts;
    int64_t stride;
    int codebook_base;
} waste_bank;

typedef struct {
    char *path;     // the model's folder, absolute
    char *config;   // JSON: the architecture, as published
    char *storage;  // JSON: `kind` ("container" or "safetensors") and how it encodes weights
    waste_file *files;
    waste_tensor *tensors;
    waste_bank *banks;
    size_t file_count, tensor_count, bank_count;
} waste_manifest;

// Describes a container or a safetensors folder, and checks that this engine can run it.
waste_manifest *waste_manifest_read(const char *path, waste_error *error);
void waste_manifest_free(waste_manifest *manifest);

// The memory that a model needs, as JSON. Takes the options of a model and of the process.
char *waste_plan(const waste_manifest *manifest, const char *options, waste_error *error);

// ---- Converting and verifying: long calls, on threads of their own. ----

typedef struct {
    int64_t done, total;  // weights
    int64_t skipped;      // the part of `done` that an earlier call did
} waste_progress;

// `report`, unless NULL, is called many times a second on the caller's thread. False cancels.
typedef struct {
    bool (*report)(void *context, const waste_progress *progress);
    void *context;
} waste_observer;

// Writes a checkpoint as a container in the folder `target`, and gives a summary as JSON.
// Options: `experts`, `trunk`, `threads`. After any failure, the same call resumes the work.
char *waste_convert(const waste_manifest *source, const char *target, const char *options,
                    waste_observer observer, waste_error *error);

typedef struct {
    char *name;         // of a tensor, an expert's record or one of its matrices
    int layer, expert;  // -1 in the trunk
    char *problem;      // NULL if it is sound
    int64_t weights;
    double weight_error;  // relative to the source, in the Frobenius norm; NaN if unknown
} waste_finding;

typedef struct {
    waste_finding *items;
    size_t count;
} waste_findings;

// Reads every weight, and finds each damaged part. With a `source`, it lists the sound ones too.
bool waste_verify(const waste_manifest *model, const waste_manifest *source,
                  waste_observer observer, waste_findings *findings, waste_error *error);
void waste_findings_free(waste_findings *findings);

// ---- Models ----

typedef struct waste_model waste_model;

// Options: `context`, `precision`, `verify`, `direct_io`, `lookahead`, `step_tokens`. Opening an
// equal manifest with equal options shares one model. Weights are read when a request first needs
// them. In the child of a fork(), a model opened by the parent only gives errors.
waste_model *waste_model_open(const waste_manifest *manifest, const char *options,
                              waste_error *error);
void waste_model_close(waste_model *model);

typedef struct {
    bool loaded;
    const char *kernels;
    bool direct_io;
    int64_t memory_bytes;
    int64_t prompt_tokens, cached_tokens, output_tokens;
    int64_t steps;  // passes of the network, each over any number of tokens
    int64_t expert_hits, expert_misses, bytes_read;
    double load_seconds, busy_seconds;
    // Where the busy time went.
    double read_wait_seconds, expert_seconds, trunk_seconds, mixer_seconds, head_seconds,
        sampling_seconds;
} waste_stats;

waste_stats waste_model_stats(waste_model *model);

typedef struct {
    int layer, expert;
    float heat;
} waste_hot_expert;

// The experts in most demand, hottest first. Returns how many it wrote.
size_t waste_model_hot_experts(waste_model *model, waste_hot_expert *experts, size_t capacity);
// Names experts to read into the cache when the weights are next loaded.
bool waste_model_warm(waste_model *model, const waste_hot_expert *experts, size_t count,
                      waste_error *error);

// With `markup`, the text of a control token becomes that token. Free `*ids` with waste_free().
bool waste_tokenize(waste_model *model, waste_bytes text, bool markup, int32_t **ids, size_t *count,
                    waste_error *error);
char *waste_detokenize(waste_model *model, const int32_t *ids, size_t count, size_t *size,
                       waste_error *error);

// ---- Tasks and requests ----

typedef enum {
    WASTE_GENERATE,    // a reply
    WASTE_LOGITS,      // the logits after the prompt
    WASTE_PERPLEXITY,  // of the input as raw text
} waste_goal;

typedef struct waste_task waste_task;
typedef struct waste_request waste_request;
typedef struct waste_state waste_state;

// Checks the generation options and compiles their constraint, once for any number of inputs.
waste_task *waste_task_new(waste_model *model, waste_goal goal, const char *options,
                           waste_error *error);
// Requests keep their task alive, and tasks their model.
void waste_task_free(waste_task *task);
// How many requests to keep submitted for the batch to stay full. Falls as it sees large ones.
size_t waste_task_appetite(const waste_task *task);

typedef struct {
    waste_bytes text;  // with `messages`, an empty text adds no turn
    // Encoded files: first those for the image parts of `messages`, then those ahead of the text.
    const waste_bytes *images;
    size_t image_count;
    const int32_t *ids;  // when set, the whole prompt; no tokenizer is needed
    size_t id_count;
    bool background;  // yields to requests that someone is waiting for
    bool keep_state;  // see waste_request_state()
} waste_input;

// Renders the prompt and copies what it needs of the input. Nothing runs yet.
waste_request *waste_request_new(waste_task *task, const waste_input *input, waste_error *error);
// Queues requests together, so that they can share their first step.
void waste_submit(waste_request *const *requests, size_t count);
// Cancels the request if it is still running. Does not wait for it.
void waste_request_free(waste_request *request);

typedef enum {
    WASTE_FINISH_STOP,
    WASTE_FINISH_LENGTH,
    WASTE_FINISH_TOOL_CALLS,
    WASTE_FINISH_ERROR,
} waste_finish;

typedef struct {
    waste_finish finish;
    waste_error error;
    waste_bytes text, reasoning;
    const char *tool_calls;             // a JSON array in OpenAI's form, or NULL
    double probability;                 // of the chosen label among the labels; NaN without labels
    const double *label_probabilities;  // in the order of the labels
    bool cut_by_default;                // a limit that the caller did not set ended the reply
    int64_t prompt_tokens, cached_tokens, output_tokens;
    const float *logits;
    size_t logit_count;
    double perplexity;
} waste_result;

// The result, valid until the request is freed, or NULL if it is not ready within the time.
// A negative time has no end. Waiting submits a request that is not yet submitted.
const waste_result *waste_wait(waste_request *request, int milliseconds);

typedef enum { WASTE_CHANNEL_TEXT, WASTE_CHANNEL_REASONING } waste_channel;

typedef struct {
    waste_channel channel;
    waste_bytes text;  // whole characters; valid until the next call on the request
} waste_piece;

typedef enum { WASTE_PIECE_READY, WASTE_PIECE_PENDING, WASTE_PIECE_END } waste_piece_status;

// The reply as it is made. After WASTE_PIECE_END, waste_wait() returns at once.
waste_piece_status waste_next_piece(waste_request *request, int milliseconds, waste_piece *piece);

// ---- States: what a model has computed for a prefix, for keeping outside the process. ----

typedef struct {
    uint64_t tag;        // differs between weights, precisions, kernel sets and builds
    size_t fixed_bytes;  // the recurrent part, which stands for the whole prefix
    size_t row_bytes;    // the attention part of each position
} waste_state_shape;

waste_state_shape waste_model_state_shape(waste_model *model);

// One key per position of the prompt: the token's id, or a digest where an image stands.
const uint64_t *waste_request_keys(const waste_request *request, size_t *count);
// How many leading positions of the prompt are in memory already.
size_t waste_request_resident(waste_request *request);

// After a request with `keep_state` finishes: the state for as much of its prompt as the next turn
// of the conversation will repeat, or NULL if there is none. The caller frees it.
waste_state *waste_request_state(waste_request *request);
// An unfilled state for the first `length` positions of a request that is not yet submitted.
waste_state *waste_state_new(waste_request *request, size_t length, waste_error *error);
// Starts the request from a state made for it and filled. Takes the state.
void waste_request_resume(waste_request *request, waste_state *state);
void waste_state_free(waste_state *state);

size_t waste_state_length(const waste_state *state);
void *waste_state_fixed(waste_state *state);
void waste_state_get_rows(const waste_state *state, size_t first, size_t count, void *rows);
void waste_state_set_rows(waste_state *state, size_t first, size_t count, const void *rows);

#ifdef __cplusplus
}
#endif

#endif
