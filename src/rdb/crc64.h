/* The checksum of RDB files and DUMP payloads: CRC-64 with the Jones polynomial. Start from 0. */
#pragma once

#include "base/slice.h"

uint64_t crc64_update(uint64_t crc, slice bytes);
