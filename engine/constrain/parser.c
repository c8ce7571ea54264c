#include "constrain/parser.h"

#include "base/hash.h"
#include "base/numbers.h"

// Beyond this, readings are dropped. That narrows what may be written but keeps it valid.
enum { MAX_READINGS = 2 * MAX_RULES, NO_FRAME = -1 };

typedef enum {
    IN_SCALAR,
    BEFORE_VALUE,
    OPENED,
    AFTER_VALUE,
    AFTER_COMMA,
    BEFORE_ENTRY,
    IN_LISTED_KEY,
    IN_OTHER_KEY,
    BEFORE_COLON,
    AFTER_COLON,
} phase;

// The innermost open value of a reading, or a container around one. It has no padding, so that
// everything before `parent` can be compared and hashed as bytes.
typedef struct {
    const rule *rule;  // NULL outside the root value
    uint64_t context;  // a digest of the containers around it and of what must not repeat
    union {
        number_state number;
        struct {
            quoted_state string;
            uint64_t hash;  // of a text that must not repeat
        };
        const choice *value;  // the one that comes next
    };
    int32_t index;     // the next member; in a key or a literal, the first one that fits so far
    int32_t position;  // within that key or literal
    int32_t count;     // of entries, for as long as it matters
    int16_t phase, depth;
    int32_t parent;
    int32_t seen;  // the frame saved at the end of the last such text, which links to the others
} frame;

#define FRAME_IDENTITY offsetof(frame, parent)

typedef struct {
    parser *p;
    uint32_t first;  // of the readings being made
    uint8_t byte;
} stepper;

static uint32_t frames_in(const buffer *b) {
    return (uint32_t)(b->size / sizeof(frame));
}

static frame *frame_at(const buffer *b, int64_t index) {
    return (frame *)b->data + index;
}

// Whether a set of readings has room for this one, and lacks it.
static bool is_wanted(const parser *p, uint32_t first, uint32_t end, const frame *f) {
    for (uint32_t i = first; i < end; i++)
        if (memcmp(frame_at(&p->readings, i), f, FRAME_IDENTITY) == 0) return false;
    return end - first < MAX_READINGS;
}

static void emit(const stepper *s, const frame *f) {
    if (is_wanted(s->p, s->first, frames_in(&s->p->readings), f))
        buffer_append(&s->p->readings, f, sizeof *f);
}

static int32_t save(const stepper *s, const frame *f) {
    buffer_append(&s->p->frames, f, sizeof *f);
    return (int32_t)frames_in(&s->p->frames) - 1;
}

static frame parent_of(const parser *p, const frame *f) {
    return *frame_at(&p->frames, f->parent);
}

// Unlisted keys and unique items are told apart by hash. A collision would only make the model
// write a longer text.
static bool was_seen(const parser *p, const frame *f, uint64_t hash) {
    for (int32_t i = f->seen; i != NO_FRAME; i = frame_at(&p->frames, i)->seen)
        if (frame_at(&p->frames, i)->hash == hash) return true;
    return false;
}

static void note_seen(const stepper *s, frame *container, const frame *text) {
    container->seen = save(s, text);
    container->context = hash_word(container->context, text->hash);
}

static bool wants_unique_items(const frame *f) {
    return f->rule && f->rule->container.unique;
}

static void close_value(const stepper *s, const frame *f) {
    frame parent = parent_of(s->p, f);
    if (wants_unique_items(&parent)) note_seen(s, &parent, f);
    emit(s, &parent);
}

static frame in_phase(frame f, phase next, const choice *value) {
    f.number = (number_state){0};
    f.value = value;
    f.phase = (int16_t)next;
    f.position = 0;
    return f;
}

static bool fits(const frame *container, const choice *value) {
    return value && container->depth + value->height <= MAX_DEPTH;
}

// ---- Scalars ----

static const char *literal_text(const frame *f, int index) {
    return f->rule->literal.texts[index].data;
}

// The first literal that has the text so far and then a byte of at least `byte`, or -1.
static int find_literal(const frame *f, uint8_t byte) {
    const char *so_far = literal_text(f, f->index);
    int low = f->index, high = f->rule->literal.count, found = -1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        const char *text = literal_text(f, middle);
        bool shares = strncmp(text, so_far, (size_t)f->position) == 0;
        if (shares && (uint8_t)text[f->position] < byte) {
            low = middle + 1;
        } else {
            high = middle;
            found = shares ? middle : -1;
        }
    }
    return found;
}

static void step_literal(const stepper *s, frame f) {
    f.index = find_literal(&f, s->byte);
    if (f.index < 0 || !s->byte || (uint8_t)literal_text(&f, f.index)[f.position++] != s->byte)
        return;
    // Among unique items, a literal's index serves as its hash.
    for (const char *so_far = literal_text(&f, f.index); was_seen(s->p, &f, f.index);)
        if (++f.index == f.rule->literal.count ||
            strncmp(literal_text(&f, f.index), so_far, (size_t)f.position) != 0)
            return;
    f.hash = (uint64_t)f.index;
    if (find_literal(&f, 1) < 0)
        close_value(s, &f);
    else
        emit(s, &f);
}

// Numbers, listed or not, end only when a byte comes that belongs to the container.
static bool may_end_here(const frame *f) {
    if (f->phase != IN_SCALAR) return false;
    if (f->rule->kind == RULE_LITERAL) return literal_text(f, f->index)[f->position] == '\0';
    return f->rule->kind == RULE_NUMBER && number_is_whole(&f->rule->number, &f->number);
}

static void step_string(const stepper *s, frame f) {
    quoted_event event = quoted_step(&f.rule->string, &f.string, s->byte);
    if (event == QUOTED_CHARACTER) {
        if (wants_unique_items(frame_at(&s->p->frames, f.parent)))
            f.hash = hash_word(f.hash, f.string.code);
        f.string.code = 0;  // so that more readings are equal
    }
    if (event == QUOTED_CHARACTER || event == QUOTED_PARTIAL) emit(s, &f);
    if (event == QUOTED_CLOSED && !was_seen(s->p, &f, f.hash)) close_value(s, &f);
}

static void step_scalar(const stepper *s, frame f) {
    if (f.rule->kind == RULE_LITERAL)
        step_literal(s, f);
    else if (f.rule->kind == RULE_STRING)
        step_string(s, f);
    else if (number_step(&f.rule->number, &f.number, s->byte))
        emit(s, &f);
}

// ---- Containers ----

static void begin_value(const stepper *s, frame outer, const choice *value) {
    static const uint8_t openers[] = {[RULE_STRING] = '"', [RULE_ARRAY] = '[', [RULE_OBJECT] = '{'};
    outer = in_phase(outer, AFTER_VALUE, NULL);
    frame inner = {.context = hash_bytes(0, &outer, FRAME_IDENTITY),
                   .depth = (int16_t)(outer.depth + 1),
                   .parent = save(s, &outer),
                   .seen = wants_unique_items(&outer) ? outer.seen : NO_FRAME};
    for (int i = 0; i < value->count && !s->p->frames.failed; i++) {
        inner.rule = &value->rules[i];
        inner.phase = inner.rule->kind >= RULE_ARRAY ? OPENED : IN_SCALAR;
        if (outer.depth + inner.rule->height > MAX_DEPTH) continue;
        if (!openers[inner.rule->kind])
            step_scalar(s, inner);
        else if (s->byte == openers[inner.rule->kind])
            emit(s, &inner);
    }
}

static int required_left(const frame *f) {
    const container_rule *container = &f->rule->container;
    return f->index ? container->members[f->index - 1].required_later : container->required;
}

static const choice *next_item(const frame *f) {
    const container_rule *array = &f->rule->container;
    return f->index < array->count ? array->members[f->index].value : array->others;
}

// The first listed property that may come next and, unless `byte` is negative, whose key has the
// text so far and then that byte; or -1.
static int find_property(const frame *f, int byte) {
    const container_rule *object = &f->rule->container;
    for (int i = f->index; i < object->count; i++) {
        const member *m = &object->members[i];
        const uint8_t *key = m->key.data;
        bool spelt =
            byte < 0 || (m->key.size > (size_t)f->position && key[f->position] == byte &&
                         memcmp(key, object->members[f->index].key.data, (size_t)f->position) == 0);
        if (spelt && fits(f, m->value) && m->required_later < object->most - f->count) return i;
        if (m->required) break;
    }
    return -1;
}

static bool may_add_other_property(const frame *f) {
    const container_rule *object = &f->rule->container;
    return !required_left(f) && f->count < object->most && fits(f, object->others);
}

static bool may_add_entry(const frame *f) {
    if (f->rule->kind == RULE_OBJECT) return may_add_other_property(f) || find_property(f, -1) >= 0;
    return f->count < f->rule->container.most && fits(f, next_item(f));
}

static void count_entry(frame *f) {
    const container_rule *container = &f->rule->container;
    f->count += container->most != UNBOUNDED || f->count < container->least;
    f->index = MIN(f->index + 1, container->count);
}

static void step_listed_key(const stepper *s, frame f) {
    f.index = find_property(&f, s->byte);
    if (f.index < 0) return;
    const member *m = &f.rule->container.members[f.index];
    f.phase = IN_LISTED_KEY;
    if ((size_t)++f.position == m->key.size) {
        count_entry(&f);
        f = in_phase(f, BEFORE_VALUE, m->value);
    }
    emit(s, &f);
}

static bool key_is_taken(const parser *p, const frame *f) {
    const container_rule *object = &f->rule->container;
    for (int i = 0; i < object->count; i++)
        if (object->members[i].key_hash == f->hash) return true;
    return was_seen(p, f, f->hash);
}

static void step_other_key(const stepper *s, frame f) {
    quoted_event event = quoted_step(&f.rule->container.other_keys, &f.string, s->byte);
    if (event == QUOTED_REFUSED || (event == QUOTED_CLOSED && key_is_taken(s->p, &f))) return;
    if (event == QUOTED_CHARACTER) f.hash = hash_word(f.hash, f.string.code);
    if (event == QUOTED_CLOSED) {
        note_seen(s, &f, &f);
        count_entry(&f);
        f = in_phase(f, BEFORE_COLON, NULL);
    }
    emit(s, &f);
}

// Moves to the next phase if the byte is the expected one.
static void expect(const stepper *s, const frame *f, uint8_t byte, phase next,
                   const choice *value) {
    if (s->byte != byte) return;
    frame moved = in_phase(*f, next, value);
    emit(s, &moved);
}

static void begin_entry(const stepper *s, frame f) {
    if (f.rule->kind == RULE_ARRAY) {
        if (!may_add_entry(&f)) return;
        const choice *item = next_item(&f);
        count_entry(&f);
        begin_value(s, f, item);
    } else if (s->byte == '"') {
        step_listed_key(s, f);
        if (!may_add_other_property(&f)) return;
        f.index = f.rule->container.count;
        expect(s, &f, '"', IN_OTHER_KEY, NULL);
    }
}

static void step_between_entries(const stepper *s, const frame *f) {
    if (s->byte == (f->rule->kind == RULE_ARRAY ? ']' : '}')) {
        if (!required_left(f) && f->count >= f->rule->container.least) close_value(s, f);
    } else if (f->phase == OPENED) {
        begin_entry(s, *f);
    } else if (s->byte == ',' && may_add_entry(f)) {
        expect(s, f, ',', AFTER_COMMA, NULL);
    }
}

static void step(const stepper *s, frame f) {
    if (may_end_here(&f)) step(s, parent_of(s->p, &f));
    switch ((phase)f.phase) {
    case IN_SCALAR: step_scalar(s, f); break;
    case BEFORE_VALUE: begin_value(s, f, f.value); break;
    case OPENED:
    case AFTER_VALUE:
        if (f.rule) step_between_entries(s, &f);
        break;
    case AFTER_COMMA: expect(s, &f, ' ', BEFORE_ENTRY, NULL); break;
    case BEFORE_ENTRY: begin_entry(s, f); break;
    case IN_LISTED_KEY: step_listed_key(s, f); break;
    case IN_OTHER_KEY: step_other_key(s, f); break;
    case BEFORE_COLON: expect(s, &f, ':', AFTER_COLON, NULL); break;
    case AFTER_COLON: expect(s, &f, ' ', BEFORE_VALUE, f.rule->container.others); break;
    }
}

// ---- Sets of readings ----

void parser_start(parser *p, const choice *root) {
    frame outside = in_phase((frame){.parent = NO_FRAME, .seen = NO_FRAME}, BEFORE_VALUE, root);
    *p = (parser){0};
    buffer_append(&p->readings, &outside, sizeof outside);
    p->taken_readings = frames_in(&p->readings);
}

void parser_free(parser *p) {
    buffer_free(&p->readings);
    buffer_free(&p->frames);
}

bool parser_failed(const parser *p) {
    return p->readings.failed || p->frames.failed;
}

reading_set parser_readings(const parser *p) {
    return (reading_set){0, p->taken_readings, p->taken_readings, p->taken_frames};
}

reading_set parser_reading(const parser *p, uint32_t index) {
    return (reading_set){index, index + 1, p->taken_readings, p->taken_frames};
}

reading_set parser_step(parser *p, reading_set from, uint8_t byte) {
    buffer_truncate(&p->readings, from.readings_kept * sizeof(frame));
    buffer_truncate(&p->frames, from.frames_kept * sizeof(frame));
    stepper s = {p, from.readings_kept, byte};
    for (uint32_t i = from.first; i < from.end && !parser_failed(p); i++)
        step(&s, *frame_at(&p->readings, i));
    uint32_t end = parser_failed(p) ? s.first : frames_in(&p->readings);
    return (reading_set){s.first, end, end, frames_in(&p->frames)};
}

// Each reading goes through the text alone, as it does for a mask, so that the two agree even
// when readings are dropped.
bool parser_take(parser *p, waste_bytes text) {
    uint32_t first = p->taken_readings, end = first, frames = p->taken_frames;
    for (uint32_t i = 0; i < first; i++) {
        reading_set set = {i, i + 1, end, frames};
        for (size_t at = 0; at < text.size; at++)
            set = parser_step(p, set, ((const uint8_t *)text.data)[at]);
        if (reading_set_is_empty(set)) continue;
        frames = set.frames_kept;
        for (uint32_t j = set.first; j < set.end; j++) {
            const frame *found = frame_at(&p->readings, j);
            if (is_wanted(p, first, end, found)) *frame_at(&p->readings, end++) = *found;
        }
    }
    if (end == first || parser_failed(p)) return false;
    memmove(p->readings.data, frame_at(&p->readings, first), (end - first) * sizeof(frame));
    p->taken_readings = end - first;
    p->taken_frames = frames;
    return true;
}

static bool is_past_root(const frame *f) {
    return !f->rule && f->phase == AFTER_VALUE;
}

bool parser_is_whole(const parser *p, reading_set set) {
    for (uint32_t i = set.first; i < set.end; i++) {
        const frame *f = frame_at(&p->readings, i);
        if (is_past_root(may_end_here(f) ? frame_at(&p->frames, f->parent) : f)) return true;
    }
    return false;
}

static bool number_can_grow(const frame *f) {
    for (const char *byte = "0123456789.e"; *byte; byte++) {
        number_state state = f->number;
        if (number_step(&f->rule->number, &state, (uint8_t)*byte)) return true;
    }
    return false;
}

bool parser_is_over(const parser *p) {
    for (uint32_t i = 0; i < p->taken_readings; i++) {
        const frame *f = frame_at(&p->readings, i);
        if (is_past_root(f)) continue;
        if (f->depth != 1 || f->rule->kind != RULE_NUMBER || number_can_grow(f)) return false;
    }
    return true;
}

const quoted_rule *parser_string(const parser *p, uint32_t index, quoted_state *state) {
    const frame *f = frame_at(&p->readings, index);
    *state = f->string;
    if (f->phase == IN_OTHER_KEY) return &f->rule->container.other_keys;
    return f->phase == IN_SCALAR && f->rule->kind == RULE_STRING ? &f->rule->string : NULL;
}

uint64_t parser_digest(const parser *p) {
    uint64_t digest = 0;
    for (uint32_t i = 0; i < p->taken_readings; i++)
        digest = hash_bytes(digest, frame_at(&p->readings, i), FRAME_IDENTITY);
    return digest;
}
