// A query's positions are summed a segment at a time, and the segments merged in order. So the bits
// are the same whether one thread takes all of a query's segments, or many threads share them.
#include "model/attention.h"

#include <math.h>

#include "base/numbers.h"

enum { SEGMENT = 8 * ATTENTION_BLOCK, LEAST_GROUP = 4, GROUPS_PER_THREAD = 4 };
enum { GROUP_SUMS_BYTES = ATTENTION_QUERIES * (sizeof(attention_sum) + 4 * ATTENTION_WIDTH) };

typedef struct {
    workspace *ws;
    const attention_plan *plan;
    attention_span *spans;
    int span_count, sharing_heads, query_count, group_size, group_count;
    int first_segment, round_segments, segment_count;  // when threads share segments
} attention_job;

// Some of the queries that share a span and a key head: (token, head) pairs in order.
typedef struct {
    attention_memory memory;
    int first_query, count;
    attention_query queries[ATTENTION_QUERIES];
    float *outputs[ATTENTION_QUERIES], sinks[ATTENTION_QUERIES];
} query_group;

attention_span span_of_item(const step *s, const layer *l, int index) {
    const step_item *item = &s->items[index];
    bool is_last = l->index == s->design->layer_count - 1;
    return (attention_span){item->pages, s->first_token[index], item->position, item->count,
                            .first_wanted = is_last ? first_output(item) : 0};
}

static int wanted_tokens(const attention_span *span) {
    return MAX(MIN(span->count, span->position + span->count - span->first_wanted), 0);
}

static void cut_into_groups(attention_job *job, int64_t size) {
    job->group_size = (int)MIN(MAX(size, LEAST_GROUP), ATTENTION_QUERIES);
    job->group_count = job->query_count = 0;
    for (attention_span *span = job->spans; span < job->spans + job->span_count; span++) {
        int sharing = wanted_tokens(span) * job->sharing_heads;
        span->first_group = job->group_count, span->first_query = job->query_count;
        job->group_count += job->plan->key_heads * DIVIDE_UP(sharing, job->group_size);
        job->query_count += job->plan->key_heads * sharing;
    }
}

static const attention_span *span_of_group(const attention_job *job, int group) {
    int low = 0, high = job->span_count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(job->spans[middle].first_group <= group ? &low : &high) = middle;
    }
    return &job->spans[low];
}

static void add_query(const attention_plan *plan, const attention_span *span, int offset, int head,
                      query_group *group) {
    int token = span->token + offset, q = group->count++;
    int end = span->position + (plan->sees_ahead ? span->count : offset + 1);
    group->queries[q] = (attention_query){row_of(plan->queries, token) + head * plan->query_pitch,
                                          plan->window ? MAX(0, end - plan->window) : 0, end};
    group->outputs[q] = row_of(plan->outputs, token) + head * plan->output_pitch;
    group->sinks[q] = plan->sinks ? plan->sinks[head] : -INFINITY;
}

static void gather_group(const attention_job *job, int index, query_group *group) {
    const attention_plan *plan = job->plan;
    const attention_span *span = span_of_group(job, index);
    int heads = job->sharing_heads, skipped = span->count - wanted_tokens(span);
    int sharing = wanted_tokens(span) * heads, parts = DIVIDE_UP(sharing, job->group_size);
    int key_head = (index - span->first_group) / parts;
    int first = (index - span->first_group) % parts * job->group_size;
    group->memory = plan->memory;
    group->memory.blocks = span->blocks;
    group->memory.key_offset += key_head * plan->key_head_stride;
    group->memory.value_offset += key_head * plan->key_head_stride;
    group->first_query = span->first_query + key_head * sharing + first;
    group->count = 0;
    for (int i = first; i < MIN(first + job->group_size, sharing); i++)
        add_query(plan, span, skipped + i / heads, key_head * heads + i % heads, group);
}

// ---- Sums ----

static void sum_segment(const kernel_set *k, const query_group *group, int segment, void *sums) {
    k->attend(&group->memory, group->queries, group->count, segment * SEGMENT,
              (segment + 1) * SEGMENT, sums);
}

// A segment that a query cannot see adds exactly nothing, and an empty sum takes another exactly.
static void merge_sums(const kernel_set *k, const query_group *group, void *sums, void *later) {
    for (int q = 0, width = group->memory.value_width; q < group->count; q++) {
        attention_sum *sum = attention_sum_at(&group->memory, sums, q);
        const attention_sum *added = attention_sum_at(&group->memory, later, q);
        if (added->total == 0) continue;
        float peak = MAX(sum->peak, added->peak);
        float shrink = expf(sum->peak - peak), share = expf(added->peak - peak);
        if (shrink != 1) k->scale(sum->blend, NULL, shrink, width, sum->blend);
        k->add_scaled(added->blend, share, width, sum->blend);
        sum->total = sum->total * shrink + added->total * share;
        sum->peak = peak;
    }
}

// A sink is one more score, with no value.
static void write_outputs(const kernel_set *k, const query_group *group, void *sums) {
    for (int q = 0; q < group->count; q++) {
        const attention_sum *sum = attention_sum_at(&group->memory, sums, q);
        float sink = group->sinks[q] > -INFINITY ? expf(group->sinks[q] - sum->peak) : 0;
        k->scale(sum->blend, NULL, 1 / (sum->total + sink), group->memory.value_width,
                 group->outputs[q]);
    }
}

// ---- With many queries, a task takes a group through all of its segments ----

static void attend_group(void *context, int index) {
    const attention_job *job = context;
    const kernel_set *k = job->ws->kernels;
    _Alignas(64) uint8_t sums[GROUP_SUMS_BYTES], later[GROUP_SUMS_BYTES];
    query_group group;
    gather_group(job, job->group_count - 1 - index, &group);  // late tokens see the most: go first
    int segment = group.queries[0].first / SEGMENT;
    sum_segment(k, &group, segment, sums);
    while (++segment * SEGMENT < group.queries[group.count - 1].end) {
        sum_segment(k, &group, segment, later);
        merge_sums(k, &group, sums, later);
    }
    write_outputs(k, &group, sums);
}

// ---- With few, a task takes one segment, in rounds of as many as the workspace can hold ----

// The first segment's place is where the others are merged.
static void *shared_sums(const attention_job *job, const query_group *group, int segment) {
    int place = segment ? 1 + segment - job->first_segment : 0;
    return attention_sum_at(&group->memory, job->ws->attention_sums,
                            place * job->query_count + group->first_query);
}

static void attend_segment(void *context, int index) {
    const attention_job *job = context;
    query_group group;
    gather_group(job, index % job->group_count, &group);
    int segment = job->first_segment + index / job->group_count;
    sum_segment(job->ws->kernels, &group, segment, shared_sums(job, &group, segment));
}

static void merge_round(void *context, int index) {
    const attention_job *job = context;
    query_group group;
    gather_group(job, index, &group);
    void *sums = shared_sums(job, &group, 0);
    int end = job->first_segment + job->round_segments;
    for (int segment = MAX(job->first_segment, 1); segment < end; segment++)
        merge_sums(job->ws->kernels, &group, sums, shared_sums(job, &group, segment));
    if (end == job->segment_count) write_outputs(job->ws->kernels, &group, sums);
}

static void share_segments(attention_job *job, int most_segments, int64_t group_size) {
    for (; job->first_segment < job->segment_count; job->first_segment += job->round_segments) {
        job->round_segments = MIN(most_segments, job->segment_count - job->first_segment);
        cut_into_groups(job, group_size);
        run_tasks(job->ws, job->group_count * job->round_segments, attend_segment, job);
        cut_into_groups(job, LEAST_GROUP);
        run_tasks(job->ws, job->group_count, merge_round, job);
    }
}

// How many segments a round could take, or 0 if sharing them would not help.
static int segments_per_round(const attention_job *job) {
    int threads = pool_threads(job->ws->workers);
    if (!job->ws->attention_sums || job->plan->window || job->segment_count == 1 ||
        job->group_count >= GROUPS_PER_THREAD * threads)
        return 0;
    size_t segment_bytes = job->query_count * attention_sum_bytes(&job->plan->memory);
    return MAX((int)(ATTENTION_SUMS_BYTES / segment_bytes) - 1, 0);
}

// Larger groups share each block better, but every thread should have one.
void attend_spans(workspace *ws, const attention_plan *plan, attention_span *spans, int count) {
    if (ws->failed) return;
    attention_job job = {ws, plan, spans, count, .sharing_heads = plan->heads / plan->key_heads};
    cut_into_groups(&job, ATTENTION_QUERIES);
    if (!job.query_count) return;
    int64_t longest = 0, threads = pool_threads(ws->workers);
    for (int s = 0; s < count; s++) longest = MAX(longest, spans[s].position + spans[s].count);
    job.segment_count = (int)DIVIDE_UP(longest, SEGMENT);
    int most_segments = segments_per_round(&job);
    if (most_segments > 1) {
        int64_t segments = MIN(longest / SEGMENT, most_segments);
        share_segments(&job, most_segments, DIVIDE_UP(job.query_count * segments, threads));
    } else {
        cut_into_groups(&job, DIVIDE_UP(job.query_count, threads));
        run_tasks(ws, job.group_count, attend_group, &job);
    }
}
