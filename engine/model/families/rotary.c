// Rotary frequencies, and the ways of stretching them over a longer context.
// They are rounded to float where transformers rounds them, since position multiplies any error.
#include <math.h>

#include "base/numbers.h"
#include "model/families/family.h"

static float mix(float frequency, double factor, double slowed) {
    return (float)(frequency / factor * slowed + frequency * (1 - slowed));
}

static double clamp_to_unit(double x) {
    return fmin(fmax(x, 0), 1);
}

static int original_context(const fields *rope, const blueprint *design) {
    return field_int(rope, "original_max_position_embeddings", (int)design->context, 1,
                     MAX_CONTEXT);
}

static void stretch_llama3(const fields *rope, double factor, blueprint *design) {
    double low = field_number(rope, "low_freq_factor", REQUIRED, 1e-6, 1e6);
    double high = field_number(rope, "high_freq_factor", REQUIRED, low, 1e6);
    int original = original_context(rope, design);
    for (int j = 0; j < design->rotary.pairs; j++) {
        float *frequency = &design->rotary.frequencies[j];
        double turns = original * (double)*frequency / (2 * M_PI);
        *frequency =
            mix(*frequency, factor, clamp_to_unit((high - turns) / fmax(high - low, 1e-9)));
    }
}

static double yarn_gain(double factor, double strength) {
    return factor <= 1 ? 1 : 1 + 0.1 * strength * log(factor);
}

static double stretch_yarn(const fields *rope, double factor, double theta, blueprint *design) {
    rotary_spec *rotary = &design->rotary;
    int original = original_context(rope, design);
    design->context = MAX(design->context, (int64_t)fmin(original * factor, MAX_CONTEXT));

    // The pairs that make this many turns over the original context bound the ramp.
    double fast = field_number(rope, "beta_fast", 32, 1e-6, 1e6);
    double slow = field_number(rope, "beta_slow", 1, 1e-6, 1e6);
    double low = rotary->pairs * log(original / (2 * M_PI * fast)) / log(theta);
    double high = rotary->pairs * log(original / (2 * M_PI * slow)) / log(theta);
    bool truncate = field_flag(rope, "truncate", true);
    low = fmax(truncate ? floor(low) : low, 0);
    high = fmin(truncate ? ceil(high) : high, 2 * rotary->pairs - 1);
    if (low == high) high += 0.001;
    for (int j = 0; j < rotary->pairs; j++)
        rotary->frequencies[j] =
            mix(rotary->frequencies[j], factor, clamp_to_unit((j - low) / (high - low)));

    double turned = field_number(rope, "mscale", 0, 0, 100);
    double whole = field_number(rope, "mscale_all_dim", 0, 0, 100);
    double gain = yarn_gain(factor, whole);
    double magnitude =
        turned > 0 && whole > 0 ? yarn_gain(factor, turned) / gain : yarn_gain(factor, 1);
    rotary->magnitude = (float)field_number(rope, "attention_factor", magnitude, 1e-6, 1e6);
    return gain * gain;
}

// Newer configs keep in `rope_parameters` what older ones split between `rope_scaling` and the top.
static fields rope_section(const fields *config) {
    fields scaling = field_object(config, "rope_scaling");
    return json_object_size(scaling.object) ? scaling : field_object(config, "rope_parameters");
}

static double rope_number(const sketch *d, const fields *rope, const char *key, double fallback,
                          double low, double high) {
    return field_number(field(rope, key) ? rope : &d->config, key, fallback, low, high);
}

double read_rotary(sketch *d, int head_width, double share) {
    const fields rope = rope_section(&d->config);
    rotary_spec *rotary = &d->design->rotary;
    // Families that turn the whole head ignore the key in some cases and break in others.
    share = rope_number(d, &rope, "partial_rotary_factor", share, share < 1 ? 0 : 1, 1);
    int width = (int)(head_width * share);
    if (width % 2) fields_fail(&rope, WASTE_DAMAGED, "a rotary width of %d is not even", width);
    if (field(&rope, "full_attention|sliding_attention"))
        field_refuse(&d->config, "rope_parameters");

    double theta = rope_number(d, &rope, "rope_theta", d->kind->rope_theta, 1.001, 1e15);
    rotary->pairs = width / 2;
    for (int j = 0; j < rotary->pairs; j++)
        rotary->frequencies[j] = 1 / (float)pow((float)theta, (float)(2 * j) / (float)width);

    enum { PLAIN, LINEAR, LLAMA3, YARN };
    int type = field_choice(&rope, "rope_type|type", "default|linear|llama3|yarn");
    if (type == PLAIN) return 1;
    double factor = field_number(&rope, "factor", REQUIRED, 1e-3, 1e6);
    if (type == YARN) return stretch_yarn(&rope, factor, theta, d->design);
    if (type == LLAMA3) stretch_llama3(&rope, factor, d->design);
    for (int j = 0; type == LINEAR && j < rotary->pairs; j++)
        rotary->frequencies[j] = mix(rotary->frequencies[j], factor, 1);
    return 1;
}
