#include "os/mailbox.h"

#include <sys/eventfd.h>

bool mailbox_open(mailbox *box) {
    *box = (mailbox){.lock = PTHREAD_MUTEX_INITIALIZER, .bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)};
    return box->bell >= 0;
}

static void move_all(buf *to, buf *from) {
    if (to->len) {
        buf_add_slice(to, buf_slice(from));
        from->len = 0;
        return;
    }
    buf empty = *to;
    *to = *from;
    *from = empty;
}

void mailbox_post(mailbox *box, buf *messages) {
    if (!messages->len) return;
    pthread_mutex_lock(&box->lock);
    bool was_empty = !box->waiting.len;
    move_all(&box->waiting, messages);
    pthread_mutex_unlock(&box->lock);
    if (was_empty) eventfd_write(box->bell, 1);
}

void mailbox_collect(mailbox *box, buf *messages) {
    pthread_mutex_lock(&box->lock);
    move_all(messages, &box->waiting);
    pthread_mutex_unlock(&box->lock);
}
