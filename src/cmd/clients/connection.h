/* What HELLO shares with CLIENT. */
#pragma once

#include "exec/call.h"

/* Whether `text` is fit for CLIENT LIST: printable ASCII with no space. */
bool connection_label_is_valid(slice text);
/* Replaces a client's name, library name or library version. Empty text unsets it. */
void connection_set_label(char **label, slice text);

#define ERR_CLIENT_NAME "ERR Client names cannot contain spaces, newlines or special characters."
