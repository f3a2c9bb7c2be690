/* Runs the visits of db/due in slices, each visit with its own commit. */
#pragma once

#include "exec/feature.h"

extern const feature due_work_feature;
