/* Reading a server's INFO. */
#pragma once

#include "sentinel/model.h"

/* What is assumed before the first. */
server_report server_report_blank(bool is_master);
server_report server_report_parse(slice info, bool was_master);
/* Takes the next replica that a master lists from the front of `info`. */
bool server_report_next_replica(slice *info, slice *host, int *port);

/* Cuts what comes before the next `separator`, and that, off the front of `text`. */
slice sentinel_cut(slice *text, char separator);
