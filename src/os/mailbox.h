/* Messages between threads, a batch at a time. What a sender wrote before it posted, the receiver sees once it has
 * collected. */
#pragma once

#include <pthread.h>

#include "base/buf.h"

typedef struct {
    pthread_mutex_t lock;
    buf waiting;
    int bell; /* an eventfd, written to when the box stops being empty. Reset it before collecting, never after */
} mailbox;

/* False, with errno set, if there is no descriptor to be had. */
bool mailbox_open(mailbox *box);
/* Each moves all the messages, and keeps their order. */
void mailbox_post(mailbox *box, buf *messages);
void mailbox_collect(mailbox *box, buf *messages);
