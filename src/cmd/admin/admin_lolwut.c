/* LOLWUT [columns [rows]]: a brook that swells into a river, on a new course each time. */
#include <math.h>

#include "base/random.h"
#include "base/version.h"
#include "cmd/admin/admin.h"

enum { USUAL_COLUMNS = 66, USUAL_ROWS = 20, LONGEST_SIDE = 200 };

static bool arg_side(call *c, size_t at, int64_t *side) {
    if (at < c->argc && !arg_int(c, at, side)) return false;
    *side = max_i64(1, min_i64(*side, LONGEST_SIDE));
    return true;
}

/* `distance` is from the middle of the stream, in half widths. */
static char ground_at(double distance) {
    if (distance < 1) return "~~~-"[random_below(4)];
    if (distance < 1.25) return ':';
    return random_below(24) == 0 ? '^' : ' ';
}

void lolwut_command(call *c) {
    int64_t columns = USUAL_COLUMNS, rows = USUAL_ROWS;
    size_t first = arg_is(c, 1, "version") ? 3 : 1;
    if (!arg_side(c, first, &columns) || !arg_side(c, first + 1, &rows)) return;
    buf picture = {0};
    double phase = random_fraction() * 2 * M_PI;
    for (int64_t row = 0; row < rows; row++) {
        double downstream = (double)row / (double)rows;
        double middle = 0.5 + 0.22 * sin(phase + 7 * downstream), half_width = 0.03 + 0.18 * downstream;
        for (int64_t column = 0; column < columns; column++) {
            buf_add_char(&picture, ground_at(fabs((double)column / (double)columns - middle) / half_width));
        }
        buf_add_char(&picture, '\n');
    }
    buf_add_text(&picture, "\nFreshet " FRESHET_VERSION ", after the thaw. Redis ver. " REDIS_VERSION "\n");
    reply_verbatim(c->reply, buf_slice(&picture));
    buf_free(&picture);
}
