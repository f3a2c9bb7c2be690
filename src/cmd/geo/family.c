#include "cmd/geo/family.h"

const feature geo_feature = {COMMAND_TABLES(geo_commands, geo_search_commands)};
