/* Inside config/: reading text, without ending the process. */
#pragma once

#include "base/buf.h"

/* Applies each line of `text`. Stops at the first fatal one, and returns false with the whole message in `report`. */
bool config_read_text(slice text, const char *origin, buf *report);
/* Drops what config_log_remarks would log. */
void config_forget_remarks(void);
