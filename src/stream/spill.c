#include "stream/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/log.h"
#include "stream/spill_file.h"

enum { BATCH_PARCELS = 512, BATCH_BYTES = 4 << 20 };

typedef struct {
    parcel *parcels[BATCH_PARCELS];
    size_t count, bytes;
} batch;

spill_state spill;

static batch gathering, writing;
static int write_error;
static bool is_failing;

static int write_at(const uint8_t *bytes, size_t size, uint64_t place) {
    for (size_t done = 0; done < size;) {
        ssize_t written = pwrite(spill_fd, bytes + done, size - done, (off_t)(place + done));
        if (written <= 0) return written < 0 ? errno : EIO;
        done += (size_t)written;
    }
    return 0;
}

static int write_parcel(parcel *p) {
    static uint8_t staged[PARCEL_SUM_STEP];
    int error = 0;
    p->checksum = 0;
    for (size_t at = 0; at < parcel_size(p) && !error; at += sizeof staged) {
        size_t size = min_size(parcel_size(p) - at, sizeof staged);
        parcel_copy_out(p, at, size, staged);
        p->checksum = parcel_sum(p->checksum, staged, size);
        error = write_at(staged, size, p->place + at);
    }
    return error;
}

/* It waits for the device, since a write that failed later would lose what is no longer in memory. */
static void write_batch(job *j) {
    (void)j;
    enum { WRITE_OUT = SYNC_FILE_RANGE_WAIT_BEFORE | SYNC_FILE_RANGE_WRITE | SYNC_FILE_RANGE_WAIT_AFTER };
    write_error = 0;
    for (size_t i = 0; i < writing.count && !write_error; i++) write_error = write_parcel(writing.parcels[i]);
    if (!write_error && sync_file_range(spill_fd, 0, 0, WRITE_OUT) != 0) write_error = errno;
}

static void note_outcome(int error) {
    if (error && !is_failing)
        log_warning("Cannot write to the stream spill file: %s. Entries stay in memory meanwhile.", strerror(error));
    if (!error && is_failing) log_notice("The stream spill file takes writes again.");
    is_failing = error != 0;
    spill.failures += is_failing;
}

static void conclude_batch(job *j) {
    (void)j;
    note_outcome(write_error);
    for (size_t i = 0; i < writing.count; i++) {
        parcel *p = writing.parcels[i];
        p->is_leaving = false;
        if (write_error) {
            spill_free_room(p->place, parcel_size(p));
        } else {
            parcel_turn_cold(p);
        }
        parcel_release(p);
    }
    spill.leaving_bytes -= writing.bytes;
}

static job writer = {.work = write_batch, .done = conclude_batch};

bool spill_has_room(void) { return gathering.count < BATCH_PARCELS && gathering.bytes < BATCH_BYTES; }

void spill_add(parcel *p) {
    int error = spill_take_room(parcel_size(p), &p->place);
    if (error) {
        note_outcome(error);
        return;
    }
    p->references++;
    p->is_leaving = true;
    gathering.parcels[gathering.count++] = p;
    gathering.bytes += parcel_size(p);
    spill.leaving_bytes += parcel_size(p);
}

void spill_send(bool wait) {
    if (wait) job_wait(&writer);
    if (!gathering.count || job_is_running(&writer)) return;
    writing = gathering;
    gathering.count = gathering.bytes = 0;
    job_start(&spill_write_lane, &writer);
    if (wait) job_wait(&writer);
}
