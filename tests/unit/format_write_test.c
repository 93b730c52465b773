/* Rows into JSON lines, CSV and text, and back again. */
#include "connectors/common/formats/encoder.h"
#include "core/text/ddl.h"
#include "core/text/decimal.h"
#include "tests/unit/format_rig.h"

static struct encoder *encoder_of(const char *yaml, const struct type *schema, const bool *written,
                                  enum framing framing) {
    static const struct option_def table[] = {
        {"format", OPT_VARIANT, .fallback = "json", .variant = formats_to_write_lines}, {0}};
    struct option_choice options = {0};
    struct connector_binding binding = binding_of(yaml, table, &options);
    binding.schema = schema;
    struct encoder *encoder = encoder_bind(&binding, &options, written, framing);
    note_complaint(binding);
    return encoder;
}

static const struct batch *row_of(const char *schema, const char *json) {
    const char *failures[1] = {0};
    struct str message = str_of(json);
    const struct decoder *decoder =
        decoder_of(arena_printf(arena, "format: json\nschema: '%s'", schema), FRAMING_MESSAGES);
    const struct batch *batch = batch_of_messages(decoder, &message, 1, failures);
    ck_assert_pstr_eq(failures[0], NULL);
    return batch;
}

static struct str file_of(const struct encoder *encoder, const struct batch *batch) {
    struct buffer out = {.arena = arena};
    buffer_append(&out, encoder->header.data, encoder->header.length);
    encode_lines(encoder, batch, batch->selection, &out);
    return (struct str){buffer_text(&out), out.length};
}

static const struct {
    const char *options, *schema, *row, *want;
} outputs[] = {
    {"{}", "a INT, b STRING", "{\"a\":1}", "{\"a\":1,\"b\":null}\n"},
    {"format: text", "a STRING", "{\"a\":\"x,\\\"\"}", "x,\"\n"},
    {"format: csv", "a STRING, b STRING, `c,d` STRING", "{\"b\":\"\",\"c,d\":\"x\\\"\\n\"}",
     "a,b,\"c,d\"\n,\"\",\"x\"\"\n\"\n"},
    {"format: csv", "a STRING, b INT, c STRING", "{}", "a,b,c\n,\"\",\n"},
    {"format: csv", "a INT", "{}", "a\n\"\"\n"},
    {"format: csv", "`=a` STRING, b STRING, c INT", "{\"=a\":\"=1+1\",\"b\":\"-x\",\"c\":-1}",
     "\"'=a\",b,c\n\"'=1+1\",\"'-x\",-1\n"},
    {"{format: csv, escape_formulas: false, header: false}", "a STRING", "{\"a\":\"@x\"}", "@x\n"},
    {"{format: csv, decimal_mark: ','}", "a DOUBLE, t TIMESTAMP", "{\"a\":1.5,\"t\":0.25}",
     "a,t\n\"1,5\",1970-01-01T00:00:00.250Z\n"},
    {"format: csv", "a STRING, b STRING", "{\"a\":\"a\",\"b\":\"b\"}", "a,b\n\"a\",\"b\"\n"},
    {"format: csv", "a INT, b STRING", "{\"a\":1,\"b\":\"x\\n2,y\"}", "a,b\n\"1\",\"x\n2,y\"\n"},
    {"format: csv", "a STRUCT<x: INT>", "{}",
     "t.yaml:1:9: CSV cannot hold column 'a' of type STRUCT<x: INT>; select its fields or turn it into text with "
     "to_json, or use format: json"},
    {"format: text", "a INT", "{}",
     "t.yaml:1:9: format text writes one STRING column, but gets a INT; select one, or use format: json or csv"},
    {"delimiter: ;", "a INT", "{}", "t.yaml:1:12: delimiter is an option of format csv, not of json; remove it"},
};

START_TEST(writes_rows) {
    const struct batch *batch = row_of(outputs[_i].schema, outputs[_i].row);
    const struct encoder *encoder = encoder_of(outputs[_i].options, batch->schema, NULL, FRAMING_STREAM);
    ck_assert_str_eq(encoder ? file_of(encoder, batch).data : complaint, outputs[_i].want);
}
END_TEST

static const struct {
    const char *options, *row, *want;
} messages[] = {
    {"format: json", "{\"a\":1,\"b\":\"x\"}", "{\"b\":\"x\"}"},
    {"format: csv", "{\"a\":1,\"b\":\"x,\"}", "\"x,\""},
    {"format: text", "{\"b\":\"\"}", ""},
    {"format: text", "{}", NULL},
};

START_TEST(writes_chosen_columns_as_messages) {
    const struct batch *batch = row_of("a INT, b STRING", messages[_i].row);
    const struct encoder *encoder =
        encoder_of(messages[_i].options, batch->schema, (bool[]){false, true}, FRAMING_MESSAGES);
    struct str got = *encode_messages(encoder, arena, batch, batch->selection);
    ck_assert_pstr_eq(got.data ? arena_strndup(arena, got.data, got.length) : NULL, messages[_i].want);
}
END_TEST

static struct str random_text(uint64_t *random) {
    static const char *const parts[] = {"a",  "é",  "😀", "\"", "'",    ",",    ";", "\\",
                                        "\n", "\r", " ", "\t", "\x01", "null", "="};
    struct buffer text = {.arena = arena};
    for (uint32_t count = random_below(random, 6); count; count--) buffer_append_text(&text, RANDOM_OF(random, parts));
    return buffer_str(&text);
}

static void set_random(uint64_t *random, struct column *column, uint32_t row, bool may_be_null) {
    if (may_be_null && !random_below(random, 6)) return;
    int64_t number = (int64_t)(*random * 0x9e3779b97f4a7c15U);
    number >>= random_below(random, 64);
    const struct type *type = column->type;
    switch (type->id) {
    case TYPE_BOOLEAN: column_set_i64(column, row, number & 1); break;
    case TYPE_INT: column_set_i64(column, row, (int32_t)number); break;
    case TYPE_BIGINT: column_set_i64(column, row, number); break;
    case TYPE_FLOAT: column_set_f64(column, row, (float)number / 7); break;
    case TYPE_DOUBLE: column_set_f64(column, row, (double)number / 1000); break;
    case TYPE_DECIMAL: column_set_i128(column, row, (int128_t)number * number % decimal_powers[type->precision]); break;
    case TYPE_DATE: column_set_i64(column, row, number % 700000); break;
    case TYPE_TIMESTAMP:
    case TYPE_TIMESTAMP_NTZ: column_set_i64(column, row, number % (700000 * US_PER_DAY)); break;
    case TYPE_STRING:
    case TYPE_BINARY: column_set_str(column, row, random_text(random)); break;
    default: {
        uint32_t count = type->id == TYPE_STRUCT ? 1 : random_below(random, 3);
        uint32_t first = type->id == TYPE_STRUCT ? row : column_extend(arena, column, row, count);
        column->valid[row] = 1;
        for (size_t i = 0; i < type->field_count * count; i++)
            set_random(random, &column->children[i / count], first + (uint32_t)(i % count),
                       type->id != TYPE_MAP || i >= count);
    }
    }
}

#define FLAT                                                                                                           \
    "s STRING, b BOOLEAN, i INT, l BIGINT, f FLOAT, d DOUBLE, m DECIMAL(38,9), p DECIMAL(9,2), day DATE, t "           \
    "TIMESTAMP, z TIMESTAMP_NTZ, e STRING"

static const struct {
    const char *options, *schema;
} round_trips[] = {
    {"format: json", FLAT ", x BINARY, n ARRAY<STRUCT<a: MAP<STRING, ARRAY<INT>>, b: STRING>>"},
    {"format: csv", FLAT},
    {"format: csv\ndelimiter: tab\nquote: \"'\"\nescape: \\\nheader: false", FLAT},
    {"format: csv\ndecimal_mark: ','", FLAT},
    {"format: csv\ndelimiter: ',;'\nescape: \\", FLAT},
    {"format: csv", "i INT, s STRING"},
};

START_TEST(reads_back_what_it_wrote) {
    const char *options = round_trips[_i].options;
    const struct decoder *decoder =
        decoder_of(arena_printf(arena, "%s\nschema: '%s'", options, round_trips[_i].schema), FRAMING_STREAM);
    const struct type *schema = decoder->output;
    struct batch *batch = batch_new(arena, schema, 1000);
    uint64_t random = (uint64_t)_i;
    for (size_t i = 0; i < schema->field_count; i++) {
        batch->columns[i] = column_new(arena, schema->fields[i].type, batch->size);
        for (uint32_t row = 0; row < batch->size; row++) set_random(&random, batch->columns[i], row, true);
    }
    if (decoder->format == &csv_format) options = arena_printf(arena, "%s\nescape_formulas: false", options);
    struct str file = file_of(encoder_of(options, schema, NULL, FRAMING_STREAM), batch);
    struct transcript got = read_in_ranges(decoder, file, 5000, RANGE_LAST);
    ck_assert_str_eq(got.rejects, "");
    for (uint32_t row = 0; row < batch->size; row++) {
        struct buffer want = {.arena = arena};
        append_slot(&want, batch, row);
        const char *values = strchr(got.rows, '[');
        got.rows = strchr(values, '\n') + 1;
        ck_assert_str_eq(arena_strndup(arena, values, (size_t)(got.rows - 1 - values)), buffer_text(&want));
    }
    ck_assert_str_eq(got.rows, "");
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, set_up, tear_down);
    ADD_TABLE_TEST(tests, writes_rows, outputs);
    ADD_TABLE_TEST(tests, writes_chosen_columns_as_messages, messages);
    ADD_TABLE_TEST(tests, reads_back_what_it_wrote, round_trips);
}
