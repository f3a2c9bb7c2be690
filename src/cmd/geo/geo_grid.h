/* Positions on the Earth as sorted-set scores: 26 bits of longitude and 26 of latitude, interleaved, so that every
 * cell of a coarser grid is one range of scores. */
#pragma once

#include "base/compiler.h"

typedef struct {
    double longitude, latitude; /* degrees */
} geo_point;

/* A circle, a box whose sides follow meridians and parallels, or a polygon whose sides are straight on a map of
 * longitudes and latitudes. Metres. */
typedef struct {
    geo_point centre;
    bool is_box;
    double radius, width, height;
    geo_point *vertices; /* a polygon's */
    size_t vertex_count;
} geo_area;

typedef struct {
    double from, before;
} geo_range;

enum { GEO_HASH_SIZE = 11, GEO_MAX_RANGES = 10 };

bool geo_is_valid(geo_point point);
uint64_t geo_encode(geo_point point);
/* The bits of any score, and the centre of their cell. */
uint64_t geo_bits(double score);
geo_point geo_decode(double score);
/* The standard geohash, whose latitudes run to the poles. No NUL is added. */
void geo_format_hash(geo_point point, char text[GEO_HASH_SIZE]);

double geo_distance(geo_point a, geo_point b);
/* Gives an area that has vertices its centre, and a radius that reaches as far as it does. */
void geo_area_centre_polygon(geo_area *area);
/* Whether the point is in the area and, if so, how far from its centre. */
bool geo_area_holds(const geo_area *area, geo_point point, double *distance);
/* Disjoint ranges that hold the score of every point in the area, in the order that 5.0 searches. Returns how many. */
size_t geo_area_ranges(const geo_area *area, geo_range ranges[GEO_MAX_RANGES]);
