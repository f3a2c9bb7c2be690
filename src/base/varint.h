/* Numbers as LEB128, and strings as such a length and their bytes. */
#pragma once

#include "base/buf.h"
#include "base/reader.h"

void varint_add(buf *out, uint64_t number);
void varint_add_string(buf *out, slice string);
/* A number of more than 64 bits fails the reader. */
uint64_t varint_read(reader *r);
slice varint_read_string(reader *r);
