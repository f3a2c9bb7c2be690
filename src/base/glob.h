/* Glob patterns: * ? [a-z] [^a] and \ to escape. No recursion; at worst pattern length times text length. */
#pragma once

#include "base/slice.h"

bool glob_match(slice pattern, slice text);
bool glob_match_any_case(slice pattern, slice text);
