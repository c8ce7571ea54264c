#include "run/scheduler.h"

#include "run/budget.h"
#include "run/roster.h"
#include "store/manifest.h"

// Blocks are recycled across a pause this short, as between the rows of a plain SELECT.
static const double LINGER_SECONDS = 1;
// How long a job waits for callers to free the states that stand in its way.
static const double PATIENCE_SECONDS = 10;
// While interactive jobs run, steps that include background ones get this share of the time.
static const double BACKGROUND_SHARE = 0.25;

typedef struct {
    waste_model *model;
    bool just_loaded;
    double background_due;
    double patience_ends;  // 0 unless the first job is short of memory
} scheduler;

static void fail_job(job *j, const waste_error *error) {
    answer_fail(j, error);
    job_publish(j);
}

static void fail_all(waste_model *model, const waste_error *error) {
    while (model->first) fail_job(model->first, error);
}

static bool is_abandoned(void *context) {
    return atomic_load(&((waste_model *)context)->abandoned);
}

// The lock is dropped between these two.
static double begin_work(waste_model *model) {
    atomic_store(&model->abandoned, false);
    model->stepping = true;
    process_leave();
    return clock_seconds();
}

static double end_work(waste_model *model, double started) {
    double seconds = clock_seconds() - started;
    pthread_mutex_lock(&process.lock.mutex);
    model->stepping = false;
    return seconds;
}

static network_settings settings_for(waste_model *model) {
    return (network_settings){
        .kernels = model->kernels,
        .trunk_limit = model->plan.trunk,
        .step_tokens = model->plan.step_tokens,
        .exact = model->settings.exact,
        .verify = model->settings.verify,
        .lookahead = model->settings.lookahead,
        .cancelled = is_abandoned,
        .context = model,
    };
}

static bool open_network(waste_model *model, waste_error *error) {
    network_settings settings = settings_for(model);
    if (!files_check(model->files, error)) return false;
    if (!(model->roster = roster_new(model))) return fail_memory(error);
    model->net = network_open(model->design, model->files, model->team->workers, &settings, error);
    return model->net;
}

static void load(scheduler *self) {
    waste_model *model = self->model;
    waste_error error;
    model->loaded = true;
    bool ok = (model->team = crew_join(&error));
    if (ok) {
        double started = begin_work(model);
        ok = open_network(model, &error);
        model->stats.load_seconds += end_work(model, started);
    }
    self->just_loaded = ok;
    if (ok) {
        thread_pin(model->team->first_cpu);
        if (!model->hot) model->hot = manifest_usage(model->manifest, &model->hot_count);
        return;
    }
    model_unload(model);
    if (error.status != WASTE_CANCELLED) fail_all(model, &error);
}

// A clock that stands still while the head is read or multiplied.
static double sampling_clock(const waste_model *model) {
    waste_stats spent = {0};
    network_add_stats(model->net, &spent);
    return clock_seconds() - spent.head_seconds - spent.read_wait_seconds;
}

static bool compute(waste_model *model, double *sampling_seconds, waste_error *error) {
    const float *hidden;
    network_settings settings = settings_for(model);
    if (!images_encode(model, &settings, error) ||
        !network_step(model->net, model->roster->items, model->roster->count, &hidden, error))
        return false;
    double started = sampling_clock(model);
    bool ok = outputs_take(model, hidden, error);
    *sampling_seconds = sampling_clock(model) - started;
    return ok;
}

static void run_step(scheduler *self) {
    waste_model *model = self->model;
    bool has_background = model->roster->parts[model->roster->count - 1].owner->background;
    if (self->just_loaded && model->hot_count)
        network_warm(model->net, model->hot, model->hot_count);
    self->just_loaded = false;

    waste_error error;
    double sampling_seconds = 0, started = begin_work(model);
    bool ok = compute(model, &sampling_seconds, &error);
    // After every step, so that no answer comes from a file that was written to while it was read.
    // Such a change also explains a failed read better than the read does.
    if (ok || error.status != WASTE_CANCELLED) ok = files_check(model->files, &error) && ok;
    if (model->roster->borrowed_bytes) network_trim_scratch(model->net);
    double seconds = end_work(model, started);

    model_read_counters(model);
    model->stats.steps++;
    model->stats.busy_seconds += seconds;
    model->stats.sampling_seconds += sampling_seconds;
    if (has_background) self->background_due = started + seconds / BACKGROUND_SHARE;
    roster_settle(model, ok ? NULL : &error);
}

// Not every change that frees a little memory is announced, so it also looks again by itself.
static void await_memory(void) {
    condition_wait_until(&process.memory_moved, &process.lock.mutex, clock_seconds() + 0.1);
}

// The reserve would hold the first job, so callers must be holding part of it in states.
static void await_states(scheduler *self) {
    waste_model *model = self->model;
    if (!self->patience_ends) self->patience_ends = clock_seconds() + PATIENCE_SECONDS;
    if (clock_seconds() < self->patience_ends) {
        await_memory();
        return;
    }
    waste_error error;
    error_set(&error, WASTE_NO_MEMORY, "the budget leaves %s for states, and callers hold %s",
              describe_size(model->blocks.limit).text,
              describe_size(model->blocks.used_bytes).text);
    fail_job(model->first, &error);
    self->patience_ends = 0;
}

static void work_within_allowance(scheduler *self) {
    waste_model *model = self->model;
    roster_shed(model);
    if (!model->loaded) {
        load(self);
        return;
    }
    roster_build(model, clock_seconds() >= self->background_due);
    budget_fill_cache(model, model->roster->crowded);
    if (model->roster->count) {
        self->patience_ends = 0;
        run_step(self);
    } else if (model->first) {
        await_states(self);
    }
}

static void work(scheduler *self) {
    waste_model *model = self->model;
    waste_error error;
    model->blocks.recycling = true;
    claim_status status = budget_claim(model, &error);
    if (status == CLAIM_GRANTED) {
        work_within_allowance(self);
    } else if (status == CLAIM_REFUSED) {
        fail_all(model, &error);
    } else {
        roster_shed(model);
        await_memory();
    }
}

static void rest(scheduler *self) {
    waste_model *model = self->model;
    *self = (scheduler){model, .just_loaded = self->just_loaded};
    budget_withdraw(model);
    model->needs.images = 0;
    if (!model->blocks.recycling) {
        pthread_cond_wait(&model->work_posted, &process.lock.mutex);
    } else if (!condition_wait_until(&model->work_posted, &process.lock.mutex,
                                     clock_seconds() + LINGER_SECONDS)) {
        model->blocks.recycling = false;
        blocks_trim(&model->blocks, 0);
        if (budget_streams(model)) images_close_tower(model);
    }
}

static void *run(void *argument) {
    scheduler self = {.model = argument};
    pthread_mutex_lock(&process.lock.mutex);
    while (!self.model->closing) (self.model->first ? work : rest)(&self);
    budget_withdraw(self.model);
    process_leave();
    return NULL;
}

void scheduler_add(job *j) {
    waste_model *model = j->model;
    waste_error error;
    job_enqueue(j);
    if (!images_admit(j, &error)) answer_fail(j, &error);
    if (j->ended) {
        job_publish(j);
    } else if (model->has_thread ||
               thread_start(&model->thread, THREAD_COMPUTE, run, model, &error)) {
        model->has_thread = true;
        pthread_cond_signal(&model->work_posted);
    } else {
        fail_job(j, &error);
    }
}

void scheduler_cancel(job *j) {
    waste_model *model = j->model;
    bool during_step = j->in_step;
    if (!during_step) job_publish(j);
    // A load serves every job in the queue; a step, only its own.
    bool wanted = !during_step && model->first;
    for (const job *other = model->first; other && !wanted; other = other->next)
        wanted = other->in_step && other->watchers;
    if (!wanted) atomic_store(&model->abandoned, true);
}

void scheduler_stop(waste_model *model) {
    if (!model->has_thread) return;
    model->closing = true;
    pthread_cond_signal(&model->work_posted);
    pthread_cond_broadcast(&process.memory_moved);
    process_leave();
    pthread_join(model->thread, NULL);
    pthread_mutex_lock(&process.lock.mutex);
}
