#include "points.h"

#include <execinfo.h>
#include <pthread.h>
#include <string.h>

#include "../unit/check.h"

enum { SLOTS = 1 << 16, MOST_POINTS = 1 << 17, MOST_FRAMES = 64 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static enum { IDLE, SURVEYING, ARMED } mode;

static void set_mode(int next) {
    pthread_mutex_lock(&lock);
    mode = next;
    pthread_mutex_unlock(&lock);
}

// ---- Surveying ----

typedef struct {
    size_t used;
    struct {
        uint64_t key;
        int visits;
    } slots[SLOTS];
} tally;

static tally stacks;  // over all surveys

static struct {
    bool every_call;
    tally sites;
    size_t count;
    point found[MOST_POINTS];
} survey;

static int visit(tally *t, uint64_t key) {
    size_t slot = key % SLOTS;
    while (t->slots[slot].visits && t->slots[slot].key != key) slot = (slot + 1) % SLOTS;
    if (!t->slots[slot].visits) CHECK(++t->used < SLOTS);
    t->slots[slot].key = key;
    return ++t->slots[slot].visits;
}

// Leaves out the frames of shared libraries, since SQLite's own paths are not ours to test.
static uint64_t stack_key(fault_kind kind) {
    extern char __executable_start[], etext[];
    void *frames[MOST_FRAMES];
    uint64_t key = kind;
    for (int i = backtrace(frames, MOST_FRAMES); i-- > 0;) {
        uintptr_t at = (uintptr_t)frames[i];
        if (at >= (uintptr_t)__executable_start && at < (uintptr_t)etext) key = hash_word(key, at);
    }
    return key;
}

static bool is_kept(int visits) {
    return visits == 1 || visits == 16 || visits == 256;
}

static void note(fault_kind kind, const void *site) {
    point here = {kind, site, visit(&survey.sites, hash_word(kind, (uintptr_t)site))};
    if (!survey.every_call && !is_kept(visit(&stacks, stack_key(kind)))) return;
    CHECK(survey.count < MOST_POINTS);
    survey.found[survey.count++] = here;
}

void points_survey(bool every_call) {
    memset(&survey, 0, sizeof survey);
    survey.every_call = every_call;
    set_mode(SURVEYING);
}

const point *points_found(size_t *count) {
    set_mode(IDLE);
    *count = survey.count;
    return survey.found;
}

// ---- Failing ----

static point armed;  // its visit counts down
static bool is_lasting;

static bool strikes(fault_kind kind, const void *site) {
    if (kind != armed.kind) return false;
    if (armed.visit == 0) return is_lasting;
    return site == armed.site && --armed.visit == 0;
}

void point_arm(point target, bool lasting) {
    armed = target;
    is_lasting = lasting;
    set_mode(ARMED);
}

bool point_disarm(void) {
    set_mode(IDLE);
    return armed.visit == 0;
}

bool points_judge(fault_kind kind, const void *site) {
    pthread_mutex_lock(&lock);
    if (mode == SURVEYING) note(kind, site);
    bool fails = mode == ARMED && strikes(kind, site);
    pthread_mutex_unlock(&lock);
    return fails;
}
