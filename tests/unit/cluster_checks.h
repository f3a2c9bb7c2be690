/* What must hold of any cluster view, whatever it has been told. A breach panics. */
#pragma once

#include "cluster/core/view.h"

/* A view with no nodes, whose host dials anything and throws messages away. */
cluster *quiet_view_new(void);
void view_delete(cluster *c);

/* Its counts and back references agree with its tables. */
void view_check(const cluster *c);
/* Its nodes.conf loads, to the same nodes, roles, epochs and slots. */
void view_check_file(const cluster *c);
