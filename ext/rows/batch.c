#include "rows/batch.h"

#include "base/numbers.h"

typedef struct {
    int64_t input;
    waste_request *request;
} flight;

// Rows that are NULL or fail at once take no room, so this bounds the time between saves.
enum { MOST_STARTED = 4096 };

static size_t flight_count(const batch *b) {
    return b->flights.size / sizeof(flight);
}

static bool store(call *c, batch *b, int64_t input, const waste_result *result) {
    if (result->finish == WASTE_FINISH_ERROR && result->error.status != WASTE_BAD_INPUT) {
        c->error = result->error;
        return false;
    }
    cell row[RESULT_COLUMN_COUNT];
    result_cells(result, row);
    return spool_answer(c, b->rows, input, row);
}

// Adds a flight, unless the input can be answered without the model.
static bool begin(call *c, batch *b, int64_t input, const cell *values, int count) {
    if (values[0].type == CELL_NULL)
        return spool_answer(c, b->rows, input, (cell[RESULT_COLUMN_COUNT]){0});
    if (b->delegate) return delegate_send(c, b->delegate, input, (cells){values, count});
    waste_input prompt = {.text = values[0].bytes, .background = true};
    flight added = {input, request_new(c, &b->task, prompt, (cells){values + 1, count - 1})};
    if (!added.request)
        return store(c, b, input, &(waste_result){.finish = WASTE_FINISH_ERROR, .error = c->error});
    buffer_append(&b->flights, &added, sizeof added);
    if (b->flights.failed) waste_request_free(added.request);
    return !b->flights.failed || fail_memory(&c->error);
}

static bool begin_next(call *c, batch *b) {
    buffer content = {0}, values = {0};
    int64_t input;
    bool ok = spool_take(c, b->rows, b->next_input, &input, &content);
    b->exhausted = !input;
    if (ok && input) {
        b->next_input = input + 1;
        b->started++;
        cells_unpack((waste_bytes){content.data, content.size}, &values);
        ok = values.failed
                 ? fail_memory(&c->error)
                 : begin(c, b, input, (cell *)values.data, (int)(values.size / sizeof(cell)));
    }
    buffer_free(&values);
    buffer_free(&content);
    return ok;
}

// Together, so that they share their first step and can find what their prompts have in common.
static bool submit_from(call *c, batch *b, size_t first) {
    buffer group = {0};
    for (size_t i = first; i < flight_count(b); i++)
        buffer_append(&group, &((flight *)b->flights.data)[i].request, sizeof(waste_request *));
    bool ok = !group.failed || fail_memory(&c->error);
    if (ok && group.size) waste_submit((waste_request **)group.data, flight_count(b) - first);
    buffer_free(&group);
    return ok;
}

// The appetite falls once the engine has seen large prompts, so it is asked anew for each row.
static bool has_room(call *c, const batch *b) {
    if (b->delegate) return delegate_is_ready(c, b->delegate);
    size_t count = flight_count(b);
    return (!b->task.batch || count < b->task.batch) && count < waste_task_appetite(b->task.engine);
}

static bool fill(call *c, batch *b) {
    size_t first = flight_count(b);
    int64_t last = MIN(b->allowance, b->started + MOST_STARTED);
    while (!b->exhausted && b->started < last && has_room(c, b))
        if (!begin_next(c, b) || !call_continue(c)) return false;
    return submit_from(c, b, first);
}

static bool collect(call *c, batch *b) {
    flight *flights = (flight *)b->flights.data;
    size_t kept = 0;
    bool ok = true;
    for (size_t i = 0; i < flight_count(b); i++) {
        const waste_result *result =
            ok ? waste_wait(flights[i].request, i == 0 ? WAIT_MILLISECONDS : 0) : NULL;
        if (result) {
            ok = store(c, b, flights[i].input, result);
            waste_request_free(flights[i].request);
        } else {
            flights[kept++] = flights[i];
        }
    }
    buffer_truncate(&b->flights, kept * sizeof(flight));
    return ok;
}

bool batch_advance(call *c, batch *b) {
    return fill(c, b) && (b->delegate ? delegate_receive(c, b->delegate) : collect(c, b)) &&
           call_continue(c);
}

int64_t batch_answered(const batch *b) {
    return b->started - (int64_t)flight_count(b) - delegate_outstanding(b->delegate);
}

bool batch_is_finished(const batch *b) {
    return b->exhausted && batch_answered(b) == b->started;
}

void batch_close(batch *b) {
    for (size_t i = 0; i < flight_count(b); i++)
        waste_request_free(((flight *)b->flights.data)[i].request);
    buffer_free(&b->flights);
    delegate_free(b->delegate);
    spool_free(b->rows);
    task_close(&b->task);
    *b = (batch){0};
}
