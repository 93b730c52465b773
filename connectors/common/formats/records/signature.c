#include "connectors/common/formats/records/signature.h"

#include "core/text/byte_order_mark.h"

#include <stdlib.h>

#define HEADER_SIZE ((size_t)512) /* Of an archive's first member. */
#define PACKED(how) "the file is compressed with " how "; unpack it first, or use gzip or zstd"
#define OTHER(what) "the file is " what ", not text; convert it first"
#define ARCHIVE(kind) "the file is " kind " archive, not text; extract its files into the folder"
#define SIGNATURE(bytes, ...)                                                                                          \
    {                                                                                                                  \
        bytes, sizeof(bytes) - 1, { __VA_ARGS__ }                                                                      \
    }

static const struct {
    const char *bytes;
    size_t length;
    struct signature signature;
} signatures[] = {
    SIGNATURE("\x1f\x8b", .compression = COMPRESSION_GZIP),
    SIGNATURE("\x28\xb5\x2f\xfd", .compression = COMPRESSION_ZSTD),
    SIGNATURE("\x50\x2a\x4d\x18", .compression = COMPRESSION_ZSTD), /* pzstd starts with a skippable frame. */
    SIGNATURE("\xfd\x37zXZ", .problem = PACKED("xz")),
    SIGNATURE("\x04\x22\x4d\x18", .problem = PACKED("lz4")),
    SIGNATURE("\x02\x21\x4c\x18", .problem = PACKED("lz4")),
    SIGNATURE("\x1f\x9d", .problem = PACKED("compress (.Z)")),
    SIGNATURE("\x78\x9c", .problem = PACKED("zlib (.deflate)")),
    SIGNATURE("\x89LZO\0", .problem = PACKED("lzo")),
    SIGNATURE("LZIP\x01", .problem = PACKED("lzip")),
    SIGNATURE("\x5d\0\0\x80\0", .problem = PACKED("lzma")),
    SIGNATURE("\xff\x06\0\0sNaPpY", .problem = PACKED("snappy")),
    SIGNATURE("\x82SNAPPY\0", .problem = PACKED("snappy")),
    SIGNATURE("PK\x03\x04",
              .problem = "the file is a zip archive or a spreadsheet, not text; extract its files, or save it as CSV"),
    SIGNATURE("PK\x05\x06", .problem = ARCHIVE("a zip")),
    SIGNATURE("PK\x07\x08", .problem = ARCHIVE("a zip")),
    SIGNATURE("7z\xbc\xaf\x27\x1c", .problem = ARCHIVE("a 7z")),
    SIGNATURE("Rar!\x1a\x07", .problem = ARCHIVE("a RAR")),
    SIGNATURE("MSCF\0\0\0\0", .problem = ARCHIVE("a cabinet")),
    SIGNATURE("!<arch>\n", .problem = ARCHIVE("an ar")),
    SIGNATURE("xar!\0", .problem = ARCHIVE("a xar")),
    SIGNATURE("SEQ\x06", .problem = OTHER("a Hadoop sequence file")),
    SIGNATURE("ARROW1\0\0", .problem = OTHER("Arrow")),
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

/* Every dialect's header holds the sum of its own bytes, in octal; the oldest has no other mark. */
static bool is_tar(struct str start) {
    enum { SUM_AT = 148, SUM_SIZE = 8 };
    if (start.length < HEADER_SIZE || !memchr(start.data, '\0', SUM_AT)) return false;
    unsigned long sum = (unsigned long)SUM_SIZE * ' ';
    for (size_t i = 0; i < HEADER_SIZE; i++) sum += i - SUM_AT < SUM_SIZE ? 0 : (uint8_t)start.data[i];
    char stated[SUM_SIZE + 1] = {0};
    memcpy(stated, start.data + SUM_AT, SUM_SIZE);
    return strtoul(stated, NULL, 8) == sum;
}

/* Its header is digits, as a line of text may be, but a name and a NUL follow them. */
static bool is_cpio(struct str start) {
    if (start.length < 4) return false;
    bool has_nul = memchr(start.data, '\0', MIN(start.length, HEADER_SIZE));
    return has_nul && (memcmp(start.data, "0707", 4) == 0 || memcmp(start.data, "\xc7\x71", 2) == 0);
}

struct signature signature_of(struct str start, const char *named) {
    const char *bytes = start.data;
    /* First, since it starts with a file's name, which may look like anything. */
    if (is_tar(start)) return (struct signature){.problem = ARCHIVE("a tar")};
    if (is_cpio(start)) return (struct signature){.problem = ARCHIVE("a cpio")};
    const char *marked = byte_order_mark_take(&start, "UTF");
    if (marked) return (struct signature){.encoding = strcmp(marked, "UTF-8") == 0 ? NULL : marked};
    for (size_t i = 0; i < COUNT_OF(signatures); i++)
        if (start.length >= signatures[i].length && memcmp(bytes, signatures[i].bytes, signatures[i].length) == 0)
            return signatures[i].signature;
    if (start.length >= 10 && memcmp(bytes, "BZh", 3) == 0 && memcmp(bytes + 4, "1AY&SY", 6) == 0)
        return (struct signature){.problem = PACKED("bzip2")};
    const char *wide = wide_encoding(start);
    return (struct signature){.encoding = wide ? wide : named};
}

const char *unpacked_text_problem(struct str start) {
    struct signature signature = signature_of(start, NULL);
    return signature.compression ? "the file is compressed twice; unpack it once" : signature.problem;
}
