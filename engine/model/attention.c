#include "model/attention.h"

#include <math.h>

#include "base/numbers.h"

// A task takes some of the queries that share a span and a key head: (token, head) pairs in order.
typedef struct {
    const kernel_set *kernels;
    const attention_plan *plan;
    const attention_span *spans;
    int span_count, sharing_heads, task_queries, task_count;
} attention_job;

static int span_of_task(const attention_job *job, int task) {
    int low = 0, high = job->span_count;
    while (high - low > 1) {
        int middle = (low + high) / 2;
        *(job->spans[middle].first_task <= task ? &low : &high) = middle;
    }
    return low;
}

static attention_query query_of(const attention_plan *plan, const attention_span *span, int offset,
                                int head) {
    int token = span->token + offset;
    int end = span->position + (plan->sees_ahead ? span->count : offset + 1);
    return (attention_query){.query = row_of(plan->queries, token) + head * plan->query_pitch,
                             .output = row_of(plan->outputs, token) + head * plan->output_pitch,
                             .first = plan->window ? MAX(0, end - plan->window) : 0,
                             .end = end,
                             .sink = plan->sinks ? plan->sinks[head] : -INFINITY};
}

static void attend_part(void *context, int index) {
    const attention_job *job = context;
    const attention_plan *plan = job->plan;
    index = job->task_count - 1 - index;  // late tokens see the most, so they go first
    int s = span_of_task(job, index), part = index - job->spans[s].first_task;
    const attention_span *span = &job->spans[s];
    int total = span->count * job->sharing_heads, parts = DIVIDE_UP(total, job->task_queries);
    int key_head = part / parts, first = part % parts * job->task_queries;
    int count = MIN(job->task_queries, total - first);

    attention_query queries[ATTENTION_QUERIES];
    for (int i = 0; i < count; i++)
        queries[i] = query_of(plan, span, (first + i) / job->sharing_heads,
                              key_head * job->sharing_heads + (first + i) % job->sharing_heads);
    attention_memory memory = plan->memory;
    memory.blocks = span->blocks;
    memory.key_offset += key_head * plan->key_head_stride;
    memory.value_offset += key_head * plan->key_head_stride;
    job->kernels->attend(&memory, queries, count);
}

void attend_spans(workspace *ws, const attention_plan *plan, attention_span *spans, int count) {
    if (ws->failed) return;
    attention_job job = {ws->kernels, plan, spans, count,
                         .sharing_heads = plan->heads / plan->key_heads};
    int64_t queries = 0;
    for (int s = 0; s < count; s++) queries += (int64_t)spans[s].count * plan->heads;
    // More queries to a task share each block better, but every thread should have some.
    int64_t even_share = DIVIDE_UP(queries, pool_threads(ws->workers));
    job.task_queries = (int)MIN(MAX(even_share, 4), ATTENTION_QUERIES);
    for (int s = 0; s < count; s++) {
        spans[s].first_task = job.task_count;
        job.task_count +=
            plan->key_heads * DIVIDE_UP(spans[s].count * job.sharing_heads, job.task_queries);
    }
    run_tasks(ws, job.task_count, attend_part, &job);
}
