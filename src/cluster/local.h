/* This server as the host of a view: it gives the logic its time, and makes the server be what the view says. */
#pragma once

#include "cluster/core/view.h"

/* NULL unless cluster mode is on. To change it, go through cluster_enter. */
extern cluster *cluster_local;

/* The view, with its time set. */
cluster *cluster_enter(void);
/* Takes the steps that are due, and carries them out: role, pause and blocked clients. It does nothing during a load or
 * a busy script, after which the end of the turn catches up. */
void cluster_apply(void);

node_id cluster_new_id(void);
