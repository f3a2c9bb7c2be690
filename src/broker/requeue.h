/* Sending dead letters back. */
#pragma once

#include "broker/change.h"

typedef struct {
    stream_id start, end;
    size_t most; /* letters to look at */
    /* Whether the stream that a letter names may be changed. */
    bool (*may_change)(void *context, slice key);
    void *context;
} requeue_request;

/* Says which payloads requeue_letters needs (stream/fetch.h). It learns of an original only once it has the letter. */
void requeue_need_payloads(const stream_ref *box, const requeue_request *request);
/* Returns how many letters of `box` went back, and so were deleted. */
size_t requeue_letters(const stream_ref *box, const requeue_request *request);
