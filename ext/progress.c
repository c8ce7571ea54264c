// waste_progress: a row for each conversion or verification on any connection of the process.
#include "progress.h"

#include <math.h>
#include <string.h>

#include "os/static_lock.h"
#include "registry.h"

static static_lock lock;
static operation *running;

// The child of a fork() runs none of its parent's operations.
static void take_lock(void) {
    if (static_lock_take(&lock)) running = NULL;
}

static bool report(void *context, const waste_progress *progress) {
    operation *op = context;
    take_lock();
    op->progress = *progress;
    static_lock_release(&lock);
    if (call_continue(op->caller)) return true;
    take_lock();
    op->stopped_by = op->caller->error;
    static_lock_release(&lock);
    return false;
}

waste_observer operation_begin(operation *op, call *c, const char *name, const char *path) {
    take_lock();
    *op = (operation){running, c, name, path, .started = clock_seconds()};
    running = op;
    static_lock_release(&lock);
    return (waste_observer){report, op};
}

void operation_end(operation *op) {
    take_lock();
    operation **link = &running;
    while (*link && *link != op) link = &(*link)->next;
    if (*link) *link = op->next;
    static_lock_release(&lock);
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
    take_lock();
    for (const operation *op = running; op; op = op->next) {
        if (!op->progress.total) continue;  // it is still reading the model's index
        buffer_append(&s->operations, op, sizeof *op);
        buffer_append(&s->paths, op->path, strlen(op->path) + 1);
    }
    static_lock_release(&lock);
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
