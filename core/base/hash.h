/* The hash of keys and the checksum of stored bytes: XXH3, 64 bits. It is part of the checkpoint's format. */
#pragma once

#include "core/base/str.h"

uint64_t hash_bytes(struct str bytes);
