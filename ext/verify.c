// waste_verify: a row for each damaged part of a model or, given its source, for each tensor.
#include "core/models.h"
#include "progress.h"
#include "registry.h"

enum { MODEL, SOURCE };

typedef struct {
    waste_error whole;  // damage that lies in no one tensor, such as a truncated file
    waste_findings findings;
    size_t given;
} verdict;

static void clear(void *state) {
    verdict *v = state;
    waste_findings_free(&v->findings);
    *v = (verdict){0};
}

// Makes a row of the call's failure, if that is damage.
static bool keep_damage(call *c, verdict *v) {
    if (c->code != SQLITE_OK || c->error.status != WASTE_DAMAGED) return false;
    v->whole = c->error;
    call_recover(c);
    return true;
}

// Files that have changed since they were attached are examined as they are now.
static waste_manifest *current_manifest(call *c, const char *path_or_name) {
    waste_manifest *known = model_manifest(c, path_or_name, NULL);
    waste_manifest *current = known ? waste_manifest_read(known->path, &c->error) : NULL;
    waste_manifest_free(known);
    return current;
}

static bool examine(call *c, verdict *v, const char *name, const waste_manifest *source) {
    waste_manifest *model = current_manifest(c, name);
    if (!model) return keep_damage(c, v);
    operation op;
    waste_observer observer = operation_begin(&op, c, "verify", name);
    bool ok = waste_verify(model, source, observer, &v->findings, &c->error);
    operation_end(&op);
    waste_manifest_free(model);
    return ok;
}

static bool start(call *c, void *state, table_hints hints) {
    (void)hints;
    clear(state);
    const char *name = call_string(c, MODEL, "the path or name");
    if (!name) return false;
    if (call_argument(c, SOURCE).type == CELL_NULL) return examine(c, state, name, NULL);
    const char *source_name = call_string(c, SOURCE, "the source");
    waste_manifest *source = source_name ? model_manifest(c, source_name, NULL) : NULL;
    bool ok = source && examine(c, state, name, source);
    waste_manifest_free(source);
    return ok;
}

static bool next(call *c, void *state, cell *row, bool *ended) {
    (void)c;
    enum { NAME, LAYER, EXPERT, PROBLEM, WEIGHT_ERROR, WEIGHTS };
    verdict *v = state;
    *ended = v->given == v->findings.count && v->whole.status == WASTE_OK;
    if (*ended) return true;
    if (v->whole.status != WASTE_OK) {
        v->whole.status = WASTE_OK;
        row[PROBLEM] = cell_string(v->whole.message);
        return true;
    }
    const waste_finding *f = &v->findings.items[v->given++];
    row[NAME] = cell_string(f->name);
    if (f->layer >= 0) row[LAYER] = cell_integer(f->layer), row[EXPERT] = cell_integer(f->expert);
    row[PROBLEM] = cell_string(f->problem);
    row[WEIGHT_ERROR] = cell_real(f->weight_error);
    row[WEIGHTS] = cell_integer(f->weights);
    return true;
}

const table_spec verify_table = {
    .name = "waste_verify",
    .columns = "name, layer, expert, problem, weight_error, weights",
    .arguments = {"model", "source"},
    .required = 1,
    .state_size = sizeof(verdict),
    .start = start,
    .next = next,
    .clear = clear,
};
