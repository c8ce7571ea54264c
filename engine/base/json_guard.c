#include "base/json_guard.h"

#include <pthread.h>
#include <setjmp.h>
#include <stdlib.h>

#include "base/buffer.h"

typedef struct {
    jmp_buf escape;
    buffer blocks;  // each address as it is taken, and again as it is given back
} guard;

// Jansson's allocator is one for the process. Outside a parse of ours, calls pass through to what
// the host had set.
static json_malloc_t next_malloc;
static json_free_t next_free;
static pthread_key_t current_guard;
static bool installed;

static bool note(guard *g, void *block) {
    buffer_append(&g->blocks, (const void *)&block, sizeof block);
    return !g->blocks.failed;
}

static void *guarded_malloc(size_t size) {
    guard *g = pthread_getspecific(current_guard);
    void *block = next_malloc(size);
    if (!g || (block && note(g, block))) return block;
    if (block) next_free(block);
    longjmp(g->escape, 1);
}

static void guarded_free(void *block) {
    guard *g = pthread_getspecific(current_guard);
    if (g && !note(g, block)) longjmp(g->escape, 1);
    next_free(block);
}

__attribute__((constructor)) static void install(void) {
    json_get_alloc_funcs(&next_malloc, &next_free);
    installed = pthread_key_create(&current_guard, NULL) == 0;
    if (installed) json_set_alloc_funcs(guarded_malloc, guarded_free);
}

__attribute__((destructor)) static void uninstall(void) {
    if (!installed) return;
    json_set_alloc_funcs(next_malloc, next_free);
    pthread_key_delete(current_guard);
}

static int by_address(const void *a, const void *b) {
    uintptr_t left = (uintptr_t) * (void *const *)a, right = (uintptr_t) * (void *const *)b;
    return (left > right) - (left < right);
}

// An address that was noted an odd number of times is still taken.
static void free_taken(const buffer *noted) {
    void **blocks = (void **)noted->data;
    size_t count = noted->size / sizeof *blocks;
    if (count) qsort((void *)blocks, count, sizeof *blocks, by_address);
    for (size_t i = 0; i < count; i++) {
        if (i + 1 < count && blocks[i] == blocks[i + 1])
            i++;
        else
            next_free(blocks[i]);
    }
}

// A function of its own, so that no local that changes is in the frame that is jumped to.
static bool attempt(guard *g, const char *text, size_t size, size_t flags, json_t **value,
                    json_error_t *cause) {
    if (setjmp(g->escape)) return false;
    *value = json_loadb(text, size, flags, cause);
    return true;
}

bool json_load_guarded(const char *text, size_t size, size_t flags, json_t **value,
                       json_error_t *cause) {
    guard g = {0};
    *value = NULL;
    if (!installed || pthread_setspecific(current_guard, &g) != 0) return false;
    bool ok = attempt(&g, text, size, flags, value, cause);
    pthread_setspecific(current_guard, NULL);
    if (!ok) free_taken(&g.blocks);
    buffer_free(&g.blocks);
    return ok;
}
