/* JSON events: identifiers that do not compress, among names and words that repeat. */
#include "wire.h"

enum { VOCABULARY = 4096 };
static char vocabulary[VOCABULARY][16];
static u64 dice;
static u64 roll(u64 sides) { return (dice = mix(dice)) % sides; }
static u64 skewed(u64 sides) { return roll(roll(sides) + 1); } /* low numbers are the common ones */
static char *hex(char *p, int len) {
    for (u64 v = 0, k = 0; k < (u64)len; k++, v >>= 4) {
        if (k % 16 == 0) v = dice = mix(dice);
        *p++ = "0123456789abcdef"[v & 15];
    }
    return p;
}
static char *words(char *p, int len) {
    while (len--) p = stpcpy(p, vocabulary[skewed(skewed(VOCABULARY) + 1)]), *p++ = ' ';
    return p - 1;
}
void make_vocabulary(void) {
    for (int w = 0; w < VOCABULARY; w++)
        for (int k = 0, len = 3 + roll(7); k < len; k++)
            vocabulary[w][k] = k % 2 ? "eaoiu"[skewed(5)] : "tnsrlcdmphgbfkwv"[skewed(16)];
}
char *event(char *p, u64 i, u64 len) {
    static const char *types[] = {"order.created", "order.paid",       "cart.updated",
                                  "order.shipped", "refund.requested", "review.posted"};
    static const char *states[] = {"reserved", "in_stock", "backordered", "discontinued"};
    char *start = p;
    dice = i;
    if (!len) len = 200 << skewed(skewed(4) + 2) % 4, len += roll(len * 3 / 2);
    p = hex(LIT(hex(LIT(hex(LIT(hex(LIT(hex(LIT(p, "{\"id\":\""), 8), "-"), 4), "-4"), 3), "-a"), 3), "-"), 12);
    p = stpcpy(LIT(p, "\",\"type\":\""), types[skewed(6)]);
    p = digits(LIT(p, "\",\"created_at\":"), BASE_MS + i % 1000000000 * 3 + roll(3));
    p = digits(LIT(p, ",\"tenant\":\"tenant-"), skewed(200));
    p = digits(LIT(p, "\",\"user\":{\"id\":"), skewed(5000000));
    p = digits(words(LIT(words(LIT(p, ",\"email\":\""), 1), "."), 1), roll(100));
    p = LIT(p, "@example.com\"}");
    if (roll(2)) p = LIT(hex(LIT(p, ",\"trace_id\":\""), 32), "\"");
    p = LIT(p, ",\"items\":[");
    for (int first = 1; (u64)(p - start) + 60 < len; first = 0) {
        p = digits(LIT(first ? p : LIT(p, ","), "{\"sku\":\"SKU-"), 100000 + skewed(50000));
        p = digits(LIT(words(LIT(p, "\",\"name\":\""), 2 + roll(3)), "\",\"quantity\":"), 1 + skewed(9));
        p = digits(LIT(p, ",\"unit_price\":"), 99 + 100 * skewed(300));
        p = stpcpy(LIT(p, ",\"currency\":\"EUR\",\"status\":\""), states[skewed(4)]);
        if (!roll(4)) p = words(LIT(p, "\",\"note\":\""), 3 + roll(8));
        p = LIT(p, "\"}");
    }
    return LIT(p, "]}");
}
