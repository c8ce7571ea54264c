// What a network does between passes: its memory, its hot experts and its accounts.
#include "model/loaded.h"
#include "os/memory.h"

void network_limit_cache(network *net, int64_t bytes) {
    if (net->cache) cache_limit(net->cache, bytes);
}

int64_t network_cache_bytes(const network *net) {
    return net->cache ? cache_bytes(net->cache) : 0;
}

void network_trim_scratch(network *net) {
    memory_release(net->ws.scratch, net->scratch_bytes);
    net->hidden_bytes = 0;
}

size_t network_hot_experts(const network *net, waste_hot_expert *experts, size_t capacity) {
    return net->cache ? cache_hottest(net->cache, experts, capacity) : 0;
}

void network_warm(network *net, const waste_hot_expert *experts, size_t count) {
    if (net->cache) cache_warm(net->cache, experts, count);
}

void network_add_stats(const network *net, waste_stats *stats) {
    const double *seconds = net->ws.seconds;
    stats->bytes_read += trunk_bytes_read(net->ws.weights);
    if (net->cache) cache_add_stats(net->cache, stats);
    stats->read_wait_seconds += seconds[PHASE_READ_WAIT];
    stats->trunk_seconds += seconds[PHASE_TRUNK];
    stats->mixer_seconds += seconds[PHASE_MIXER];
    stats->expert_seconds += seconds[PHASE_EXPERTS];
    stats->head_seconds += seconds[PHASE_HEAD];
}

void begin_pass(network *net, phase first) {
    net->ws.used = net->hidden_bytes;
    net->ws.failed = false;
    enter_phase(&net->ws, first);
}

bool end_pass(network *net, waste_error *error) {
    enter_phase(&net->ws, PHASE_IDLE);
    if (net->ws.failed) *error = net->ws.error;
    return !net->ws.failed;
}
