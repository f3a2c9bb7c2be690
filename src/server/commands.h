/* Each of these registers a command that reports on, or acts on, the whole process. */
#pragma once

void config_command_setup(void);
void debug_command_setup(void);
void info_command_setup(void);
void memory_command_setup(void);
void shutdown_command_setup(void);
