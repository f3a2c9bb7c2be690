/* Slots, bus messages and nodes.conf, against what stock servers wrote. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <glob.h>
#include <stdio.h>

#include "base/mem.h"
#include "base/random.h"
#include "cluster/core/nodes_text.h"
#include "cluster_checks.h"

#define PACKETS "tests/fuzz/corpus/cluster_packet/"
#define FILES "tests/fuzz/corpus/cluster_nodes/"
#define ME "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define PEER "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
#define MY_LINE ME " :1@2 myself,master - 0 0 1 connected"

static char content[8192];

static slice read_sample(const char *path) {
    FILE *file = fopen(path, "rb");
    assert_non_null(file);
    size_t size = fread(content, 1, sizeof content, file);
    fclose(file);
    return (slice){content, size};
}

static packet decode_sample(const char *path) {
    slice bytes = read_sample(path);
    size_t size = 0;
    assert_int_equal(packet_frame(bytes, 100, &size), FRAME_WHOLE);
    assert_int_equal(size, bytes.len);
    packet p;
    assert_null(packet_decode(bytes, &p));
    return p;
}

static unsigned slot_bit_by_bit(slice key) {
    key = slot_tag_of(key);
    unsigned crc = 0;
    for (size_t i = 0; i < key.len; i++) {
        crc ^= (unsigned)(uint8_t)key.ptr[i] << 8;
        for (int bit = 0; bit < 8; bit++) crc = crc << 1 ^ (crc & 0x8000 ? 0x1021 : 0);
    }
    return crc % SLOT_COUNT;
}

static void keys_of_every_length_find_their_slot(void **state) {
    (void)state;
    assert_int_equal(slot_of(SLICE("123456789")), 12739);
    for (int round = 0; round < 20000; round++) {
        char key[100];
        size_t length = random_below(sizeof key);
        for (size_t i = 0; i < length; i++) key[i] = random_below(40) ? (char)random_next() : "{}"[random_below(2)];
        assert_int_equal(slot_of((slice){key, length}), slot_bit_by_bit((slice){key, length}));
    }
}

static void captures_encode_to_the_same_bytes(void **state) {
    (void)state;
    glob_t found;
    assert_int_equal(glob(PACKETS "[0-9]*", 0, NULL, &found), 0);
    assert_int_equal(found.gl_pathc, 17);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        packet p = decode_sample(found.gl_pathv[i]);
        buf gossip = {0}, encoded = {0};
        gossip_entry entry;
        while (packet_next_gossip(&p.gossip, &entry)) packet_add_gossip(&gossip, &entry);
        p.gossip = buf_slice(&gossip);
        packet_encode(&p, &encoded);
        assert_true(slice_equal(buf_slice(&encoded), read_sample(found.gl_pathv[i])));
        buf_free(&gossip);
        buf_free(&encoded);
    }
    globfree(&found);
}

static void fields_are_read_from_their_places(void **state) {
    (void)state;
    packet p = decode_sample(PACKETS "5.0.14-pong-from-a-replica");
    assert_string_equal(p.sender.text, "5ef975771d25a9fdfef22fe69c20377e0df9a023");
    assert_string_equal(p.master.text, "a8b6980479b6c207f36cc3c7f60bdd47f4d30bec");
    assert_true(p.type == PACKET_PONG && p.current_epoch == 5 && p.config_epoch == 1 && p.offset == 50);
    assert_true(p.address.port == 21003 && p.address.bus_port == 31053 && p.node_flags == 18);
    assert_true(slot_set_has(p.slots, 5460) && slot_set_next(p.slots, 5461) == SLOT_COUNT);
    gossip_entry entry;
    assert_true(packet_next_gossip(&p.gossip, &entry));
    assert_string_equal(entry.address.ip, "127.0.0.1");
    assert_true(entry.pong_received == 1798554568 && entry.address.bus_port == 31052 && entry.flags == 257);

    p = decode_sample(PACKETS "5.0.14-update");
    assert_true(p.subject_epoch == 6 && p.subject.text[0] == '5' && slot_set_has(p.subject_slots, 0));
    assert_int_equal(decode_sample(PACKETS "5.0.14-ping-from-the-paused-master").flags, PACKET_PAUSED);
    assert_int_equal(decode_sample(PACKETS "5.0.14-vote-request-of-a-manual-failover").flags, PACKET_FORCED);
}

static void later_versions_are_understood(void **state) {
    (void)state;
    packet_extension extension;
    packet p = decode_sample(PACKETS "8.8-pong-with-host-name-and-node-name");
    slice first = {p.extensions.ptr, 24};
    assert_true(packet_next_extension(&p.extensions, &extension));
    assert_true(slice_is(extension.hostname, "node0.example"));
    buf ours = {0};
    packet_add_hostname(&ours, extension.hostname);
    assert_true(slice_equal(buf_slice(&ours), first));
    buf_free(&ours);
    assert_false(packet_next_extension(&p.extensions, &extension));

    p = decode_sample(PACKETS "8.8-ping-that-spreads-a-forget");
    assert_true(packet_next_extension(&p.extensions, &extension));
    assert_string_equal(extension.forgotten.text, "8e9c1e4e2c84b0f5ba47acced5335a0e34462d82");
    assert_int_equal(extension.ban_seconds, 59);

    p = decode_sample(PACKETS "valkey-9.1-light-publish");
    assert_true(p.anonymous && p.type == PACKET_PUBLISH && slice_is(p.channel, "news") && slice_is(p.message, "hello"));
    assert_int_equal(decode_sample(PACKETS "valkey-9.1-ping-with-ability-flags").extension_count, 1);
}

static slice spoiled(const char *path, size_t at, slice bytes) {
    slice sample = read_sample(path);
    memcpy(content + at, bytes.ptr, bytes.len);
    return sample;
}

static void odd_messages_are_dropped_or_end_the_connection(void **state) {
    (void)state;
    const char *publish = PACKETS "5.0.14-publish", *ping = PACKETS "5.0.14-ping-from-a-master-with-gossip";
    size_t size;
    packet p;
    for (slice part = read_sample(ping); part.len--;) assert_int_equal(packet_frame(part, 0, &size), FRAME_INCOMPLETE);
    assert_int_equal(packet_frame(spoiled(ping, 0, SLICE("GET ")), 0, &size), FRAME_BROKEN);
    assert_int_equal(packet_frame(spoiled(ping, 4, SLICE("\0\0\x08\xcf")), 0, &size), FRAME_BROKEN);
    assert_int_equal(packet_frame(spoiled(ping, 4, SLICE("\x10")), UINT32_MAX, &size), FRAME_BROKEN);
    assert_int_equal(packet_frame(spoiled(publish, 4, SLICE("\x10")), 1 << 20, &size), FRAME_BROKEN);
    assert_int_equal(packet_frame(spoiled(publish, 4, SLICE("\x10")), 1 << 30, &size), FRAME_INCOMPLETE);

    assert_string_equal(packet_decode(spoiled(ping, 9, SLICE("\2")), &p), "unknown version");
    assert_string_equal(packet_decode(spoiled(ping, 13, SLICE("\x0b")), &p), "unknown type");
    assert_non_null(packet_decode(spoiled(ping, 15, SLICE("\2")), &p));
    assert_non_null(packet_decode(spoiled(ping, 15, SLICE("\4")), &p));
    assert_non_null(packet_decode(spoiled(ping, 45, SLICE("\n")), &p));
    assert_non_null(packet_decode(spoiled(ping, 2168, SLICE("1 2")), &p));
    assert_non_null(packet_decode(spoiled(publish, 2256, SLICE("\xff\xff\xff\xff\0\0\0\x0a")), &p));

    assert_null(packet_decode(spoiled(ping, 2256 + 48, SLICE("\r\n")), &p));
    gossip_entry entry;
    assert_true(packet_next_gossip(&p.gossip, &entry));
    assert_int_equal(entry.address.port, 21001);
}

/* The file as we would write it again, or the refusal. */
static const char *rewritten(slice text) {
    static buf out;
    out.len = 0;
    cluster *c = quiet_view_new();
    if (cluster_parse_file(c, text, &out) && c->myself) cluster_format_file(c, &out);
    view_delete(c);
    return buf_text(&out);
}

static void stock_files_load(void **state) {
    (void)state;
    slice fresh = read_sample(FILES "5.0.14-fresh");
    assert_true(slice_equal(slice_of(rewritten(fresh)), fresh));
    const char *text = rewritten(read_sample(FILES "5.0.14-after-failover"));
    assert_non_null(strstr(text, "@31051 master,fail - 1798554570000 1798554570000 2 disconnected\n"));
    assert_non_null(strstr(text, " myself,slave 5ef975771d25a9fdfef22fe69c20377e0df9a023 0 0 1 connected\n"));
    assert_non_null(strstr(text, "\nvars currentEpoch 7 lastVoteEpoch 6\n"));
    assert_non_null(strstr(rewritten(read_sample(FILES "7.0.15-resharding")), ":21110@31160 myself,master "));
    assert_non_null(strstr(rewritten(read_sample(FILES "8.8-resharding")),
                           " 127.0.0.1:21100@31150 myself,master - 0 0 1 connected 0-5460"
                           " [100->-331bd6012ad5000ba181918703289348702bc82b]"
                           " [6000-<-331bd6012ad5000ba181918703289348702bc82b]\n"));
}

static void a_file_as_people_save_it_loads_the_same(void **state) {
    (void)state;
    assert_string_equal(rewritten(SLICE("\xef\xbb\xbf" ME "\t::1:7000  myself,master - 0 0 4 connected 3 1-2 \r\n\r\n"
                                        "vars lastVoteEpoch 2 later 9")),
                        ME
                        " ::1:7000@17000 myself,master - 0 0 4 connected 1-3\nvars currentEpoch 4 lastVoteEpoch 2\n");
    assert_string_equal(rewritten(SLICE(MY_LINE " 7 # ours\rvars currentEpoch 3\r")),
                        MY_LINE " 7\nvars currentEpoch 3 lastVoteEpoch 0\n");
    assert_string_equal(rewritten(SLICE("\n \n")), "");
}

static void amendments_count_as_far_as_they_are_whole(void **state) {
    (void)state;
#define WHOLE MY_LINE " 1-3\n" PEER " :3@4 slave - 0 0 1 connected\nvars slotAmendment1 1:" PEER ":\n"
    char text[] = WHOLE "vars slotAmendment1 2:" ME ":[2->-" PEER "]\n";
    assert_non_null(strstr(rewritten(slice_of(text)), " connected 2-3 [2->-" PEER "]\n"));
    for (size_t size = strlen(text); size-- > strlen(WHOLE);) {
        assert_non_null(strstr(rewritten((slice){text, size}), " 2-3\n" PEER " :3@4 master - 0 0 1 disconnected 1\n"));
        text[size] = '\0';
        assert_non_null(strstr(rewritten((slice){text, sizeof text}), " connected 2-3\n"));
    }
}

static void a_bad_file_is_refused_with_its_cause(void **state) {
    (void)state;
    static const char *const cases[][2] = {
        {ME " :1@2 myself,master - 0 0 1", "line 1: fewer than eight fields for '" ME "'"},
        {"\n" MY_LINE " 16384", "line 2: bad slot '16384'"},
        {MY_LINE " 5-4", "line 1: bad slot '5-4'"},
        {MY_LINE " [5->-x]", "line 1: bad open slot '[5->-x]'"},
        {ME " :1@2 myself,boss - 0 0 1 connected", "line 1: bad flags 'myself,boss'"},
        {ME " :70000@2 myself,master - 0 0 1 connected", "line 1: bad address ':70000@2'"},
        {ME " :1@2 myself,slave " ME " 0 0 1 connected", "line 1: bad master ID '" ME "'"},
        {ME " :1@2 master - 0 0 1 connected", "no node is flagged myself"},
        {"vars currentEpoch 0 lastVoteEpoch 0", "no node is flagged myself"},
        {MY_LINE "\n" MY_LINE, "line 2: a second line for the node '" ME "'"},
        {MY_LINE " 7\n" PEER " :3@4 master - 0 0 2 connected 1-9", "line 2: another node has a slot of '1-9'"},
        {MY_LINE "\nvars slotAmendment1 5:x:\n", "line 2: bad slot amendment '5:x:'"},
        {MY_LINE "\nvars currentEpoch", "line 2: no number after 'currentEpoch'"},
    };
    for (size_t i = 0; i < countof(cases); i++) assert_string_equal(rewritten(slice_of(cases[i][0])), cases[i][1]);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_of_every_length_find_their_slot),
        cmocka_unit_test(captures_encode_to_the_same_bytes),
        cmocka_unit_test(fields_are_read_from_their_places),
        cmocka_unit_test(later_versions_are_understood),
        cmocka_unit_test(odd_messages_are_dropped_or_end_the_connection),
        cmocka_unit_test(stock_files_load),
        cmocka_unit_test(a_file_as_people_save_it_loads_the_same),
        cmocka_unit_test(amendments_count_as_far_as_they_are_whole),
        cmocka_unit_test(a_bad_file_is_refused_with_its_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
