/* A seal is the checksum of the bytes before it in an append-only file. It is an ECHO, which a stock Redis ignores:
 *
 *     frsum1 OWNER SUM LENGTH [off]
 *
 * It says how far back it reaches, so it can be copied with those bytes, and what another server logged between two
 * seals is simply not covered. SUM is the low half of their CRC-64, in hex. OWNER stands for the writer's `dbfilename`,
 * since several servers may share a folder. With `off`, the writer logged nothing further. */
#pragma once

#include "base/buf.h"
#include "os/file.h"

typedef struct {
    uint64_t length;
    uint32_t sum;
    uint16_t owner;
    bool off;
} aof_seal;

/* The bytes of the command that come before its text, and the most that the text and its CRLF take. */
enum { AOF_SEAL_HEAD = 19, AOF_SEAL_LONGEST_TEXT = 64 };

/* This server's seal for `length` bytes with this CRC-64. */
aof_seal aof_seal_of(uint64_t length, uint64_t crc);
/* For a file that is only a copy of the data, and never was anyone's log. */
aof_seal aof_seal_disowned(aof_seal seal);
bool aof_seal_fits(aof_seal seal, uint64_t crc);
bool aof_seal_is_ours(aof_seal seal);

/* Appends the whole command. */
void aof_seal_add(buf *out, aof_seal seal);
/* Returns 0 or the errno. */
int aof_seal_write(file_draft *draft, aof_seal seal);

/* Whether the argument of an ECHO is meant to be a seal, even if one byte of it has changed. */
bool aof_seal_is_meant(slice text);
/* Reads the text and the CRLF after it, from the front of `bytes`. Only what aof_seal_add writes is taken. */
bool aof_seal_parse(slice bytes, aof_seal *seal);
/* Finds the next text from `*at` on, and moves `*at` to its start. */
bool aof_seal_find(slice bytes, size_t *at, aof_seal *seal);
