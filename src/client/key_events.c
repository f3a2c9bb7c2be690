#include "client/key_events.h"

#include "client/pubsub.h"

enum { KEPT_BYTES = 64 * 1024 };

static buf channel, message;

/* Starts a channel's name, as in "__keyspace@0__:key". */
static void name_channel(const char *family, const database *db, slice subject) {
    buf_add_text(&channel, family);
    buf_end_at(&channel, num_format_i64(buf_room(&channel, NUM_INT_SIZE), db->index));
    buf_add_text(&channel, "__:");
    buf_add_slice(&channel, subject);
}

static void publish(slice text) {
    pubsub_publish(buf_slice(&channel), text, journal_mark());
    buf_reset(&channel, KEPT_BYTES);
}

static void add_counted(slice text) {
    buf_end_at(&message, num_format_u64(buf_room(&message, NUM_INT_SIZE), text.len));
    buf_add_char(&message, ':');
    buf_add_slice(&message, text);
}

/* Ends the message with a list such as "2:f1,2:f2", after a bar if something stands before it. */
static void publish_with_fields(slice fields) {
    if (message.len) buf_add_char(&message, '|');
    for (reader r = reader_over(fields); reader_left(&r);) {
        add_counted(varint_read_string(&r));
        if (reader_left(&r)) buf_add_char(&message, ',');
    }
    publish(buf_slice(&message));
    buf_reset(&message, KEPT_BYTES);
}

/* A line break parts key and field, so a key that has one would be ambiguous. */
static void publish_each_field(const database *db, slice key, slice event, slice fields) {
    if (memchr(key.ptr, '\n', key.len)) return;
    for (reader r = reader_over(fields); reader_left(&r);) {
        name_channel("__subkeyspaceitem@", db, key);
        buf_add_char(&channel, '\n');
        buf_add_slice(&channel, varint_read_string(&r));
        publish(event);
    }
}

static void publish_fields(const database *db, slice key, slice event, slice fields) {
    int wanted = settings.notify_keyspace_events;
    if (wanted & EVENT_FIELDS_BY_KEY) {
        name_channel("__subkeyspace@", db, key);
        buf_add_slice(&message, event);
        publish_with_fields(fields);
    }
    if (wanted & EVENT_FIELDS_BY_EVENT) {
        name_channel("__subkeyevent@", db, event);
        add_counted(key);
        publish_with_fields(fields);
    }
    if (wanted & EVENT_EACH_FIELD) publish_each_field(db, key, event, fields);
    if (wanted & EVENT_FIELDS_BY_BOTH) {
        name_channel("__subkeyspaceevent@", db, event);
        buf_add_char(&channel, '|');
        buf_add_slice(&channel, key);
        publish_with_fields(fields);
    }
}

void key_events_publish(const journal_change *change) {
    if (!(settings.notify_keyspace_events & (int)change->class)) return;
    slice key = journal_change_key(change), event = slice_of(change->event);
    if (settings.notify_keyspace_events & EVENT_KEYSPACE) {
        name_channel("__keyspace@", change->db, key);
        publish(event);
    }
    if (settings.notify_keyspace_events & EVENT_KEYEVENT) {
        name_channel("__keyevent@", change->db, event);
        publish(key);
    }
    if (change->fields_len) publish_fields(change->db, key, event, journal_change_fields(change));
}
