// waste_hot_experts: the experts that a model used most, to warm its cache at the next open.
#pragma once

#include "core/models.h"

bool hot_experts_warm(call *c, const open_model *model);

// Within schema_write(). Keeps the old list if the model has used no expert yet.
bool hot_experts_save(call *c, const open_model *model, size_t *count);
