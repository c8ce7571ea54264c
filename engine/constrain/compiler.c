// Turns a schema into a graph of rules, then works out which of them any value can meet.
#include "constrain/compiler.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"

enum { MAX_PLACES = 20000, EXCLUSION_DEPTH = 6 };

typedef struct {
    choice *compiled;
    demands all;
    size_t parent;  // where it was first met, for messages
    const char *name;
} place;

static place *place_at(const compiler *c, size_t index) {
    return (place *)c->places.data + index;
}

static size_t place_count(const compiler *c) {
    return c->places.size / sizeof(place);
}

bool compiler_allocated(compiler *c, bool succeeded) {
    if (!succeeded && !c->reader.failed) c->reader.failed = !fail_memory(c->reader.error);
    return !c->reader.failed;
}

void *compiler_keep(compiler *c, void *block) {
    buffer_append(&c->graph->blocks, (const void *)&block, sizeof block);
    compiler_allocated(c, block && !c->graph->blocks.failed);
    if (!c->graph->blocks.failed) return block;
    free(block);
    return NULL;
}

void compiler_enter(compiler *c, const char *name) {
    if (!c->reader.failed) c->entering = name;
}

const choice *compiler_choice(compiler *c, const demands *all) {
    const char *name = c->entering;
    compiler_enter(c, NULL);
    const char *key = (const char *)all->parts;
    size_t key_size = (size_t)all->count * sizeof(const json_t *), number = place_count(c);
    const json_t *known = json_object_getn(c->numbers, key, key_size);
    if (known) return place_at(c, (size_t)json_integer_value(known))->compiled;
    if (number == MAX_PLACES) schema_refuse(&c->reader, "it has over %d subschemas", MAX_PLACES);
    if (!schema_work(&c->reader)) return NULL;
    place added = {compiler_keep(c, calloc(1, sizeof(choice))), *all, c->current, name};
    buffer_append(&c->places, &added, sizeof added);
    if (compiler_allocated(c, !c->places.failed))
        compiler_allocated(c, !json_object_setn_new_nocheck(c->numbers, key, key_size,
                                                            json_integer((json_int_t)number)));
    return added.compiled;
}

void compiler_counts(const demands *all, const char *min_keyword, const char *max_keyword,
                     int32_t *least, int32_t *most) {
    double low = 0, high = UNBOUNDED;
    const json_t *value;
    for (int at = 0; (value = demands_next(all, min_keyword, &at));)
        low = fmax(low, json_number_value(value));
    for (int at = 0; (value = demands_next(all, max_keyword, &at));)
        high = fmin(high, json_number_value(value));
    *least = (int32_t)fmin(low, UNBOUNDED / 2.0);
    *most = (int32_t)high;
}

// A choice in the making. Its listed values become one rule at the end.
typedef struct {
    buffer rules, values;
} open_choice;

static void add_rule(compiler *c, open_choice *d, rule added) {
    if (d->rules.size == MAX_RULES * sizeof added)
        schema_refuse(&c->reader, "one value has more than %d alternatives", MAX_RULES);
    buffer_append(&d->rules, &added, sizeof added);
    schema_spend(&c->reader, sizeof added);
}

static void add_value(open_choice *d, const json_t *value) {
    buffer_append(&d->values, (const void *)&value, sizeof(const json_t *));
}

static void add_types(compiler *c, open_choice *d, const demands *all) {
    int types = demands_likely_types(all);
    if (types & TYPE_NULL) add_value(d, json_null());
    if (types & TYPE_BOOLEAN) add_value(d, json_true());
    if (types & TYPE_BOOLEAN) add_value(d, json_false());
    if (types & TYPE_INTEGER)
        add_rule(c, d,
                 (rule){RULE_NUMBER, .number = compile_number(all, !(types & TYPE_FRACTION))});
    if (types & TYPE_STRING) add_rule(c, d, (rule){RULE_STRING, .string = compile_string(c, all)});
    if (types & TYPE_ARRAY) add_rule(c, d, (rule){RULE_ARRAY, .container = compile_array(c, all)});
    if (types & TYPE_OBJECT)
        add_rule(c, d, (rule){RULE_OBJECT, .container = compile_object(c, all)});
}

static bool is_one_of(const demands *all, const json_t *alternatives) {
    const json_t *found;
    for (int at = 0; (found = demands_next(all, "oneOf", &at));)
        if (found == alternatives) return true;
    return false;
}

static demands with_alternative(compiler *c, demands all, const json_t *alternatives, size_t i) {
    demands_add(&c->reader, &all, json_array_get(alternatives, i));
    return all;
}

// oneOf is anyOf when no value can meet two of its alternatives.
static void check_exclusive(compiler *c, const demands *shared, const json_t *alternatives) {
    for (size_t i = 1; i < json_array_size(alternatives) && !c->reader.failed; i++) {
        demands later = with_alternative(c, *shared, alternatives, i);
        for (size_t j = 0; j < i; j++)
            if (!demands_exclude(&c->reader, with_alternative(c, *shared, alternatives, j), later,
                                 EXCLUSION_DEPTH))
                schema_refuse(&c->reader,
                              "\"oneOf\" cannot be enforced, as one value might meet its "
                              "alternatives %zu and %zu; \"anyOf\" can be",
                              j, i);
    }
}

static void add_demands(compiler *c, open_choice *d, demands all, int depth) {
    if (depth == MAX_INDIRECTION)
        schema_refuse(&c->reader, "\"anyOf\" or \"oneOf\" goes in a circle, or over %d deep",
                      depth);
    if (!schema_work(&c->reader)) return;
    const json_t *alternatives = demands_take_alternatives(&all);
    if (alternatives) {
        if (is_one_of(&all, alternatives)) check_exclusive(c, &all, alternatives);
        for (size_t i = 0; i < json_array_size(alternatives); i++)
            add_demands(c, d, with_alternative(c, all, alternatives, i), depth + 1);
    } else if (demands_listed_value(&all, 0)) {
        compile_listed_values(c, &all, &d->values);
    } else {
        add_types(c, d, &all);
    }
}

static void compile_place(compiler *c, place at) {
    open_choice d = {0};
    add_demands(c, &d, at.all, 0);
    if (compiler_allocated(c, !d.values.failed) && d.values.size)
        add_rule(c, &d, (rule){RULE_LITERAL, .literal = compile_literals(c, &d.values)});
    buffer_free(&d.values);
    compiler_allocated(c, !d.rules.failed);
    *at.compiled = (choice){.count = (int)(d.rules.size / sizeof(rule)), .height = IMPOSSIBLE};
    if (d.rules.data) at.compiled->rules = compiler_keep(c, d.rules.data);
}

// An item must always have a way left to differ from the earlier ones.
static void prepare_unique_items(compiler *c, container_rule *array) {
    const rule *item = array->others->rules;
    bool possible = array->count == 0 && array->others->count == 1;
    if (possible && item->kind == RULE_LITERAL) {
        for (int i = 0; i < item->literal.count && schema_work(&c->reader); i++)
            possible &= *(const char *)item->literal.texts[i].data == '"';
        array->most = MIN(array->most, item->literal.count);
    } else {
        possible = possible && item->kind == RULE_STRING && quoted_can_grow(&item->string);
    }
    if (!possible)
        schema_refuse(&c->reader,
                      "\"uniqueItems\" cannot be enforced except on an enum of strings, "
                      "or on strings with no pattern, format or maxLength");
}

static void prepare_place(compiler *c, place at) {
    for (int i = 0; i < at.compiled->count; i++) {
        rule *r = &at.compiled->rules[i];
        if (r->kind == RULE_ARRAY && r->container.unique) prepare_unique_items(c, &r->container);
    }
}

// Places that are added meanwhile are visited too.
static void for_each_place(compiler *c, void (*visit)(compiler *, place)) {
    for (size_t i = 0; i < place_count(c) && !c->reader.failed; i++) {
        c->current = i;
        visit(c, *place_at(c, i));
    }
}

// The tallest of the values that the container cannot do without, or NULL.
static const choice *tallest_need(const container_rule *container) {
    const choice *tallest = container->least > container->required ? container->others : NULL;
    for (const member *m = container->members; m < container->members + container->count; m++)
        if (m->required && (!tallest || m->value->height > tallest->height)) tallest = m->value;
    return tallest;
}

static int height_of(const rule *r) {
    if (r->kind == RULE_LITERAL) return 0;
    if (r->kind == RULE_NUMBER) return number_exists(&r->number) ? 0 : IMPOSSIBLE;
    if (r->kind == RULE_STRING) return quoted_exists(&r->string) ? 0 : IMPOSSIBLE;
    const container_rule *container = &r->container;
    if (MAX(container->least, container->required) > container->most ||
        (container->least > container->required && !container->others))
        return IMPOSSIBLE;
    const choice *need = tallest_need(container);
    return need ? MIN(need->height + 1, IMPOSSIBLE) : 1;
}

// Heights start at IMPOSSIBLE and only fall; each round settles one more level.
static void measure_heights(const compiler *c) {
    for (bool changed = true; changed;) {
        changed = false;
        for (size_t i = place_count(c); i-- > 0;) {
            choice *options = place_at(c, i)->compiled;
            for (rule *r = options->rules; r && r < options->rules + options->count; r++) {
                r->height = height_of(r);
                changed |= r->height < options->height;
                options->height = MIN(options->height, r->height);
            }
        }
    }
}

// Follows required values down to the one that makes the schema impossible.
static void refuse_impossible(compiler *c) {
    const choice *culprit = c->graph->root;
    for (int depth = 0; depth < MAX_DEPTH && culprit->count == 1; depth++) {
        const rule *only = culprit->rules;
        const choice *need = only->kind >= RULE_ARRAY ? tallest_need(&only->container) : NULL;
        if (!need || need->height != IMPOSSIBLE) break;
        culprit = need;
    }
    for (c->current = 0; place_at(c, c->current)->compiled != culprit;) c->current++;
    schema_refuse(&c->reader, "it is unsatisfiable: no value nested at most %d deep meets it",
                  MAX_DEPTH);
}

static void append_name(const char *name, buffer *path) {
    if (*name == '"')
        buffer_format(path, ".%.*s", (int)MIN(strlen(name) - strlen("\"\": "), 60), name + 1);
    else
        buffer_append_text(path, name);
}

static void append_path(const compiler *c, size_t index, int depth, buffer *path) {
    if (index == 0 || depth == 0) {
        buffer_append_text(path, index ? "..." : "$");
        return;
    }
    append_path(c, place_at(c, index)->parent, depth - 1, path);
    append_name(place_at(c, index)->name, path);
}

static void locate_refusal(const compiler *c) {
    buffer path = {0};
    if (c->current || c->entering) append_path(c, c->current, 8, &path);
    if (c->entering) append_name(c->entering, &path);
    if (path.size) error_prefix(c->reader.error, "at %s", path.data);
    error_prefix(c->reader.error, "schema");
    buffer_free(&path);
}

bool rule_graph_compile(rule_graph *graph, const json_t *schema, waste_error *error) {
    compiler c = {.reader = {.root = schema, .error = error}, .graph = graph};
    c.numbers = json_object();
    demands all = {0};
    demands_add(&c.reader, &all, schema);
    if (compiler_allocated(&c, c.numbers)) graph->root = compiler_choice(&c, &all);
    for_each_place(&c, compile_place);
    for_each_place(&c, prepare_place);
    if (!c.reader.failed) measure_heights(&c);
    if (!c.reader.failed && graph->root->height == IMPOSSIBLE) refuse_impossible(&c);
    if (c.reader.failed && error->status == WASTE_INVALID) locate_refusal(&c);
    json_decref(c.numbers);
    buffer_free(&c.places);
    return !c.reader.failed;
}

void rule_graph_free(rule_graph *graph) {
    void **blocks = (void **)graph->blocks.data;
    for (size_t i = 0; i < graph->blocks.size / sizeof *blocks; i++) free(blocks[i]);
    buffer_free(&graph->blocks);
}
