#pragma once

#include "base/buf.h"

/* Appends `old_text` as CONFIG REWRITE would leave it: reading the result gives the current settings. */
void config_render(slice old_text, buf *new_text);

/* Gives a file new content, and keeps its owner, mode and links. False with errno set. */
bool config_replace_file(const char *path, slice text);

/* DEBUG CONFIG-REWRITE-FORCE-ALL. */
extern bool config_rewrite_states_defaults;
