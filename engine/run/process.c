#include "run/process.h"

#include <stdlib.h>

#include "base/numbers.h"
#include "os/memory.h"

process_state process;

static void start_afresh(void) {
    pthread_cond_init(&process.memory_moved, NULL);
    process.awaited_bytes = 0;
    process.models = NULL;
    process.crew = NULL;
}

int process_enter(void) {
    if (static_lock_take(&process.lock)) start_afresh();
    return process.lock.process;
}

void process_leave(void) {
    static_lock_release(&process.lock);
}

// The default is measured only while no model is open, or it would shrink as we used it.
int64_t process_budget(const process_settings *settings) {
    if (!process.models) process.default_budget = memory_available() / 4 * 3;
    return settings->budget ? settings->budget : process.default_budget;
}

int process_threads(const process_settings *settings) {
    if (settings->threads) return settings->threads;
    return settings->cpu_count ? settings->cpu_count : MIN(cpu_count(), POOL_MAX_THREADS);
}

static crew *crew_new(const process_settings *settings, waste_error *error) {
    int threads = process_threads(settings), cpus[POOL_MAX_THREADS] = {-1};
    for (int i = 0; settings->cpu_count && i < threads; i++)
        cpus[i] = settings->cpus[i % settings->cpu_count];
    crew *team = malloc(sizeof *team);
    if (!team) return (void)fail_memory(error), NULL;
    *team = (crew){.workers = pool_new(threads, settings->cpu_count ? cpus : NULL, error),
                   .first_cpu = cpus[0]};
    if (team->workers) return team;
    free(team);
    return NULL;
}

crew *crew_join(waste_error *error) {
    if (!process.crew) process.crew = crew_new(&process.settings, error);
    if (process.crew) process.crew->users++;
    return process.crew;
}

void crew_quit(crew *team) {
    if (!team || --team->users > 0) return;
    if (process.crew == team) process.crew = NULL;
    pool_free(team->workers);
    free(team);
}

void waste_free(void *memory) {
    free(memory);
}
