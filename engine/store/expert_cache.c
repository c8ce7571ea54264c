#include "store/expert_cache.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "os/memory.h"
#include "store/expert_source.h"
#include "store/extents.h"
#include "store/reader.h"

// A half-life of 8 steps. Each step adds an expert's share of its tokens, so a large batch, which
// sweeps over every expert and would defeat recency, leaves the most wanted ones in place.
static const float HEAT_KEPT = 0.917f;
// Guesses take slots from what is hot, so they get only a part of the cache.
enum { MAX_GUESSES = 128, GUESS_SHARE = 2 };
// A guess costs about a tenth of a miss.
enum { LATELY_STEPS = 8 };

typedef struct {
    read_job job;
    expert_source *source;
    uint8_t *memory;
    int key;  // −1 when empty
    bool claimed, guessed;
    bool unused;  // nothing has been computed with it since it was read
} cache_slot;

// Slots come and go a chunk at a time, which is what one token needs of a layer.
struct expert_cache {
    expert_source source;
    reader *disk;
    int64_t slot_bytes;
    int chunk_slots, slot_count, slot_limit, slot_capacity, key_count;
    cache_slot *slots, **slot_of;
    float *heat;  // by key
    cache_slot *guesses[MAX_GUESSES];
    int guess_count;
    int64_t steps, *last_miss;  // by layer
    int64_t hits, misses, bytes_read;
};

static int chunk_slots(const expert_index *index) {
    return MAX(index->chosen, 2);
}

void cache_needs_add(cache_needs *needs, const expert_index *index, const stored_expert *layer) {
    int64_t slots = needs->expert ? needs->full / needs->expert : 0;
    for (int e = 0; e < index->experts; e++) {
        extent_list extents = extents_of_expert(&layer[e]);
        needs->expert = MAX(needs->expert, extents_bytes(&extents));
    }
    needs->least = chunk_slots(index) * needs->expert;
    needs->full = (slots + ROUND_UP(index->experts, chunk_slots(index))) * needs->expert;
    size_t per_expert = sizeof(cache_slot) + sizeof(cache_slot *) + sizeof(float);
    needs->bookkeeping += source_bytes(index) + index->experts * (int64_t)per_expert;
}

expert_cache *cache_open(const expert_index *index, const model_files *files, bool verify,
                         waste_error *error) {
    expert_cache *cache = calloc(1, sizeof *cache);
    if (!cache) return (void)fail_memory(error), NULL;
    cache_needs needs = {0};
    for (int layer = 0; layer < index->layer_count; layer++)
        if (index->layers[layer]) cache_needs_add(&needs, index, index->layers[layer]);
    cache->slot_bytes = MAX(needs.expert, 1);
    cache->slot_limit = cache->chunk_slots = chunk_slots(index);
    cache->slot_capacity = MAX((int)(needs.full / cache->slot_bytes), cache->chunk_slots);
    cache->key_count = index->layer_count * index->experts;
    cache->slots = calloc(cache->slot_capacity, sizeof *cache->slots);
    cache->slot_of = calloc(cache->key_count, sizeof *cache->slot_of);
    cache->heat = calloc(cache->key_count, sizeof *cache->heat);
    cache->last_miss = calloc(index->layer_count, sizeof *cache->last_miss);
    bool ok =
        (cache->slots && cache->slot_of && cache->heat && cache->last_miss) || fail_memory(error);
    if (ok && source_open(&cache->source, index, files, verify, error) &&
        (cache->disk = reader_new(error)))
        return cache;
    cache_close(cache);
    return NULL;
}

static void empty_slot(expert_cache *cache, cache_slot *slot) {
    if (slot->key >= 0) cache->slot_of[slot->key] = NULL;
    slot->key = -1;
    slot->job.state = READ_IDLE;
}

static void withdraw(expert_cache *cache, cache_slot *slot) {
    if (!reader_withdraw(cache->disk, &slot->job)) return;
    cache->bytes_read -= source_expert_bytes(&cache->source, slot->key);
    empty_slot(cache, slot);
}

static void shrink_to(expert_cache *cache, int slot_count) {
    cache_drop_guesses(cache);
    for (int i = slot_count; i < cache->slot_count; i++) withdraw(cache, &cache->slots[i]);
    while (cache->slot_count > slot_count) {
        cache_slot *slot = &cache->slots[--cache->slot_count];
        reader_await(cache->disk, &slot->job);
        empty_slot(cache, slot);
        if (cache->slot_count % cache->chunk_slots == 0)
            memory_unmap(slot->memory, cache->chunk_slots * cache->slot_bytes);
    }
}

void cache_close(expert_cache *cache) {
    if (!cache) return;
    shrink_to(cache, 0);
    reader_free(cache->disk);
    source_close(&cache->source);
    free(cache->slots);
    free(cache->slot_of);
    free(cache->heat);
    free(cache->last_miss);
    free(cache);
}

void cache_limit(expert_cache *cache, int64_t bytes) {
    int slots = (int)MIN(MAX(bytes, 0) / cache->slot_bytes, cache->slot_capacity);
    cache->slot_limit = MAX(slots - slots % cache->chunk_slots, cache->chunk_slots);
    if (cache->slot_count > cache->slot_limit) shrink_to(cache, cache->slot_limit);
}

int64_t cache_bytes(const expert_cache *cache) {
    return cache->slot_count * cache->slot_bytes;
}

static bool read_expert(read_job *job, waste_error *error) {
    cache_slot *slot = (cache_slot *)job;
    return source_read(slot->source, slot->key, slot->memory, error);
}

// Returns the first of the new slots.
static cache_slot *grow(expert_cache *cache) {
    if (cache->slot_count >= cache->slot_limit) return NULL;
    uint8_t *memory = memory_map(cache->chunk_slots * cache->slot_bytes);
    if (!memory) return NULL;
    cache_slot *first = &cache->slots[cache->slot_count];
    for (int i = 0; i < cache->chunk_slots; i++)
        first[i] = (cache_slot){.job.run = read_expert,
                                .source = &cache->source,
                                .memory = memory + i * cache->slot_bytes,
                                .key = -1};
    cache->slot_count += cache->chunk_slots;
    return first;
}

// An empty slot if there is or can be one, or else the coldest that nothing is waiting for.
static cache_slot *find_slot(expert_cache *cache, bool may_evict) {
    cache_slot *coldest = NULL;
    float lowest = 0;
    for (int i = cache->slot_count - 1; i >= 0; i--) {
        cache_slot *slot = &cache->slots[i];
        if (slot->key < 0) return slot;
        if (coldest && cache->heat[slot->key] >= lowest) continue;
        if (slot->claimed || slot->guessed || !read_is_over(&slot->job)) continue;
        coldest = slot, lowest = cache->heat[slot->key];
    }
    cache_slot *added = grow(cache);
    return added || !may_evict ? added : coldest;
}

static cache_slot *start_read(expert_cache *cache, int key, bool may_evict, bool urgent) {
    cache_slot *slot = find_slot(cache, may_evict);
    if (!slot) return NULL;
    empty_slot(cache, slot);
    slot->key = key, slot->unused = true;
    cache->slot_of[key] = slot;
    cache->bytes_read += source_expert_bytes(&cache->source, key);
    reader_submit(cache->disk, &slot->job, urgent);
    return slot;
}

void cache_age(expert_cache *cache) {
    cache->steps++;
    for (int key = 0; key < cache->key_count; key++) cache->heat[key] *= HEAT_KEPT;
}

bool cache_has(const expert_cache *cache, int key) {
    return cache->slot_of[key] != NULL;
}

bool cache_missed_lately(const expert_cache *cache, int layer) {
    return cache->steps - cache->last_miss[layer] <= LATELY_STEPS;
}

bool cache_claim(expert_cache *cache, int key, float share) {
    cache_slot *slot = cache->slot_of[key];
    bool hit = slot && !(slot->guessed && slot->unused);
    if (slot && reader_withdraw(cache->disk, &slot->job))
        reader_submit(cache->disk, &slot->job, true);
    if (!slot && !(slot = start_read(cache, key, true, true))) return false;
    slot->claimed = true, slot->unused = false;
    cache->heat[key] += share;
    *(hit ? &cache->hits : &cache->misses) += 1;
    if (!hit) cache->last_miss[key / cache->source.index.experts] = cache->steps;
    return true;
}

bool cache_ready(const expert_cache *cache, int key) {
    return read_is_over(&cache->slot_of[key]->job);
}

bool cache_matrices(expert_cache *cache, int key, matrix matrices[EXPERT_MATRICES],
                    waste_error *error) {
    cache_slot *slot = cache->slot_of[key];
    if (!reader_collect(cache->disk, &slot->job, error)) return false;
    source_matrices(&cache->source, key, slot->memory, matrices);
    return true;
}

void cache_release(expert_cache *cache, int key) {
    cache_slot *slot = cache->slot_of[key];
    slot->claimed = false;
    withdraw(cache, slot);
}

uint64_t cache_progress(expert_cache *cache) {
    return reader_progress(cache->disk);
}

void cache_await_progress(expert_cache *cache, uint64_t mark) {
    reader_await_progress(cache->disk, mark);
}

bool cache_make_room(expert_cache *cache, waste_error *error) {
    if (cache->slot_count == 0 && !grow(cache)) return fail_memory(error);
    cache_drop_guesses(cache);
    withdraw(cache, cache->slots);
    reader_await(cache->disk, &cache->slots->job);
    return true;
}

bool cache_guess(expert_cache *cache, int key) {
    if (cache->slot_of[key]) return true;
    if (cache->guess_count >= MIN(MAX_GUESSES, cache->slot_limit / GUESS_SHARE)) return false;
    cache_slot *slot = start_read(cache, key, true, false);
    if (!slot) return false;
    slot->guessed = true;
    cache->guesses[cache->guess_count++] = slot;
    return true;
}

void cache_drop_guesses(expert_cache *cache) {
    while (cache->guess_count > 0) {
        cache_slot *slot = cache->guesses[--cache->guess_count];
        slot->guessed = false;
        if (!slot->claimed) withdraw(cache, slot);
    }
}

static int hotter_first(const void *a, const void *b) {
    float first = ((const waste_hot_expert *)a)->heat, second = ((const waste_hot_expert *)b)->heat;
    return (first < second) - (first > second);
}

size_t cache_hottest(const expert_cache *cache, waste_hot_expert *experts, size_t capacity) {
    waste_hot_expert *all = malloc(cache->key_count * sizeof *all);
    if (!all) return 0;
    size_t count = 0;
    for (int key = 0, width = cache->source.index.experts; key < cache->key_count; key++)
        if (cache->heat[key] > 0)
            all[count++] = (waste_hot_expert){key / width, key % width, cache->heat[key]};
    qsort(all, count, sizeof *all, hotter_first);
    count = MIN(count, capacity);
    for (size_t i = 0; i < count; i++) experts[i] = all[i];
    free(all);
    return count;
}

void cache_warm(expert_cache *cache, const waste_hot_expert *experts, size_t count) {
    const expert_index *index = &cache->source.index;
    for (size_t i = 0; i < count; i++) {
        int layer = experts[i].layer, expert = experts[i].expert;
        if (layer < 0 || layer >= index->layer_count || !index->layers[layer]) continue;
        if (expert < 0 || expert >= index->experts) continue;
        int key = layer * index->experts + expert;
        if (!cache_has(cache, key) && !start_read(cache, key, false, false)) return;
        // Only their order is trusted, and one real use outweighs it.
        cache->heat[key] = MAX(cache->heat[key], (float)(count - i) / (float)count);
    }
}

void cache_add_stats(const expert_cache *cache, waste_stats *stats) {
    stats->expert_hits += cache->hits;
    stats->expert_misses += cache->misses;
    stats->bytes_read += cache->bytes_read;
}
