#include "connectors/formats/signature.h"

#define WIDE "the file is UTF-16 or UTF-32 text; save it as UTF-8"
#define PACKED(how) "the file is compressed with " how "; unpack it first"
#define OTHER(what) "the file is " what ", not text; convert it first"
#define SIGNATURE(bytes, problem)                                                                                      \
    { bytes, sizeof(bytes) - 1, problem }

static const struct {
    const char *bytes;
    size_t length;
    const char *problem;
} signatures[] = {
    SIGNATURE("\xff\xfe", WIDE),
    SIGNATURE("\xfe\xff", WIDE),
    SIGNATURE("\0\0\xfe\xff", WIDE),
    SIGNATURE("\x1f\x8b", PACKED("gzip")),
    SIGNATURE("\x28\xb5\x2f\xfd", PACKED("zstd")),
    SIGNATURE("\xfd\x37zXZ", PACKED("xz")),
    SIGNATURE("\x04\x22\x4d\x18", PACKED("lz4")),
    SIGNATURE("PK\x03\x04", OTHER("a zip archive or a spreadsheet")),
    SIGNATURE("\xd0\xcf\x11\xe0", OTHER("a spreadsheet")),
    SIGNATURE("PAR1\x15", OTHER("Parquet")),
    SIGNATURE("Obj\x01", OTHER("Avro")),
};

const char *signature_problem(struct str start) {
    const char *bytes = start.data;
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (start.length >= signatures[i].length && memcmp(bytes, signatures[i].bytes, signatures[i].length) == 0)
            return signatures[i].problem;
    if (start.length >= 10 && memcmp(bytes, "BZh", 3) == 0 && memcmp(bytes + 4, "1AY&SY", 6) == 0)
        return PACKED("bzip2");
    /* Without a byte-order mark, UTF-16 shows in ASCII letters whose other byte is zero. */
    if (start.length >= 4 && !bytes[0] == !bytes[2] && !bytes[1] == !bytes[3] && !bytes[0] != !bytes[1]) return WIDE;
    return NULL;
}
