// Compiles the rules for numbers, strings and listed values.
#include <stdlib.h>
#include <string.h>

#include "base/numbers.h"
#include "constrain/compiler.h"
#include "constrain/keywords.h"

number_rule compile_number(const demands *all, bool integer) {
    static const struct {
        const char *keyword;
        void (*apply)(number_rule *, const json_t *, bool);
        bool exclusive;
    } bounds[] = {{"minimum", number_at_least, false},
                  {"exclusiveMinimum", number_at_least, true},
                  {"maximum", number_at_most, false},
                  {"exclusiveMaximum", number_at_most, true}};
    number_rule number = number_any(integer);
    const json_t *value;
    for (size_t i = 0; i < COUNT_OF(bounds); i++)
        for (int at = 0; (value = demands_next(all, bounds[i].keyword, &at));)
            bounds[i].apply(&number, value, bounds[i].exclusive);
    for (int at = 0; (value = demands_next(all, "multipleOf", &at));)
        number_multiple_of(&number, (int64_t)json_number_value(value));
    return number;
}

static bool parse_shape(const demands *all, int32_t least, buffer *nodes, int64_t *work,
                        waste_error *error) {
    const json_t *value;
    for (int at = 0; (value = demands_next(all, "format", &at));) {
        const char *name = json_string_value(value), *source;
        if (!pattern_of_format(name, &source))
            return fail(error, WASTE_INVALID, "the format \"%s\" is not supported", name);
        if (source && !regex_parse((waste_bytes){source, strlen(source)}, nodes, work, error))
            return false;
    }
    for (int at = 0; (value = demands_next(all, "pattern", &at));)
        if (!regex_parse(string_bytes(value), nodes, work, error)) return false;
    return !nodes->size || !least || regex_at_least(least, nodes, error);
}

static const pattern *compile_shape(compiler *c, const demands *all, int32_t least) {
    waste_error *error = c->reader.error;
    buffer nodes = {0};
    if (c->reader.failed) return NULL;
    bool parsed = parse_shape(all, least, &nodes, &c->reader.work, error);
    bool wanted = nodes.size > 0;
    pattern *shape = parsed && wanted ? pattern_new(&nodes, &c->reader.work, error) : NULL;
    buffer_free(&nodes);
    if (shape) return compiler_keep(c, shape);
    c->reader.failed = !parsed || wanted;
    if (c->reader.failed && error->status == WASTE_INVALID)
        error_prefix(error, "\"%s\" cannot be enforced",
                     demands_first(all, "pattern") ? "pattern" : "format");
    return NULL;
}

quoted_rule compile_string(compiler *c, const demands *all) {
    quoted_rule string;
    compiler_counts(all, "minLength", "maxLength", &string.least, &string.most);
    string.shape = compile_shape(c, all, string.least);
    return string;
}

void compile_listed_values(compiler *c, const demands *all, buffer *values) {
    number_rule number = compile_number(all, false);
    quoted_rule string = {.most = UNBOUNDED};
    if (demands_types(all) & TYPE_STRING) string = compile_string(c, all);
    int constrained = 0;
    for (int i = 0; i < all->count; i++) constrained |= keywords_types(all->parts[i]);
    const json_t *value;
    for (size_t i = 0; (value = demands_listed_value(all, i)) && schema_work(&c->reader); i++) {
        if (!demands_list_own(&c->reader, all, value)) continue;
        if (type_of(value) & constrained & (TYPE_ARRAY | TYPE_OBJECT))
            schema_refuse(&c->reader, "\"enum\" or \"const\" cannot be enforced together with "
                                      "keywords for arrays or objects");
        if (json_is_number(value) && !number_admits(&number, value)) continue;
        if (json_is_string(value) && !quoted_admits(&string, value)) continue;
        buffer_append(values, (const void *)&value, sizeof(const json_t *));
    }
}

static bool reads_back(buffer *text, const json_t *value) {
    waste_error error;
    json_t *copy = json_parse(text->data, text->size, WASTE_INVALID, &error);
    text->failed |= !copy && error.status == WASTE_NO_MEMORY;
    bool same = json_equal(copy, value);
    json_decref(copy);
    return same;
}

waste_bytes compile_text(compiler *c, const json_t *value, const char *suffix) {
    buffer text = {0};
    // With no more digits than it needs, 0.1 stays 0.1.
    for (int digits = json_is_string(value) ? 17 : 15; digits <= 17; digits++) {
        buffer_truncate(&text, 0);
        json_append(&text, value, JSON_REAL_PRECISION(digits));
        if (digits < 17 && !text.failed && reads_back(&text, value)) break;
    }
    buffer_append_text(&text, suffix);
    schema_spend(&c->reader, text.capacity);
    if (text.failed) buffer_free(&text);
    return (waste_bytes){compiler_keep(c, text.data), text.size};
}

static int compare_texts(const void *a, const void *b) {
    return strcmp(((const waste_bytes *)a)->data, ((const waste_bytes *)b)->data);
}

literal_rule compile_literals(compiler *c, const buffer *values) {
    size_t count = values->size / sizeof(const json_t *);
    waste_bytes *texts = compiler_keep(c, calloc(count, sizeof *texts));
    for (size_t i = 0; texts && i < count && schema_work(&c->reader); i++)
        texts[i] = compile_text(c, ((const json_t *const *)values->data)[i], "");
    if (!texts || c->reader.failed) return (literal_rule){0};
    qsort(texts, count, sizeof *texts, compare_texts);
    int distinct = 1;
    for (size_t i = 1; i < count; i++)
        if (compare_texts(&texts[i], &texts[distinct - 1]) != 0) texts[distinct++] = texts[i];
    return (literal_rule){texts, distinct};
}
