// Fails each of the parser's allocations in turn, alone and with all that follow it.
#include "base/json.h"
#include "check.h"

static long allowed = -1, taken;
static bool keeps_failing;

static void *failing_malloc(size_t size) {
    if (allowed == 0) {
        allowed = keeps_failing ? 0 : -1;
        return NULL;
    }
    allowed -= allowed > 0;
    taken++;
    return malloc(size);
}

static void counting_free(void *block) {
    taken--;
    free(block);
}

// As a host would, before the engine wraps the allocator.
__attribute__((constructor(101))) static void set_allocator(void) {
    json_set_alloc_funcs(failing_malloc, counting_free);
}

int main(void) {
    // Strings end where the lexer's buffer of 16 and then 32 bytes has to grow.
    static const char text[] = "{\"fourteen bytes\": [1, 2.5, \"a string of thirty bytes, here\"],"
                               " \"a\": {\"b\": null}, \"a\": [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]}";
    waste_error error;
    json_t *expected = json_parse(text, sizeof text - 1, WASTE_INVALID, &error);
    long held = taken;
    for (int round = 0; round < 2; round++) {
        keeps_failing = round;
        json_t *value = NULL;
        long count = 0;
        for (; !value; count++) {
            CHECK(taken == held);
            allowed = count;
            value = json_parse(text, sizeof text - 1, WASTE_INVALID, &error);
            CHECK(value || error.status == WASTE_NO_MEMORY);
        }
        CHECK(count > 20 && json_equal(value, expected));
        json_decref(value);
    }
    json_decref(expected);
    return 0;
}
