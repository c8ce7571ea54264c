// Chooses among labels without generating.
//
// Each label is tokenized alone, and the labels form a tree of tokens. At each fork, the logits of
// the tokens that lead on go through a softmax of their own; where a label ends at the fork, the
// model's end tokens join in and their shares, added up, are that label's. A label's probability
// is the product of its shares along the way.
//
// Only forks need the model, so it runs a few paths from the root that pass through all of them.
// When the labels start with distinct tokens, there is one path, and it is empty.
#pragma once

#include "model/network.h"
#include "text/chat.h"

typedef struct label_set label_set;

// `labels` is an array of strings, numbers or booleans. The chat format must outlive the set.
label_set *labels_new(const json_t *labels, const tokenizer *t, const chat_format *chat,
                      waste_error *error);
void labels_free(label_set *set);

size_t labels_count(const label_set *set);
// In the caller's order.
waste_bytes labels_text(const label_set *set, size_t index);
size_t labels_token_count(const label_set *set, size_t index);

size_t labels_path_count(const label_set *set);
// No path is longer than LEAST_STEP_TOKENS.
const int32_t *labels_path(const label_set *set, size_t path, size_t *length);

// Takes the hidden state after `depth` tokens of a path, and adds to each label's log-probability.
bool labels_score(const label_set *set, size_t path, size_t depth, network *net,
                  const float *hidden, double *scores, waste_error *error);
// Turns the finished scores into probabilities, and gives the first of the likeliest.
size_t labels_choose(const label_set *set, double *scores);
