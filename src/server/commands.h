/* The commands that report on, or act on, the whole process. */
#pragma once

#include "exec/command.h"

extern const command_spec config_commands[], debug_commands[], info_commands[], memory_commands[], shutdown_commands[];
