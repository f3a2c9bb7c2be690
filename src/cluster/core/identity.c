#include "cluster/core/identity.h"

static bool is_digit_or_lower(char c) { return (uint8_t)(c - '0') < 10 || (uint8_t)(c - 'a') < 26; }

static bool is_name(slice text, const char *punctuation) {
    for (size_t i = 0; i < text.len; i++) {
        char c = text.ptr[i];
        if (!is_digit_or_lower(ascii_lower(c)) && !(c && strchr(punctuation, c))) return false;
    }
    return true;
}

bool node_id_parse(slice text, node_id *out) {
    if (text.len != NODE_ID_LENGTH) return false;
    uint8_t bad = 0;
    for (size_t i = 0; i < NODE_ID_LENGTH; i++) bad |= !is_digit_or_lower(text.ptr[i]);
    if (bad) return false;
    *copy_bytes(out->text, text.ptr, NODE_ID_LENGTH) = '\0';
    return true;
}

bool node_ip_parse(slice text, char out[NODE_IP_SIZE]) {
    if (text.len >= NODE_IP_SIZE || !is_name(text, ".:-_%")) return false;
    memset(out, 0, NODE_IP_SIZE);
    copy_bytes(out, text.ptr, text.len);
    return true;
}

bool node_hostname_is_valid(slice text) { return text.len <= NODE_HOSTNAME_MAX && is_name(text, ".-"); }
