// Converts a checkpoint to a container: finds what is left to do, checks that it fits, and does it.
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "convert/conversion.h"
#include "store/bank.h"
#include "store/manifest.h"

static bool check_is_checkpoint(const waste_manifest *source, waste_error *error) {
    return manifest_file(source, TRUNK_FILE) < 0 ||
           fail(error, WASTE_INVALID,
                "%s is a container already: convert the original safetensors folder", source->path);
}

// Of everything that decides the bytes.
static uint64_t digest_of(const conversion *c) {
    const char *facts[] = {WASTE_VERSION, c->plan.experts->name, c->plan.trunk->name};
    uint64_t digest = manifest_fingerprint(c->source.manifest);
    for (size_t i = 0; i < COUNT_OF(facts); i++)
        digest = hash_bytes(digest, facts[i], strlen(facts[i]));
    return digest;
}

// Believes the journal only as far as the file bears it out. Adds the rest to `*needed`.
static bool survey_trunk(conversion *c, int64_t *needed) {
    int64_t kept_bytes = target_size(&c->folder, TRUNK_FILE, true);
    int kept = 0, recorded = MIN(target_checksum_count(&c->folder), c->source.trunk_count);
    for (const trunk_entry *e = c->plan.entries;
         kept < recorded && e->offset + e->bytes <= kept_bytes; e++, kept++)
        c->force.skipped += weights_of(&e->layout);
    *needed += MAX(c->plan.trunk_bytes - kept_bytes, 0);
    return target_rewind(&c->folder, kept, c->error);
}

static bool survey_banks(conversion *c, int64_t *needed) {
    const blueprint *design = c->source.design;
    c->kept_book_bytes = target_size(&c->folder, CODEBOOK_FILE, true);
    for (int layer = 0, bank = 0; layer < design->layer_count; layer++) {
        if (!design->layers[layer].experts) continue;
        if (bank_is_written(c, layer, bank++))
            c->force.skipped += c->source.layer_weights;
        else
            *needed += c->plan.bank_bytes + c->plan.layer_book_bytes;
        if (!target_discard(&c->folder, name_of_bank(layer).text, c->error)) return false;
    }
    return true;
}

static bool survey(conversion *c) {
    const waste_manifest *source = c->source.manifest;
    int64_t needed = (int64_t)strlen(source->config) + 256 * (int64_t)c->source.trunk_count;
    for (size_t i = 0; i < source->file_count; i++)
        if (is_side_file(source, i)) needed += 2 * source->files[i].bytes;  // some have two names
    c->force.total = inventory_weights(&c->source);
    if (!survey_trunk(c, &needed) || !survey_banks(c, &needed)) return false;
    int64_t available = folder_free_bytes(c->folder.path);
    return needed <= available ||
           fail(c->error, WASTE_IO, "not enough space for %s: it needs %s more, and %s is free",
                c->folder.path, describe_size(needed).text, describe_size(available).text);
}

static bool write_container(conversion *c) {
    if (write_side_files(c) && write_trunk(c) && write_banks(c) &&
        files_check_paths(c->source.files, c->error) && write_manifest(c))
        return target_finish(&c->folder, c->error);
    if (c->error->status == WASTE_IO)
        error_set(c->error, WASTE_IO, "%s. The same call will resume the conversion",
                  c->error->message);
    return false;
}

static char *summarize(const conversion *c, double seconds) {
    const recipe *plan = &c->plan;
    json_int_t source_bytes = 0, weights = inventory_weights(&c->source);
    json_int_t bytes =
        plan->trunk_bytes + c->source.routed_layers * (plan->bank_bytes + plan->layer_book_bytes);
    for (size_t i = 0; i < c->source.manifest->file_count; i++)
        source_bytes += c->source.manifest->files[i].bytes;
    return json_finish(json_pack("{ss? ss sI sI sI sb sf}", "experts",
                                 c->source.routed_layers ? plan->experts->name : NULL, "trunk",
                                 plan->trunk->name, "weights", weights, "bytes", bytes,
                                 "source_bytes", source_bytes, "resumed", c->folder.resumed,
                                 "seconds", seconds),
                       c->error);
}

char *waste_convert(const waste_manifest *source, const char *target_path, const char *options,
                    waste_observer observer, waste_error *error) {
    double started = clock_seconds();
    conversion c = {.error = error};
    bool ok = recipe_read(&c.plan, options, error) && check_is_checkpoint(source, error) &&
              workforce_start(&c.force, c.plan.threads, observer, error) &&
              inventory_open(&c.source, source, error) && recipe_plan(&c.plan, &c.source, error) &&
              target_open(&c.folder, target_path, digest_of(&c), error) && survey(&c) &&
              write_container(&c);
    char *summary = ok ? summarize(&c, clock_seconds() - started) : NULL;
    target_close(&c.folder);
    free(c.plan.entries);
    inventory_close(&c.source);
    return summary;
}
