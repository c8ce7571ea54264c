// waste_progress: a row for each conversion or verification on any connection of the process.
#include "progress.h"

#include <math.h>
#include <string.h>

#include "os/thread.h"
#include "registry.h"

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static operation *running;

static bool report(void *context, const waste_progress *progress) {
    operation *op = context;
    pthread_mutex_lock(&lock);
    op->progress = *progress;
    pthread_mutex_unlock(&lock);
    if (call_continue(op->caller)) return true;
    pthread_mutex_lock(&lock);
    op->stopped_by = op->caller->error;
    pthread_mutex_unlock(&lock);
    return false;
}

waste_observer operation_begin(operation *op, call *c, const char *name, const char *path) {
    pthread_mutex_lock(&lock);
    *op = (operation){running, c, name, path, .started = clock_seconds()};
    running = op;
    pthread_mutex_unlock(&lock);
    return (waste_observer){report, op};
}

void operation_end(operation *op) {
    pthread_mutex_lock(&lock);
    operation **link = &running;
    while (*link != op) link = &(*link)->next;
    *link = op->next;
    pthread_mutex_unlock(&lock);
    if (op->stopped_by.status != WASTE_OK) op->caller->error = op->stopped_by;
}

// Copied at the start, since an operation may end between two rows.
typedef struct {
    buffer operations, paths;
    size_t operation_at, path_at;
} snapshot;

static void clear(void *state) {
    snapshot *s = state;
    buffer_free(&s->operations);
    buffer_free(&s->paths);
    *s = (snapshot){0};
}

static bool start(call *c, void *state, table_hints hints) {
    (void)hints;
    snapshot *s = state;
    clear(s);
    pthread_mutex_lock(&lock);
    for (const operation *op = running; op; op = op->next) {
        if (!op->progress.total) continue;  // it is still reading the model's index
        buffer_append(&s->operations, op, sizeof *op);
        buffer_append(&s->paths, op->path, strlen(op->path) + 1);
    }
    pthread_mutex_unlock(&lock);
    return !(s->operations.failed || s->paths.failed) || fail_memory(&c->error);
}

static bool next(call *c, void *state, cell *row, bool *ended) {
    (void)c;
    snapshot *s = state;
    *ended = s->operation_at == s->operations.size;
    if (*ended) return true;
    const operation *op = (const operation *)(s->operations.data + s->operation_at);
    const char *path = s->paths.data + s->path_at;
    s->operation_at += sizeof *op, s->path_at += strlen(path) + 1;
    const waste_progress *p = &op->progress;
    double seconds = clock_seconds() - op->started, rate = (double)(p->done - p->skipped) / seconds;
    const cell columns[] = {
        cell_string(op->name), cell_string(path),
        cell_integer(p->done), cell_integer(p->total),
        cell_real(seconds),    cell_real(rate > 0 ? (double)(p->total - p->done) / rate : NAN),
    };
    memcpy(row, columns, sizeof columns);
    return true;
}

const table_spec progress_table = {
    .name = "waste_progress",
    .columns = "operation, path, done, total, seconds, seconds_left",
    .state_size = sizeof(snapshot),
    .start = start,
    .next = next,
    .clear = clear,
};
