#include "connectors/formats/signature.h"

#define PACKED(how) "the file is compressed with " how "; unpack it first, or use gzip or zstd"
#define OTHER(what) "the file is " what ", not text; convert it first"
#define SIGNATURE(bytes, ...)                                                                                          \
    {                                                                                                                  \
        bytes, sizeof(bytes) - 1, { __VA_ARGS__ }                                                                      \
    }

static const struct {
    const char *bytes;
    size_t length;
    struct signature signature;
} signatures[] = {
    SIGNATURE("\xef\xbb\xbf", .encoding = NULL),
    SIGNATURE("\xff\xfe\0\0", .encoding = "UTF-32LE"),
    SIGNATURE("\0\0\xfe\xff", .encoding = "UTF-32BE"),
    SIGNATURE("\xff\xfe", .encoding = "UTF-16LE"),
    SIGNATURE("\xfe\xff", .encoding = "UTF-16BE"),
    SIGNATURE("\x1f\x8b", .compression = COMPRESSION_GZIP),
    SIGNATURE("\x28\xb5\x2f\xfd", .compression = COMPRESSION_ZSTD),
    SIGNATURE("\x50\x2a\x4d\x18", .compression = COMPRESSION_ZSTD), /* pzstd starts with a skippable frame. */
    SIGNATURE("\xfd\x37zXZ", .problem = PACKED("xz")),
    SIGNATURE("\x04\x22\x4d\x18", .problem = PACKED("lz4")),
    SIGNATURE("PK\x03\x04", .problem = OTHER("a zip archive or a spreadsheet")),
    SIGNATURE("\xd0\xcf\x11\xe0", .problem = OTHER("a spreadsheet")),
    SIGNATURE("PAR1\x15", .problem = "the file is Parquet, not text; read it with format: parquet"),
    SIGNATURE("Obj\x01", .problem = OTHER("Avro")),
};

/* Without a byte-order mark, UTF-16 and UTF-32 show in the zeros beside ASCII letters. */
static const char *wide_encoding(struct str start) {
    unsigned zeros = 0;
    for (size_t i = 0; i < 4 && start.length >= 4; i++) zeros |= (unsigned)!start.data[i] << i;
    switch (zeros) {
    case 0xa: return "UTF-16LE";
    case 0x5: return "UTF-16BE";
    case 0xe: return "UTF-32LE";
    case 0x7: return "UTF-32BE";
    default: return NULL;
    }
}

struct signature signature_of(struct str start, const char *named) {
    const char *bytes = start.data;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (start.length >= signatures[i].length && memcmp(bytes, signatures[i].bytes, signatures[i].length) == 0)
            return signatures[i].signature;
    if (start.length >= 10 && memcmp(bytes, "BZh", 3) == 0 && memcmp(bytes + 4, "1AY&SY", 6) == 0)
        return (struct signature){.problem = PACKED("bzip2")};
    const char *wide = wide_encoding(start);
    return (struct signature){.encoding = wide ? wide : named};
}
