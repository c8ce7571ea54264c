// soak [SECONDS [CORES]]: eight threads map and chat in one database while they are interrupted at
// random. Every answer must equal that of a serial run, and memory and descriptors must stay flat.
// With CORES, such as 0.25, it rests between rounds so as to use no more than that.
#include <pthread.h>
#include <stdatomic.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "../unit/scratch.h"
#include "host.h"
#include "intercept.h"

enum { THREADS = 8, CASES = 24, TURNS = 3, PERIODS = 4, LEAST_ROUNDS = PERIODS };

static const char *const MODELS[] = {"kimi-linear.waste", "llama"};
static const char *database;

// ---- The work. A case is a map or a conversation, in steps that are safe to repeat. ----

typedef struct {
    char text[1024];
} script;

static bool is_map(int number) {
    return number % 4 < 2;
}

static int steps_of(int number) {
    return is_map(number) ? 1 : TURNS + 1;
}

static script step_of(int number, int step, int thread) {
    script s;
    const char *model = MODELS[number % COUNT_OF(MODELS)];
    if (is_map(number))
        sqlite3_snprintf(sizeof s.text, s.text,
                         "SELECT key, hex(text), quote(probability), finish, error FROM waste_map("
                         "'SELECT key, ''Every row starts alike. '' || (value * %d) "
                         "FROM json_each(''[1, 2, 3, 2, 5]'')', json_object('model', %Q, %s))",
                         number + 1, model,
                         number % 3 ? "'max_tokens', 6" : "'labels', json_array('qz', 'qx', 'v')");
    else if (step == 0)
        sqlite3_snprintf(sizeof s.text, s.text, "DELETE FROM waste_sessions WHERE name = 's%d'",
                         thread);
    else  // an interrupt may come after the turn is stored
        sqlite3_snprintf(sizeof s.text, s.text,
                         "DELETE FROM waste_messages WHERE session = 's%d' AND position > %d;"
                         "SELECT hex(waste_chat('s%d', 'Turn %d of %d', json_object('model', %Q, "
                         "'max_tokens', 5, 'temperature', 1, 'seed', 7)));"
                         "SELECT role, hex(content) FROM waste_messages WHERE session = 's%d'",
                         thread, 2 * (step - 1), thread, step, number, model, thread);
    return s;
}

static outcome expected[CASES][TURNS + 1];

static void answer_serially(void) {
    sqlite3 *db = host_open(database);
    host_run(db, "PRAGMA journal_mode = WAL; SELECT waste_config(json_object('threads', 1))");
    for (size_t m = 0; m < COUNT_OF(MODELS); m++)
        host_run(db, "SELECT waste_attach(tiny(%Q), json_object('name', %Q, 'context', 256))",
                 MODELS[m], MODELS[m]);
    for (int number = 0; number < CASES; number++)
        for (int step = 0; step < steps_of(number); step++)
            expected[number][step] = host_run(db, "%s", step_of(number, step, 0).text);
    // So little that experts and prefixes are forever being evicted.
    host_run(db, "SELECT waste_config(json_object('threads', 2, 'budget', (SELECT "
                 "sum(waste_plan(name) ->> 'floor_bytes') + 2000000 FROM waste_models)))");
    host_close(db);
}

// ---- A round: each thread takes one case ----

typedef struct {
    sqlite3 *db;
    int index, number;
    long interrupted;
    atomic_bool working;
} worker;

// SQLite reports an interrupt in the first use of any virtual table, its own too, as a plain error.
static sqlite3 *open_for_work(void) {
    sqlite3 *db = host_open(database);
    host_run(db, "SELECT 1 FROM waste_map(''), waste_sessions, json_each('[]') LIMIT 0");
    return db;
}

static void *work(void *argument) {
    worker *w = argument;
    for (int step = 0; step < steps_of(w->number); step++) {
        script s = step_of(w->number, step, w->index);
        outcome got;
        while ((got = host_try(w->db, s.text)).code == SQLITE_INTERRUPT) w->interrupted++;
        CHECK(outcomes_equal(&expected[w->number][step], &got) && sqlite3_get_autocommit(w->db));
    }
    w->working = false;
    return NULL;
}

static void run_round(worker *workers) {
    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++) {
        workers[i].number = random_below(CASES);
        workers[i].working = true;
        CHECK(pthread_create(&threads[i], NULL, work, &workers[i]) == 0);
    }
    for (int i = 0; i < THREADS; i++) {
        usleep((useconds_t)random_below(8000));
        worker *w = &workers[random_below(THREADS)];
        if (w->working) sqlite3_interrupt(w->db);
    }
    for (int i = 0; i < THREADS; i++) pthread_join(threads[i], NULL);

    worker *w = &workers[random_below(THREADS)];
    host_close(w->db);
    w->db = open_for_work();
}

// ---- Measuring ----

static double seconds_on(clockid_t clock) {
    struct timespec now;
    clock_gettime(clock, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

static int64_t resident_bytes(void) {
    long pages;
    FILE *file = fopen("/proc/self/statm", "r");
    CHECK(file && fscanf(file, "%*d %ld", &pages) == 1 && fclose(file) == 0);
    return pages * sysconf(_SC_PAGESIZE);
}

// The most seen between rounds.
typedef struct {
    int64_t rounds, allocated, resident, descriptors, threads;
} period;

static void measure(period *p) {
    holdings now = holdings_now();
    int64_t resident = resident_bytes();
    p->rounds++;
    p->allocated = MAX(p->allocated, now.heap_bytes + now.mapped_bytes + now.sqlite_bytes);
    p->resident = MAX(p->resident, resident);
    p->descriptors = MAX(p->descriptors, now.descriptors);
    p->threads = MAX(p->threads, now.threads);
}

static period run_period(worker *workers, double seconds, double cores) {
    period p = {0};
    double start = seconds_on(CLOCK_MONOTONIC), cpu_start = seconds_on(CLOCK_PROCESS_CPUTIME_ID);
    while (p.rounds < LEAST_ROUNDS || seconds_on(CLOCK_MONOTONIC) < start + seconds) {
        run_round(workers);
        measure(&p);
        double due = start + (seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_start) / cores;
        while (seconds_on(CLOCK_MONOTONIC) < due) usleep(10000);
    }
    printf("soak: %lld rounds, at most %.1f MiB allocated, %.1f MiB resident, %d descriptors, "
           "%d threads\n",
           (long long)p.rounds, (double)p.allocated / MIB, (double)p.resident / MIB,
           (int)p.descriptors, (int)p.threads);
    fflush(stdout);
    return p;
}

// The slack is for the caches, whose fill varies. A smaller leak shows once everything is closed.
static void check_flat(period early, period late) {
    CHECK(late.allocated <= early.allocated + 8 * MIB);
    CHECK(late.descriptors <= early.descriptors + 2 && late.threads <= early.threads);
#if !defined(__SANITIZE_ADDRESS__) && !defined(__SANITIZE_THREAD__)  // these keep what is freed
    CHECK(late.resident <= early.resident + 8 * MIB);
#endif
}

int main(int argc, char **argv) {
    double seconds = argc > 1 ? atof(argv[1]) : 2, cores = argc > 2 ? atof(argv[2]) : 1e9;
    CHECK(seconds > 0 && cores > 0);
    database = scratch_path("soak.db");
    answer_serially();
    holdings before = holdings_now();

    worker workers[THREADS];
    for (int i = 0; i < THREADS; i++) workers[i] = (worker){.db = open_for_work(), .index = i};
    period periods[PERIODS];
    for (int i = 0; i < PERIODS; i++) periods[i] = run_period(workers, seconds / PERIODS, cores);
    CHECK(strcmp(host_run(workers[0].db, "PRAGMA integrity_check").text, "ok\n") == 0);
    long interrupted = 0;
    for (int i = 0; i < THREADS; i++) {
        interrupted += workers[i].interrupted;
        host_close(workers[i].db);
    }

    check_flat(periods[1], periods[PERIODS - 1]);  // the first fills the caches
    CHECK(holdings_equal(before, holdings_now()) && interrupted > 0);
    printf("soak: every answer equals the serial run's, after %ld interrupts\n", interrupted);
    return 0;
}
