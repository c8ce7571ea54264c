// Attention over long contexts: against plain doubles, and the same bits however it is shared out.
#include <math.h>
#include <string.h>

#include "check.h"
#include "model/attention.h"

enum { BLOCKS = 100, POSITIONS = BLOCKS * ATTENTION_BLOCK, SPANS = 3, TOKENS = SPANS * 3 };
enum { HEADS = 24, KEY_WIDTH = 8, VALUE_WIDTH = 200, STRIDE = KEY_WIDTH + VALUE_WIDTH };

static float rows[BLOCKS + 1][2][ATTENTION_BLOCK][STRIDE], *blocks[BLOCKS], sinks[HEADS];
static float queries[TOKENS][HEADS][KEY_WIDTH];
typedef float outputs[TOKENS][HEADS][VALUE_WIDTH];

static void fill(void *floats, size_t bytes, float size) {
    for (size_t i = 0; i < bytes / sizeof(float); i++) ((float *)floats)[i] = size * random_float();
}

static void check_query(const attention_plan *plan, int token, int head, int end) {
    double total = plan->sinks ? exp(sinks[head]) : 0, blend[VALUE_WIDTH] = {0};
    for (int p = plan->window ? MAX(end - plan->window, 0) : 0; p < end; p++) {
        const float *row =
            rows[p / ATTENTION_BLOCK][head * plan->key_heads / HEADS][p % ATTENTION_BLOCK];
        double score = 0;
        for (int i = 0; i < KEY_WIDTH; i++) score += 0.5 * queries[token][head][i] * row[i];
        double share = exp(score);
        total += share;
        for (int i = 0; i < VALUE_WIDTH; i++) blend[i] += share * row[KEY_WIDTH + i];
    }
    const float *output = row_of(plan->outputs, token) + head * VALUE_WIDTH;
    for (int i = 0; i < VALUE_WIDTH; i++) CHECK(fabs(output[i] - blend[i] / total) < 4e-6);
}

static void attend_with(int threads, void *sums, attention_plan *plan, attention_span *spans,
                        int count, outputs *out) {
    waste_error error;
    workspace ws = {kernels_choose(&error), pool_new(threads, NULL, &error),
                    .attention_sums = sums};
    plan->outputs = (activations){memset(out, 0, sizeof *out), HEADS * VALUE_WIDTH};
    attend_spans(&ws, plan, spans, count);
    pool_free(ws.workers);
}

static attention_plan random_plan(void) {
    return (attention_plan){
        .memory = {NULL, 0, 0, KEY_WIDTH, STRIDE, KEY_WIDTH, VALUE_WIDTH, 0.5f},
        .key_head_stride = ATTENTION_BLOCK * STRIDE,
        .heads = HEADS,
        .key_heads = 1 + random_below(2),
        .queries = {queries[0][0], HEADS * KEY_WIDTH},
        .query_pitch = KEY_WIDTH,
        .output_pitch = VALUE_WIDTH,
        .window = random_below(4) ? 0 : 1 + random_below(1200),
        .sinks = random_below(2) ? sinks : NULL,
    };
}

// Half of them start just short of where a segment may end.
static attention_span random_span(int token) {
    int position = random_below(POSITIONS - 3), count = 1 + random_below(3);
    if (random_below(2)) position = MAX(position / 512 * 512 - 1, 0);
    return (attention_span){blocks, token, position, count,
                            .first_wanted = position + random_below(2) * random_below(count + 1)};
}

static void check_spans(void) {
    static _Alignas(64) uint8_t sums[ATTENTION_SUMS_BYTES];
    static outputs alone, shared;
    attention_plan plan = random_plan();
    attention_span spans[SPANS];
    int count = 1 + random_below(SPANS);
    for (int s = 0; s < count; s++) spans[s] = random_span(3 * s);
    attend_with(1, NULL, &plan, spans, count, &alone);
    for (const attention_span *s = spans; s < spans + count; s++)
        for (int p = s->first_wanted; p < s->position + s->count; p++)
            check_query(&plan, s->token + p - s->position, random_below(HEADS), p + 1);
    attend_with(1 + random_below(8), memset(sums, 0xFF, sizeof sums), &plan, spans, count, &shared);
    CHECK(memcmp(alone, shared, sizeof alone) == 0);
}

int main(void) {
    fill(rows, sizeof rows, 1), fill(queries, sizeof queries, 4), fill(sinks, sizeof sinks, 8);
    for (int b = 0; b < BLOCKS; b++) blocks[b] = rows[b][0][0];
    for (int round = 0; round < 24; round++) check_spans();
    return 0;
}
