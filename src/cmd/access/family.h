/* Users and passwords: AUTH, ACL and their settings. */
#pragma once

#include "exec/feature.h"

/* It starts after whatever adds commands, since rules name them, and before any client is served. */
extern const feature access_feature;

extern const command_spec auth_commands[], acl_commands[];
