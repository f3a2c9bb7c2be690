/* One answer to GET /metrics, made a little at a time. The data may change between the slices. */
#pragma once

#include "acl/user.h"

typedef struct scrape scrape;

/* NULL if the user may not run INFO. It has the worst `max_groups` of those that XINFO QUEUES would show the user. */
scrape *scrape_new(acl_user *user, size_t max_groups);
void scrape_free(scrape *s);

/* Works until `room` is full or the monotonic clock is at `until_us`. Returns the bytes given, which may be none. */
size_t scrape_read(scrape *s, char *out, size_t room, int64_t until_us);
bool scrape_is_over(const scrape *s);
