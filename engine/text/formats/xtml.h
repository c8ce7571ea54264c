// Kimi K3's XTML: elements whose brackets are control tokens.
#pragma once

#include "text/format.h"

extern const reply_syntax xtml_syntax;
