// Writes random values for schemas, with no model, and times the masks.
//
//     grammar_probe TOKENIZER_FOLDER VOCABULARY VALUES_PER_SCHEMA < one schema a line
//
// Prints a line for each value, "!" and the error for a refused schema, or "?" for an unfinished
// value. The times go to stderr.
#include "check.h"

#include <time.h>

#include "base/numbers.h"
#include "constrain/grammar.h"

enum { MAX_STEPS = 300, MAX_VOCABULARY = 1 << 18, MAX_LINE = 1 << 22 };

static waste_error error;
static tokenizer *tokens;
static int vocabulary;
static struct {
    double total, worst;
    long count;
} masks;

// A uniform pick would almost never end a string, so some picks are among the single bytes, and
// some of those among the ones that close something.
static int32_t pick_token(const uint64_t *mask) {
    static int32_t allowed[MAX_VOCABULARY];
    for (int taste = random_below(4);; taste++) {
        int count = 0;
        for (int32_t id = 0; id < vocabulary; id++) {
            if (!(mask[id / 64] >> id % 64 & 1)) continue;
            waste_bytes piece = tokenizer_piece(tokens, id);
            if (taste > 1 || (piece.size == 1 && (taste || strchr("\"]}@", *(char *)piece.data))))
                allowed[count++] = id;
        }
        if (count || taste > 1) return count ? allowed[random_below(count)] : -1;
    }
}

// Returns false when the value has ended.
static bool take_step(matcher *m, buffer *ids) {
    static uint64_t mask[MAX_VOCABULARY / 64];
    size_t taken = ids->size / sizeof(int32_t);
    clock_t start = clock();
    CHECK(matcher_forced(m, ids, &error));
    for (; taken < ids->size / sizeof(int32_t); taken++)
        CHECK(matcher_accept(m, ((int32_t *)ids->data)[taken], &error));
    CHECK(matcher_mask(m, mask, &error));
    double seconds = (double)(clock() - start) / CLOCKS_PER_SEC;
    masks.total += seconds;
    masks.worst = MAX(masks.worst, seconds);
    masks.count++;
    int32_t id = pick_token(mask);
    CHECK((id < 0) == matcher_must_end(m));
    if (id < 0 || (matcher_may_end(m) && random_below(3) == 0)) return false;
    CHECK(matcher_accept(m, id, &error));
    buffer_append(ids, &id, sizeof id);
    return true;
}

static void print_value(grammar *rules) {
    matcher *m = matcher_new(rules);
    buffer ids = {0};
    for (int step = 0; step < MAX_STEPS && take_step(m, &ids);) step++;
    for (size_t i = 0; matcher_may_end(m) && i < ids.size / sizeof(int32_t); i++) {
        waste_bytes piece = tokenizer_piece(tokens, ((int32_t *)ids.data)[i]);
        fwrite(piece.data, 1, piece.size, stdout);
    }
    puts(matcher_may_end(m) ? "" : "?");
    buffer_free(&ids);
    matcher_free(m);
}

int main(int argc, char **argv) {
    CHECK(argc == 4 && (vocabulary = atoi(argv[2])) <= MAX_VOCABULARY);
    CHECK((tokens = tokenizer_open(argv[1], vocabulary, &error)));
    lexicon *words = lexicon_new(tokens, vocabulary, &error);
    static char line[MAX_LINE];
    while (fgets(line, sizeof line, stdin)) {
        json_t *schema = json_parse(line, strlen(line), WASTE_INVALID, &error);
        grammar *rules = schema ? grammar_new(schema, words, &error) : NULL;
        for (int i = atoi(argv[3]); i > 0; i--) {
            if (rules)
                print_value(rules);
            else
                printf("!%s\n", error.message);
        }
        grammar_free(rules);
        json_decref(schema);
    }
    fprintf(stderr, "%ld steps: %.0f us on average, %.0f us at worst; the lexicon takes %zu KiB\n",
            masks.count, 1e6 * masks.total / (double)MAX(masks.count, 1), 1e6 * masks.worst,
            lexicon_memory(words) / 1024);
    lexicon_free(words);
    tokenizer_close(tokens);
}
