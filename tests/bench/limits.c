// Measures what binds the benchmarks on this machine, with every core, and prints it as JSON:
// direct reads of expert-sized records from the given files, memory reads, and int8 multiply-adds.
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/numbers.h"
#include "base/pool.h"
#include "kernels/kernels.h"
#include "os/file.h"
#include "os/memory.h"
#include "os/thread.h"

enum { RECORD = 651 * FILE_ALIGNMENT, READERS = 8, READS = 128, SLICE = 16 * MIB, SLICES = 64 };
enum { TOKENS = 96, ROWS = 256, COLUMNS = 2048, PRODUCTS = 64 };

static const kernel_set *kernels;
static uint8_t *memory;
static char **paths;
static int path_count;

static void require(bool ok, const waste_error *error) {
    if (!ok) fprintf(stderr, "%s\n", error->message), exit(1);
}

static void read_records(void *round, int reader) {
    waste_error error;
    file_status status;
    uint64_t random = hash_word(*(int *)round, reader);
    os_file *file = file_open(paths[random % path_count], true, &error);
    require(file && file_stat(file, &status, &error), &error);
    for (int i = 0; i < READS; i++) {
        random = hash_word(random, i);
        int64_t offset = (int64_t)(random % (uint64_t)(status.bytes / RECORD)) * RECORD;
        require(file_read(file, offset, RECORD, RECORD, memory + reader * SLICE, &error), &error);
    }
    file_close(file);
}

static void read_slice(void *round, int slice) {
    (void)round;
    const float *floats = (const float *)(memory + (size_t)slice * SLICE);
    int half = SLICE / sizeof *floats / 2;
    volatile float sum = kernels->dot(floats, floats + half, half);
    (void)sum;
}

// The integer kernel at its best: no decoding, and everything in cache.
static void multiply_in_cache(void *round, int task) {
    (void)round, (void)task;
    float out[TOKENS][ROWS];
    matrix m = {layout_of(FORMAT_Q8, ROWS, COLUMNS, TILE_COLUMNS, 1), memory, memory,
                .packed = true};
    operand x = {
        .groups = (const quantized_group *)memory, .group_stride = TOKENS, .count = TOKENS};
    for (int i = 0; i < PRODUCTS; i++) kernels->multiply(&m, &x, out[0], ROWS);
}

static double best_rate(int threads, int tasks, pool_task *task, double units_per_task) {
    waste_error error;
    pool *workers = pool_new(threads, NULL, &error);
    require(workers, &error);
    double best = 0;
    for (int round = 0; round < 5; round++) {
        double start = clock_seconds();
        pool_run(workers, tasks, task, &round);
        double rate = tasks * units_per_task / (clock_seconds() - start);
        best = MAX(best, rate);
    }
    pool_free(workers);
    return best;
}

int main(int count, char **arguments) {
    waste_error error = {.message = "usage: limits BANK..."};
    require(count > 1 && (kernels = kernels_choose(&error)), &error);
    paths = arguments + 1, path_count = count - 1;
    memory = memory_map((size_t)SLICES * SLICE);
    require(memory, &(waste_error){.message = "out of memory"});
    memset(memory, 0x30, (size_t)SLICES * SLICE);
    int cores = cpu_count();
    printf("{\"kernels\": \"%s\", \"cores\": %d", kernels->name, cores);
    printf(", \"arithmetic\": %.4g", best_rate(cores, 8 * cores, multiply_in_cache,
                                               (double)PRODUCTS * TOKENS * ROWS * COLUMNS));
    printf(", \"memory\": %.4g", best_rate(cores, SLICES, read_slice, SLICE));
    printf(", \"disk\": %.4g}\n",
           best_rate(READERS, READERS, read_records, (double)READS * RECORD));
    return 0;
}
