// Compiles the rules for arrays and objects.
#include <stdlib.h>

#include "base/numbers.h"
#include "constrain/compiler.h"

enum { MAX_MEMBERS = 1000 };

static member *new_members(compiler *c, container_rule *container, size_t count) {
    if (count > MAX_MEMBERS)
        schema_refuse(&c->reader, "it lists more than %d properties or items", MAX_MEMBERS);
    member *members =
        c->reader.failed ? NULL : compiler_keep(c, calloc(count + 1, sizeof *members));
    schema_spend(&c->reader, count * sizeof *members);
    container->members = members;
    container->count = members ? (int)count : 0;
    return members;
}

static void count_required(container_rule *container, member *members) {
    for (int i = container->count - 1; i >= 0; i--) {
        members[i].required_later = container->required;
        container->required += members[i].required;
    }
}

container_rule compile_array(compiler *c, const demands *all) {
    container_rule array = {0};
    compiler_counts(all, "minItems", "maxItems", &array.least, &array.most);
    member *members = new_members(c, &array, demands_tuple_size(all));
    for (int i = 0; i <= array.count; i++) {
        compiler_enter(c, "[]");
        demands item = demands_of_item(&c->reader, all, (size_t)i);
        const choice *value = compiler_choice(c, &item);
        if (i < array.count)
            members[i] = (member){.value = value, .required = i < array.least};
        else
            array.others = value;
    }
    count_required(&array, members);
    const json_t *unique;
    for (int at = 0; (unique = demands_next(all, "uniqueItems", &at));)
        array.unique |= json_is_true(unique) && array.most > 1;
    return array;
}

// `names` maps each name, in the order of writing, to whether it is required.
static void list_name(compiler *c, json_t *names, waste_bytes name, bool required) {
    if (schema_work(&c->reader) && (required || !json_object_getn(names, name.data, name.size)))
        compiler_allocated(
            c, !json_object_setn_new_nocheck(names, name.data, name.size, json_boolean(required)));
}

static void list_names(compiler *c, const demands *all, const demands *keys, json_t *names) {
    const json_t *found;
    for (int at = 0; (found = demands_next(all, "properties", &at));) {
        const char *name;
        size_t size;
        json_t *schema;
        json_object_keylen_foreach((json_t *)found, name, size, schema)
            list_name(c, names, (waste_bytes){name, size}, false);
    }
    for (size_t i = 0; (found = demands_listed_value(keys, i)); i++)
        if (json_is_string(found)) list_name(c, names, string_bytes(found), false);
    for (size_t i = 0; (found = demands_required_name(all, i)); i++)
        list_name(c, names, string_bytes(found), true);
}

static member compile_property(compiler *c, const demands *all, const demands *keys,
                               const quoted_rule *key_rule, waste_bytes name) {
    json_t *key = json_stringn_nocheck(name.data, name.size);
    member property = {.key_hash = quoted_hash(name)};
    if (compiler_allocated(c, key)) {
        property.key = compile_text(c, key, ": ");
        compiler_enter(c, property.key.data);
        demands value = demands_of_property(&c->reader, all, name);
        if (!demands_list(&c->reader, keys, key) || !quoted_admits(key_rule, key))
            demands_add(&c->reader, &value, json_false());
        property.value = compiler_choice(c, &value);
    }
    json_decref(key);
    return property;
}

// An object that lists its properties gets others only if the schema asks for them.
static bool wants_other_properties(const demands *all, const demands *keys,
                                   const container_rule *object) {
    if (demands_listed_value(keys, 0) || !(demands_types(keys) & TYPE_STRING)) return false;
    return !demands_first(all, "properties") || demands_first(all, "additionalProperties") ||
           object->least > object->count;
}

static void compile_other_properties(compiler *c, const demands *all, const demands *keys,
                                     container_rule *object) {
    compiler_enter(c, ".*");
    demands value = demands_of_property(&c->reader, all, (waste_bytes){0});
    if (wants_other_properties(all, keys, object) && demands_types(&value))
        object->others = compiler_choice(c, &value);
    compiler_enter(c, NULL);
    // A key must always be able to grow, or it could be trapped into repeating an earlier one.
    if (object->others && !quoted_can_grow(&object->other_keys))
        schema_refuse(&c->reader, "\"propertyNames\" cannot be enforced with a pattern, a format "
                                  "or a maxLength");
    if (!object->others && object->least > object->required && object->least <= object->count)
        schema_refuse(&c->reader, "\"minProperties\" cannot be enforced on optional properties");
}

container_rule compile_object(compiler *c, const demands *all) {
    container_rule object = {0};
    compiler_counts(all, "minProperties", "maxProperties", &object.least, &object.most);
    demands keys = {0};
    const json_t *found;
    for (int at = 0; (found = demands_next(all, "propertyNames", &at));)
        demands_add(&c->reader, &keys, found);
    if (demands_take_alternatives(&keys))
        schema_refuse(&c->reader, "\"propertyNames\" cannot be enforced with anyOf or oneOf");
    object.other_keys = compile_string(c, &keys);

    json_t *names = json_object(), *required;
    if (compiler_allocated(c, names)) list_names(c, all, &keys, names);
    member *members = new_members(c, &object, json_object_size(names)), *next = members;
    const char *name;
    size_t size;
    json_object_keylen_foreach(names, name, size, required) {
        if (!members) break;
        *next = compile_property(c, all, &keys, &object.other_keys, (waste_bytes){name, size});
        next++->required = json_is_true(required);
    }
    json_decref(names);
    count_required(&object, members);
    compile_other_properties(c, all, &keys, &object);
    return object;
}
