// sweep [sample | paths | every [SCENARIO]]: fails allocations, reads, writes and thread starts,
// one in each run of a scenario. The run must give the right rows or an error that names the cause,
// the same connection must then give the right rows, and closing it must give everything back.
//
// `paths` fails the calls that points.h chooses, `sample` a few of those, and `every` all calls.
#include "../unit/scratch.h"
#include "host.h"
#include "points.h"
#include "scenarios.h"

enum { SAMPLE_STRIDE = 19, LASTING_STRIDE = 4, MOST_FAILURES = 10, PATIENCE_SECONDS = 300 };

static const struct {
    const char *name;
    const char *causes[3];  // an error must say one of them
} KINDS[FAULT_KINDS] = {
    [FAULT_ALLOCATION] = {"allocations", {"memory"}},
    [FAULT_SQLITE_ALLOCATION] = {"SQLite allocations", {"memory"}},
    // SQLite takes EIO from a read to mean that the file is malformed.
    [FAULT_READ] = {"reads", {"Input/output error", "disk I/O error", "disk image is malformed"}},
    [FAULT_WRITE] = {"writes", {"No space left", "disk is full"}},
    [FAULT_THREAD] = {"thread starts", {"cannot start a thread"}},
};

static char target[1024];
static contents stored;

static void store_database(const scenario *s) {
    sqlite3 *db = host_open(scratch_write("trial.db", "", 0));
    host_run(db, "SELECT waste_config(json_object('threads', 1, 'budget', '256M')); %s", s->stored);
    host_close(db);
    read_contents(scratch_path("trial.db"), &stored);
}

static sqlite3 *begin_trial(const scenario *s) {
    alarm(PATIENCE_SECONDS);
    nftw(target, scratch_remove_entry, 16, FTW_DEPTH | FTW_PHYS);
    sqlite3 *db = host_open(scratch_write("trial.db", stored.bytes, stored.size));
    scenarios_equip(db, target);
    host_run(db, "%s", s->warm);
    return db;
}

static bool names_cause(const outcome *got, fault_kind kind) {
    for (size_t i = 0; i < COUNT_OF(KINDS[kind].causes) && KINDS[kind].causes[i]; i++)
        if (strstr(got->text, KINDS[kind].causes[i])) return true;
    return false;
}

static long reached[FAULT_KINDS];

static bool survives(const scenario *s, const outcome *expected, point p, bool lasting) {
    holdings before = holdings_now();
    sqlite3 *db = begin_trial(s);
    point_arm(p, lasting);
    outcome got = host_try(db, s->script);
    reached[p.kind] += point_disarm();

    // The cause may also be in the error column of a row.
    bool ok = names_cause(&got, p.kind) || outcomes_equal(expected, &got);
    if (!sqlite3_get_autocommit(db)) {
        fprintf(stderr, "a transaction was left open after: %s\n", got.text);
        ok = false;
    }
    got = host_try(db, s->script);
    if (!outcomes_equal(expected, &got)) {
        fputs("when run again\n", stderr);
        ok = false;
    }
    host_close(db);
    if (holdings_equal(before, holdings_now()) && ok) return true;
    extern char __executable_start[];  // so that addr2line can find the site
    fprintf(stderr, "FAILED %s: %s, visit %d to address %#tx%s\n\n", s->name, KINDS[p.kind].name,
            p.visit, (const char *)p.site - __executable_start,
            lasting ? " and all later ones" : "");
    return false;
}

static int sweep(const scenario *s, bool every_call, size_t stride) {
    store_database(s);
    sqlite3 *db = begin_trial(s);
    points_survey(every_call);
    outcome expected = host_run(db, "%s", s->script);
    size_t count, seen[FAULT_KINDS] = {0};
    const point *points = points_found(&count);
    host_close(db);

    int failures = 0;
    for (const point *p = points; p < points + count && failures < MOST_FAILURES; p++) {
        size_t turn = seen[p->kind]++;
        if (turn % stride) continue;
        failures += !survives(s, &expected, *p, false);
        // A fault that lasts mostly tests the cleanup, which neighbouring points share.
        if (every_call || p->kind == FAULT_WRITE || turn % LASTING_STRIDE == 0)
            failures += !survives(s, &expected, *p, true);
    }
    return failures;
}

int main(int argc, char **argv) {
    const char *extent = argc > 1 ? argv[1] : "sample", *only = argc > 2 ? argv[2] : "";
    bool sample = strcmp(extent, "sample") == 0, every_call = strcmp(extent, "every") == 0;
    CHECK(sample || every_call || strcmp(extent, "paths") == 0);
    snprintf(target, sizeof target, "%s", scratch_path("target.waste"));
    intercept_start(points_judge);

    int failures = 0;
    for (const scenario *s = SCENARIOS; s->name; s++)
        if (strstr(s->name, only)) failures += sweep(s, every_call, sample ? SAMPLE_STRIDE : 1);
    printf("sweep: %d wrong after failing", failures);
    for (int kind = 0; kind < FAULT_KINDS; kind++) {
        printf("%s %ld %s", kind ? "," : "", reached[kind], KINDS[kind].name);
        CHECK(reached[kind] > 0 || *only);
    }
    puts("");
    return failures > 0;
}
