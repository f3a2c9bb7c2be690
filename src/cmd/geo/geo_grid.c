#include "cmd/geo/geo_grid.h"

#include <math.h>

enum { FINEST = 26 }; /* bits for each axis */

static const double MAX_LONGITUDE = 180, MAX_LATITUDE = 85.05112878, POLE = 90;
static const double EARTH_RADIUS = 6372797.560856, HALF_EQUATOR = 20037726.37;
static const double RADIANS = M_PI / 180;

bool geo_is_valid(geo_point point) {
    return fabs(point.longitude) <= MAX_LONGITUDE && fabs(point.latitude) <= MAX_LATITUDE;
}

/* Every other bit, every other pair, and so on. */
static const uint64_t ALTERNATE[] = {0x5555555555555555, 0x3333333333333333, 0x0f0f0f0f0f0f0f0f,
                                     0x00ff00ff00ff00ff, 0x0000ffff0000ffff, 0x00000000ffffffff};

static uint64_t spread(uint64_t bits) {
    for (int i = 4; i >= 0; i--) bits = (bits | bits << (1 << i)) & ALTERNATE[i];
    return bits;
}

static uint64_t gather(uint64_t bits) {
    bits &= ALTERNATE[0];
    for (int i = 0; i <= 4; i++) bits = (bits | bits >> (1 << i)) & ALTERNATE[i + 1];
    return bits;
}

static uint64_t cell_bits(int64_t column, int64_t row) { return spread((uint64_t)column) << 1 | spread((uint64_t)row); }

/* The cell of a coordinate on an axis from -`limit` to `limit`. The limit itself falls just past the last cell. */
static int64_t cell_of(double degrees, double limit, int level) {
    return (int64_t)floor((degrees + limit) / (2 * limit) * (double)(1 << level));
}

static double cell_centre(uint64_t cell, double limit) {
    double low = -limit + (double)cell / (1 << FINEST) * (2 * limit);
    double high = -limit + (double)(cell + 1) / (1 << FINEST) * (2 * limit);
    return fmin((low + high) / 2, limit);
}

static uint64_t encode(geo_point point, double max_latitude) {
    return cell_bits(cell_of(point.longitude, MAX_LONGITUDE, FINEST), cell_of(point.latitude, max_latitude, FINEST));
}

uint64_t geo_encode(geo_point point) { return encode(point, MAX_LATITUDE); }
uint64_t geo_bits(double score) { return fabs(score) < 0x1p63 ? (uint64_t)(int64_t)score : 0; }

geo_point geo_decode(double score) {
    uint64_t bits = geo_bits(score);
    return (geo_point){cell_centre(gather(bits >> 1), MAX_LONGITUDE), cell_centre(gather(bits), MAX_LATITUDE)};
}

/* There are bits for ten characters; the eleventh is always 0. */
void geo_format_hash(geo_point point, char text[GEO_HASH_SIZE]) {
    uint64_t bits = encode(point, POLE);
    for (int i = 0; i < GEO_HASH_SIZE - 1; i++)
        text[i] = "0123456789bcdefghjkmnpqrstuvwxyz"[bits >> (2 * FINEST - 5 * (i + 1)) & 31];
    text[GEO_HASH_SIZE - 1] = '0';
}

/* The haversine formula. */
double geo_distance(geo_point a, geo_point b) {
    double a_latitude = a.latitude * RADIANS, b_latitude = b.latitude * RADIANS;
    double north = sin((b_latitude - a_latitude) / 2), east = sin((b.longitude * RADIANS - a.longitude * RADIANS) / 2);
    return 2 * EARTH_RADIUS * asin(fmin(sqrt(north * north + cos(a_latitude) * cos(b_latitude) * east * east), 1));
}

/* The centre is the direction of the sum of the vertices, taken as vectors from the middle of the Earth. */
void geo_area_centre_polygon(geo_area *area) {
    double x = 0, y = 0, z = 0;
    for (const geo_point *v = area->vertices; v < area->vertices + area->vertex_count; v++) {
        x += cos(v->latitude * RADIANS) * cos(v->longitude * RADIANS);
        y += cos(v->latitude * RADIANS) * sin(v->longitude * RADIANS);
        z += sin(v->latitude * RADIANS);
    }
    area->centre = (geo_point){atan2(y, x) / RADIANS, atan2(z, hypot(x, y)) / RADIANS};
    area->radius = 0;
    for (size_t i = 0; i < area->vertex_count; i++)
        area->radius = fmax(area->radius, geo_distance(area->centre, area->vertices[i]));
}

/* Whether a line from the point to the east crosses an odd number of sides. */
static bool polygon_holds(const geo_area *area, geo_point point) {
    bool inside = false;
    for (size_t i = 0; i < area->vertex_count; i++) {
        geo_point a = area->vertices[i], b = area->vertices[(i + 1) % area->vertex_count];
        if ((a.latitude > point.latitude) == (b.latitude > point.latitude)) continue;
        double share = (point.latitude - a.latitude) / (b.latitude - a.latitude);
        inside ^= point.longitude < a.longitude + share * (b.longitude - a.longitude);
    }
    return inside;
}

bool geo_area_holds(const geo_area *area, geo_point point, double *distance) {
    if (area->vertices) {
        if (!polygon_holds(area, point)) return false;
        *distance = geo_distance(area->centre, point);
        return true;
    }
    double northing = fabs(point.latitude - area->centre.latitude) * RADIANS * EARTH_RADIUS;
    if (area->is_box) {
        if (northing > area->height / 2) return false;
        if (geo_distance(point, (geo_point){area->centre.longitude, point.latitude}) > area->width / 2) return false;
    } else if (northing > area->radius + 1) {
        return false; /* without the cost of trigonometry */
    }
    *distance = geo_distance(area->centre, point);
    return area->is_box || *distance <= area->radius;
}

/* The longitude that an `arc` of a great circle can span at `latitude`, in radians. Negative if it has no bound. */
static double longitude_spanned(double arc, double latitude) {
    double sine = sin(arc) / cos(latitude * RADIANS);
    return arc < M_PI / 2 && sine < 1 ? asin(sine) : -1;
}

/* How far the area reaches from its centre, in degrees, with a margin for rounding. */
static geo_point reach_of(const geo_area *area) {
    const double margin = 1e-7;
    if (area->vertices) {
        geo_point reach = {0, 0};
        for (const geo_point *v = area->vertices; v < area->vertices + area->vertex_count; v++) {
            reach.longitude = fmax(reach.longitude, fabs(v->longitude - area->centre.longitude) + margin);
            reach.latitude = fmax(reach.latitude, fabs(v->latitude - area->centre.latitude) + margin);
        }
        return (geo_point){fmin(reach.longitude, MAX_LONGITUDE), reach.latitude};
    }
    double north = (area->is_box ? area->height / 2 : area->radius) / EARTH_RADIUS / RADIANS;
    double widest_at = fmin(fabs(area->centre.latitude) + north, MAX_LATITUDE);
    double east = area->is_box ? 2 * longitude_spanned(area->width / 4 / EARTH_RADIUS, widest_at)
                               : longitude_spanned(area->radius / EARTH_RADIUS, area->centre.latitude);
    return (geo_point){east < 0 ? MAX_LONGITUDE : fmin(east / RADIANS + margin, MAX_LONGITUDE), north + margin};
}

/* A level whose cells are a few times the area's size. */
static int likely_level(const geo_area *area) {
    double radius = area->is_box ? hypot(area->width, area->height) / 2 : area->radius;
    if (radius == 0) return FINEST;
    double latitude = fabs(area->centre.latitude);
    double level = ceil(log2(HALF_EQUATOR / radius)) - 1 - (latitude > 66) - (latitude > 80);
    return (int)fmin(fmax(level, 1), FINEST);
}

/* The cells that the area touches along one axis. Columns wrap around, so they may lie outside the grid. */
typedef struct {
    int64_t first, centre, last;
} cell_span;

static cell_span columns_touched(double longitude, double reach, int level) {
    return (cell_span){cell_of(longitude - reach, MAX_LONGITUDE, level), cell_of(longitude, MAX_LONGITUDE, level),
                       cell_of(longitude + reach, MAX_LONGITUDE, level)};
}

static int64_t row_of(double latitude, int level) {
    return min_i64(cell_of(fmin(fmax(latitude, -MAX_LATITUDE), MAX_LATITUDE), MAX_LATITUDE, level), (1 << level) - 1);
}

static cell_span rows_touched(double latitude, double reach, int level) {
    return (cell_span){row_of(latitude - reach, level), row_of(latitude, level), row_of(latitude + reach, level)};
}

static bool span_is_narrow(cell_span span) { return span.first >= span.centre - 1 && span.last <= span.centre + 1; }
static bool span_holds(cell_span span, int64_t cell) { return cell >= span.first && cell <= span.last; }

size_t geo_area_ranges(const geo_area *area, geo_range ranges[GEO_MAX_RANGES]) {
    geo_point reach = reach_of(area);
    int level = likely_level(area) + 1;
    cell_span columns, rows;
    do {
        level--;
        columns = columns_touched(area->centre.longitude, reach.longitude, level);
        rows = rows_touched(area->centre.latitude, reach.latitude, level);
    } while (level > 1 && !(span_is_narrow(columns) && span_is_narrow(rows)));
    /* In a grid of two columns, the one to the west is the one to the east. */
    if (level == 1 && columns.last > columns.centre) columns.first = columns.centre;

    static const struct {
        int east, north;
    } around[] = {{0, 0}, {0, 1}, {0, -1}, {1, 0}, {-1, 0}, {1, 1}, {-1, 1}, {1, -1}, {-1, -1}};
    size_t count = 0;
    for (size_t i = 0; i < countof(around); i++) {
        int64_t column = columns.centre + around[i].east, row = rows.centre + around[i].north;
        if (!span_holds(columns, column) || !span_holds(rows, row)) continue;
        uint64_t cell = cell_bits(column & ((1 << level) - 1), row);
        int finer = 2 * (FINEST - level);
        ranges[count++] = (geo_range){(double)(cell << finer), (double)((cell + 1) << finer)};
    }
    /* Points exactly on the eastern or northern limit. */
    ranges[count++] = (geo_range){0x1p52, 0x1p54};
    return count;
}
