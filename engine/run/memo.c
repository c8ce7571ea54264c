#include "run/memo.h"

#include "run/job.h"

static bool can_stand_for(const job *known, const job *wanted) {
    size_t length = wanted->prompt_length;
    bool sound = known->finished ? known->result.finish != WASTE_FINISH_ERROR
                                 : known->watchers && known->background <= wanted->background;
    return sound && known->prompt_length == length &&
           common_length(known->keys, wanted->keys, length) == length;
}

job *memo_find(const memo *m, const job *wanted) {
    for (size_t i = 0; i < m->count; i++) {
        size_t slot = (m->first + i) % MEMO_JOBS;
        if (m->digests[slot] == wanted->digest && can_stand_for(m->jobs[slot], wanted))
            return m->jobs[slot];
    }
    return NULL;
}

static void forget_oldest(memo *m) {
    job *oldest = m->jobs[m->first];
    m->first = (m->first + 1) % MEMO_JOBS;
    m->count--;
    m->bytes -= oldest->lasting_bytes;
    job_release(oldest);
}

void memo_add(memo *m, job *added) {
    while (m->count == MEMO_JOBS || (m->count && m->bytes > REQUEST_SLACK)) forget_oldest(m);
    size_t slot = (m->first + m->count++) % MEMO_JOBS;
    m->digests[slot] = added->digest;
    m->jobs[slot] = added;
    m->bytes += added->lasting_bytes;
    added->holders++;
}

void memo_clear(memo *m) {
    while (m->count) forget_oldest(m);
}
