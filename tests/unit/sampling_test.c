// The filters against a plain sort, and the spelling of settings.
#include <math.h>
#include <string.h>

#include "check.h"
#include "run/sampling.h"
#include "run/settings.h"

enum { MOST = 700 };

static int largest_first(const void *left, const void *right) {
    float a = *(const float *)left, b = *(const float *)right;
    return (a < b) - (a > b);
}

static double mass_of(const float *sorted, int count, float temperature) {
    double mass = 0;
    for (int i = 0; i < count; i++) mass += exp((sorted[i] - sorted[0]) / temperature);
    return mass;
}

// `slack` moves the thresholds either way, since the kernels' exp is not the library's.
static float least_kept(const float *sorted, int count, const sampling_filters *filters,
                        float temperature, double slack) {
    int kept = filters->top_k && filters->top_k < count ? (int)filters->top_k : count;
    while (kept < count && sorted[kept] == sorted[kept - 1]) kept++;
    double goal = (filters->top_p + slack) * mass_of(sorted, kept, temperature), mass = 1;
    int taken = 1;
    for (; taken < kept && (mass < goal || filters->top_p == 1); taken++) {
        double weight = exp((sorted[taken] - sorted[0]) / temperature);
        if (weight < filters->min_p - slack) break;
        mass += weight;
    }
    return sorted[taken - 1];
}

static void check_filters(const kernel_set *kernels) {
    int count = 1 + random_below(MOST), allowed = 0;
    float logits[MOST], given[MOST], sorted[MOST], scratch[MOST];
    uint64_t mask[MOST / 64 + 1];
    for (int i = 0; i <= MOST / 64; i++) mask[i] = random_word() | 1;
    pick_rule rule = {1.25f + random_float(), random_word(), random_below(2) ? mask : NULL};
    sampling_filters filters = {random_below(2) * random_below(50),
                                random_below(2) ? 1 : fabsf(random_float()),
                                random_below(2) ? 0 : fabsf(random_float()) / 4};
    bool with_ties = random_below(2);
    for (int i = 0; i < count; i++) {
        logits[i] = given[i] = with_ties ? (float)random_below(9) : 5 * random_float();
        if (!rule.allowed || mask_allows(mask, i)) sorted[allowed++] = given[i];
    }
    qsort(sorted, (size_t)allowed, sizeof *sorted, largest_first);

    int32_t id = sample_filtered(kernels, &rule, &filters, logits, scratch, count);
    CHECK(id >= 0 && logits[id] == given[id]);
    float surely = least_kept(sorted, allowed, &filters, rule.temperature, -1e-5);
    float perhaps = least_kept(sorted, allowed, &filters, rule.temperature, 1e-5);
    for (int i = 0; i < count; i++) {
        bool may = !rule.allowed || mask_allows(mask, i);
        if (may && given[i] >= surely) CHECK(logits[i] == given[i]);
        if (!may || given[i] < perhaps) CHECK(logits[i] == -INFINITY);
    }
}

static void check_finite(void) {
    float values[] = {0, -3e38f, 3e38f, NAN, INFINITY};
    CHECK(all_finite(values, 3));
    CHECK(!all_finite(values, 4) && !all_finite(values + 4, 1));
}

static process_settings read_settings(const char *key, const char *value, bool valid) {
    char options[128];
    snprintf(options, sizeof options, "{\"%s\": %s}", key, value);
    process_settings settings = {0};
    waste_error error;
    CHECK(settings_read(options, &settings, NULL, &error) == valid);
    CHECK(valid || (error.status == WASTE_INVALID && strstr(error.message, key)));
    return settings;
}

static void check_spellings(void) {
    static const char *const EIGHT_GIB[] = {"\"8G\"",    "\"8GB\"",    "\"8 GiB\"",     "\" 8g \"",
                                            "\"8192M\"", "8589934592", "\"8589934592\""};
    static const char *const NO_SIZE[] = {"\"G\"", "\"8X\"", "\"-1G\"", "\"1,5G\"", "\"8G!\"",
                                          "\"\"",  "0",      "-5",      "1e30",     "true"};
    static const char *const NO_CPUS[] = {"\"\"",    "\"3-1\"", "\"0,0\"", "\"1-\"", "\"0-999\"",
                                          "\"1.5\"", "[-1]",    "[\"0\"]", "3"};
    for (size_t i = 0; i < sizeof EIGHT_GIB / sizeof *EIGHT_GIB; i++)
        CHECK(read_settings("budget", EIGHT_GIB[i], true).budget == INT64_C(8) << 30);
    CHECK(read_settings("budget", "\"1.5G\"", true).budget == INT64_C(3) << 29);
    for (size_t i = 0; i < sizeof NO_SIZE / sizeof *NO_SIZE; i++)
        read_settings("budget", NO_SIZE[i], false);

    process_settings listed = read_settings("cpus", "\"4-6, 9\"", true);
    CHECK(listed.cpu_count == 4 && listed.cpus[0] == 4 && listed.cpus[3] == 9);
    CHECK(read_settings("cpus", "[2, 0]", true).cpus[0] == 2);
    for (size_t i = 0; i < sizeof NO_CPUS / sizeof *NO_CPUS; i++)
        read_settings("cpus", NO_CPUS[i], false);
}

int main(void) {
    waste_error error;
    const kernel_set *kernels = kernels_choose(&error);
    CHECK(kernels);
    for (int i = 0; i < 2000; i++) check_filters(kernels);
    check_finite();
    check_spellings();
    return 0;
}
