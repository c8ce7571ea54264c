// What a host may do while a model is loaded or at work: close, detach, fork and unload.
#include <pthread.h>
#include <signal.h>
#include <sys/wait.h>

#include "../unit/scratch.h"
#include "host.h"
#include "intercept.h"

enum { ROUNDS = 6, PATIENCE_SECONDS = 300 };

#define ATTACH "SELECT waste_attach(tiny('kimi-linear.waste'), json_object('name', 'm'))"
#define MAP                                                                                        \
    "SELECT key, hex(text) FROM waste_map('SELECT key, value FROM json_each(''[1, 2, 3, 4]'')', "  \
    "json_object('max_tokens', 6, 'batch', 2))"

static const char *const CALLS[] = {
    MAP,
    "SELECT text FROM waste_stream('a', json_object('max_tokens', 40))",
    "SELECT text FROM waste_stream('a', json_object('max_tokens', 40, 'session', 's'))",
};

static outcome expected;

static sqlite3 *open_attached(void) {
    sqlite3 *db = host_open(scratch_write("lifetime.db", "", 0));
    host_run(db, "PRAGMA journal_mode = WAL;" ATTACH);
    return db;
}

static sqlite3_stmt *begin_call(sqlite3 *db, const char *sql) {
    sqlite3_stmt *call;
    CHECK(sqlite3_prepare_v2(db, sql, -1, &call, NULL) == SQLITE_OK);
    CHECK(sqlite3_step(call) == SQLITE_ROW);
    return call;
}

static void *finish_call(void *call) {
    while (sqlite3_step(call) == SQLITE_ROW) continue;
    return (void *)(intptr_t)sqlite3_finalize(call);
}

// Runs `meddle` while another thread is within the call, and gives the call's result code.
static int during_call(const char *sql, void (*meddle)(sqlite3 *db), sqlite3 *db) {
    pthread_t thread;
    void *code;
    CHECK(pthread_create(&thread, NULL, finish_call, begin_call(db, sql)) == 0);
    usleep((useconds_t)random_below(2000));
    meddle(db);
    pthread_join(thread, &code);
    return (int)(intptr_t)code;
}

static void close_it(sqlite3 *db) {
    CHECK(sqlite3_close_v2(db) == SQLITE_OK);
}

// SQLite refuses new statements on a closed connection, so the call may end early.
static void closing_during_a_call(void) {
    for (size_t i = 0; i < ROUNDS * COUNT_OF(CALLS); i++) {
        int code = during_call(CALLS[i % COUNT_OF(CALLS)], close_it, open_attached());
        CHECK(code == SQLITE_OK || code == SQLITE_MISUSE);
    }
}

static void detach_it(sqlite3 *db) {
    host_run(db, "SELECT waste_detach('m')");
}

static void detach_from_another_connection(sqlite3 *db) {
    (void)db;
    sqlite3 *other = host_open(scratch_path("lifetime.db"));
    host_run(other, "SELECT waste_tokenize('a')");
    detach_it(other);
    host_close(other);
}

static void detaching_during_a_call(void) {
    sqlite3 *db = open_attached();
    for (int i = 0; i < 2 * ROUNDS; i++) {
        CHECK(during_call(CALLS[i / 2 % 2], i % 2 ? detach_it : detach_from_another_connection,
                          db) == SQLITE_OK);
        CHECK(strstr(host_try(db, MAP).text, "no model is attached"));
        host_run(db, ATTACH);
    }
    outcome got = host_try(db, MAP);
    CHECK(outcomes_equal(&expected, &got));
    host_close(db);
}

static outcome map_in_memory(sqlite3 **db) {
    host_run(*db = host_open(":memory:"), ATTACH);
    return host_run(*db, MAP);
}

static void forking_with_a_model_loaded(void) {
#ifndef __SANITIZE_THREAD__  // which cannot start threads in the child of a threaded process
    sqlite3 *inherited, *own;
    map_in_memory(&inherited);
    pid_t child = fork();
    if (child == 0) {
        alarm(PATIENCE_SECONDS);
        CHECK(strstr(host_try(inherited, MAP).text, "forked"));
        outcome got = map_in_memory(&own);
        host_close(inherited);
        host_close(own);
        _exit(!outcomes_equal(&expected, &got));
    }
    int status;
    CHECK(waitpid(child, &status, 0) == child && status == 0);
    outcome got = host_try(inherited, MAP);
    CHECK(outcomes_equal(&expected, &got));
    host_close(inherited);
#endif
}

static uint64_t signal_handlers(void) {
    uint64_t digest = 0;
    for (int number = 1; number < SIGSYS; number++) {
        struct sigaction action;
        CHECK(sigaction(number, NULL, &action) == 0);
        digest = hash_word(digest, (uintptr_t)action.sa_handler);
    }
    return digest;
}

// The shared library's calls are not wrapped, so this asks the system.
static void unloading(void) {
    usleep(100000);  // a joined thread stays listed for a moment
    int threads = entries_in("/proc/self/task");
    uint64_t handlers = signal_handlers();
    for (int i = 0; i < 2; i++) {
        sqlite3 *db = host_open(":memory:");
        sqlite3_enable_load_extension(db, 1);
        CHECK(sqlite3_load_extension(db, EXTENSION, NULL, NULL) == SQLITE_OK);
        host_run(db, ATTACH);
        outcome got = host_try(db, MAP);
        CHECK(outcomes_equal(&expected, &got) && holdings_now().threads == 0);
        CHECK(entries_in("/proc/self/task") > threads && signal_handlers() == handlers);
        host_close(db);
        while (entries_in("/proc/self/task") > threads) usleep(1000);
    }
}

int main(void) {
    static void (*const TESTS[])(void) = {closing_during_a_call, detaching_during_a_call,
                                          forking_with_a_model_loaded, unloading};
    alarm(PATIENCE_SECONDS);
    sqlite3 *db;
    expected = map_in_memory(&db);
    host_close(db);
    host_close(open_attached());
    for (size_t i = 0; i < COUNT_OF(TESTS); i++) {
        holdings before = holdings_now();
        TESTS[i]();
        CHECK(holdings_equal(before, holdings_now()));
    }
    return 0;
}
