#include "constrain/regex.h"

#include <string.h>

#include "base/numbers.h"

enum { MAX_NESTING = 32, NO_LIMIT = -1 };

typedef unsigned __int128 ascii_set;

#define ONLY(c) ((ascii_set)1 << (c))
#define RANGE(first, last) ((ONLY(last) - ONLY(first)) | ONLY(last))
#define DIGITS RANGE('0', '9')
#define ANYTHING ((symbol_set){~(ascii_set)0, true})

typedef struct {
    const char *at, *end;
    buffer *nodes;
    int dropped;  // nodes that a count of zero took back; they cost as much to make as the rest
    const char *problem;  // sticky
} reader;

// The ASCII members of a class, and whether it holds all other characters, or may hold any.
typedef struct {
    ascii_set ascii;
    bool all_others, some_others;
} character_class;

static void refuse(reader *r, const char *problem) {
    if (!r->problem) r->problem = problem;
    r->at = r->end;
}

static bool skip(reader *r, const char *text) {
    size_t size = strlen(text);
    if ((size_t)(r->end - r->at) < size || memcmp(r->at, text, size) != 0) return false;
    r->at += size;
    return true;
}

static bool next_is_one_of(const reader *r, const char *characters) {
    return r->at < r->end && *r->at && strchr(characters, *r->at);
}

static int node_count(const reader *r) {
    return (int)(r->nodes->size / sizeof(regex_node));
}

static regex_node *node_at(const reader *r, int index) {
    return (regex_node *)r->nodes->data + index;
}

static bool grow(reader *r, int count) {
    if (node_count(r) + r->dropped + count > REGEX_MAX_NODES) refuse(r, "it is too large");
    if (!r->problem && !buffer_extend(r->nodes, count * sizeof(regex_node))) refuse(r, "memory");
    return !r->problem;
}

static void insert(reader *r, int index, regex_node node) {
    int after = node_count(r) - index;
    if (!grow(r, 1)) return;
    memmove(node_at(r, index + 1), node_at(r, index), after * sizeof node);
    *node_at(r, index) = node;
}

static void add(reader *r, regex_kind kind, int offset) {
    insert(r, node_count(r), (regex_node){.kind = kind, .offset = offset});
}

// Makes the nodes from `first` on match between `least` and `most` times.
static void repeat(reader *r, int first, int least, int most) {
    int size = node_count(r) - first, copies = most == NO_LIMIT ? least + 1 : most;
    if (r->problem || size == 0) return;
    if (copies == 0) {
        r->dropped += size;
        buffer_truncate(r->nodes, first * sizeof(regex_node));
    }
    for (int copy = 1; copy < copies && grow(r, size); copy++)
        memcpy(node_at(r, first + copy * size), node_at(r, first), size * sizeof(regex_node));
    if (most == NO_LIMIT) add(r, REGEX_JUMP, -size - 1);
    for (int copy = copies - 1; copy >= least && !r->problem; copy--) {
        int start = first + copy * size;
        insert(r, start, (regex_node){.kind = REGEX_FORK, .offset = node_count(r) + 1 - start});
    }
}

static void add_symbols(reader *r, symbol_set symbols, int least, int most) {
    int first = node_count(r);
    insert(r, first, (regex_node){.kind = REGEX_SYMBOL, .symbols = symbols});
    repeat(r, first, least, most);
}

static character_class negated(character_class c) {
    return (character_class){~c.ascii, !c.some_others, !c.all_others};
}

// Reads a character or an escape. `*single` becomes the character, or -1 for a class such as \d.
static character_class read_member(reader *r, int *single) {
    static const struct {
        const char *letters;
        ascii_set ascii;
    } classes[] = {{"dD", DIGITS},
                   {"wW", DIGITS | RANGE('a', 'z') | RANGE('A', 'Z') | ONLY('_')},
                   {"sS", RANGE('\t', '\r') | ONLY(' ')}};
    bool escaped = skip(r, "\\");
    int c = r->at < r->end ? (uint8_t)*r->at++ : -1;
    *single = -1;
    for (size_t i = 0; escaped && i < COUNT_OF(classes); i++) {
        character_class found = {.ascii = classes[i].ascii, .some_others = true};
        if (c == classes[i].letters[0]) return found;
        if (c == classes[i].letters[1]) return negated(found);
    }
    if (c < 0 || c >= PATTERN_NON_ASCII) {
        refuse(r, c < 0 ? "it is cut short" : "it names a character outside ASCII");
        return (character_class){0};
    }
    if (escaped && (c == 'n' || c == 'r' || c == 't'))
        c = c == 'n' ? '\n' : c == 'r' ? '\r' : '\t';
    else if (escaped && (DIGITS | RANGE('a', 'z') | RANGE('A', 'Z')) & ONLY(c))
        refuse(r, "it has an escape other than \\d \\w \\s \\D \\W \\S \\n \\r \\t or punctuation");
    *single = c;
    return (character_class){.ascii = ONLY(c)};
}

static character_class read_class(reader *r) {
    bool negate = skip(r, "^");
    character_class all = {0};
    if (next_is_one_of(r, "]")) refuse(r, "a class starts with ]");
    while (!r->problem && !skip(r, "]")) {
        int first, last;
        character_class member = read_member(r, &first);
        if (r->end - r->at > 1 && r->at[1] != ']' && skip(r, "-")) {
            read_member(r, &last);
            if (first < 0 || last < first)
                refuse(r, "a range is malformed");
            else
                member.ascii = RANGE(first, last);
        }
        all.ascii |= member.ascii;
        all.some_others |= member.some_others;
    }
    return negate ? negated(all) : all;
}

static int read_count(reader *r) {
    int count = NO_LIMIT;
    while (next_is_one_of(r, "0123456789")) {
        count = MAX(count, 0) * 10 + (*r->at++ - '0');
        count = MIN(count, REGEX_MAX_NODES);
    }
    return count;
}

static void read_quantifier(reader *r, int first) {
    if (!next_is_one_of(r, "*+?{")) return;
    char sign = *r->at++;
    int least = sign == '+', most = sign == '?' ? 1 : NO_LIMIT;
    if (sign == '{') {
        least = read_count(r);
        most = skip(r, ",") ? read_count(r) : least;
        if (!skip(r, "}") || least < 0 || (most != NO_LIMIT && most < least))
            refuse(r, "a count in braces is malformed");
    }
    skip(r, "?");  // laziness does not change which texts match
    repeat(r, first, least, most);
}

static void read_alternatives(reader *r, int depth);

static void read_group(reader *r, int depth) {
    if (depth == MAX_NESTING) refuse(r, "its groups nest too deeply");
    if (r->problem) return;
    read_alternatives(r, depth + 1);
    if (!skip(r, ")")) refuse(r, "a group is not closed");
}

static void read_atom(reader *r, int depth) {
    if (skip(r, "(?:") || skip(r, "(")) {
        if (next_is_one_of(r, "?")) refuse(r, "it has a flag, a named group or a lookaround");
        read_group(r, depth);
    } else if (next_is_one_of(r, "^$")) {
        add(r, *r->at++ == '^' ? REGEX_START : REGEX_END, 0);
    } else if (next_is_one_of(r, "*+?{")) {
        refuse(r, "a quantifier has nothing to repeat");
    } else if (skip(r, ".")) {
        add_symbols(r, (symbol_set){~(ONLY('\n') | ONLY('\r')), true}, 1, 1);
    } else {
        int single;
        character_class c = skip(r, "[") ? read_class(r) : read_member(r, &single);
        add_symbols(r, (symbol_set){c.ascii, c.all_others}, 1, 1);
    }
}

static void read_sequence(reader *r, int depth) {
    while (r->at < r->end && !next_is_one_of(r, "|)")) {
        int first = node_count(r);
        read_atom(r, depth);
        read_quantifier(r, first);
    }
}

static void read_alternatives(reader *r, int depth) {
    int first = node_count(r);
    read_sequence(r, depth);
    while (skip(r, "|")) {
        insert(r, first, (regex_node){.kind = REGEX_FORK, .offset = node_count(r) + 2 - first});
        int jump = node_count(r);
        add(r, REGEX_JUMP, 0);
        read_sequence(r, depth);
        if (!r->problem) node_at(r, jump)->offset = node_count(r) - jump;
    }
}

// Whatever follows a match is free.
static void end_condition(reader *r, regex_kind kind) {
    add_symbols(r, ANYTHING, 0, NO_LIMIT);
    add(r, kind, 0);
}

static bool finish(const reader *r, waste_error *error) {
    if (r->nodes->failed) return fail_memory(error);
    return !r->problem || fail(error, WASTE_INVALID, "%s", r->problem);
}

bool regex_parse(waste_bytes source, buffer *nodes, int64_t *work, waste_error *error) {
    reader r = {.at = source.data, .end = (const char *)source.data + source.size, .nodes = nodes};
    bool anchored = source.size > 2 && memcmp(r.at, "^(?", 3) == 0 && skip(&r, "^");
    // A lookahead at the very start is one more condition on the whole text.
    while (anchored && (skip(&r, "(?=") || skip(&r, "(?!"))) {
        regex_kind outcome = r.at[-1] == '=' ? REGEX_MATCH : REGEX_VETO;
        add(&r, REGEX_ENTRY, 0);
        read_group(&r, 0);
        end_condition(&r, outcome);
    }
    add(&r, REGEX_ENTRY, 0);
    if (!anchored) add_symbols(&r, ANYTHING, 0, NO_LIMIT);
    read_alternatives(&r, 0);
    if (r.at < r.end) refuse(&r, "a group is not opened");
    end_condition(&r, REGEX_MATCH);
    *work += (int64_t)source.size + 8 * (int64_t)r.dropped;
    return finish(&r, error);
}

bool regex_at_least(int length, buffer *nodes, waste_error *error) {
    reader r = {.nodes = nodes};
    add(&r, REGEX_ENTRY, 0);
    add_symbols(&r, ANYTHING, length, length);
    end_condition(&r, REGEX_MATCH);
    return finish(&r, error);
}
