/* What the geo commands share. As in exec/call.h, a helper that returns false has replied. */
#pragma once

#include "cmd/geo/geo_grid.h"
#include "exec/call.h"

/* A longitude at `at` and the latitude after it. */
bool geo_arg_point(call *c, size_t at, geo_point *point);
/* The metres in a unit. */
bool geo_arg_unit(call *c, size_t at, double *metres);

/* Where a member of the sorted set is. `o` may be NULL. It never replies. */
bool geo_find_member(const object *o, slice member, geo_point *point);

void geo_reply_point(reply *r, geo_point point);
void geo_reply_distance(reply *r, double distance);
