#include "core/time/time_pattern.h"
#include "tests/unit/value_rig.h"

static const struct time_pattern *compile(const char *text, enum pattern_use use, struct arena *arena) {
    struct error err;
    const struct time_pattern *pattern = time_pattern_compile(snippet_of(text), use, arena, &err);
    REQUIRE(pattern, "%s", err.message);
    return pattern;
}

/* Spark's date_format. */
static const struct {
    const char *zone;
    int64_t us;
    const char *pattern, *want;
} formats[] = {
    {"UTC", 1772953199123456, "G GGGG y yy yyyyy Q QQ QQQ QQQQ", "AD Anno Domini 2026 26 02026 1 01 Q1 1st quarter"},
    {"UTC", 1772953199123456, "M MM MMM MMMM LLL d dd D DDD E EEEE F", "3 03 Mar March Mar 8 08 67 067 Sun Sunday 1"},
    {"UTC", 1772953199123456, "a H HH m s S SSS SSSSSSSSS", "AM 6 06 59 59 1 123 123456000"},
    {"UTC", 0, "k K h a VV z O X x xxx Z ZZZZ ZZZZZ", "24 0 12 AM UTC UTC GMT Z +00 +00:00 +0000 GMT Z"},
    {"America/Los_Angeles", 1783000000000000, "VV z O OOOO X XX XXX Z",
     "America/Los_Angeles PDT GMT-7 GMT-07:00 -07 -0700 -07:00 -0700"},
    {"Asia/Kolkata", -1, "h a z O X xxxx", "5 AM IST GMT+5:30 +0530 +0530"},
    {"Europe/Paris", -3000000000000000, "O X XXX XXXX XXXXX ZZZZ",
     "GMT+0:09:21 +0009 +00:09 +000921 +00:09:21 GMT+00:09:21"},
    {"+05:30", 0, "VV z", "+05:30 +05:30"},
    {"UTC", -63000000000000000, "y yy yyyy", "-27 27 -0027"},
    {"UTC", 260000000000000000, "y yy yyyy yyyyy", "10209 09 +10209 10209"},
    {"UTC", 0, "'a''b''' '' [yyyy[MM]", "a'b' ' 197001"},
    {"UTC", -63000000000000000, "G yyyy", "BC 0028"},
};
TEST_ROWS(formats_as_spark, formats) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct buffer text = {.arena = arena};
    time_pattern_append(&text, compile(formats[row].pattern, PATTERN_FORMAT, arena), formats[row].us,
                        time_zone_find(str_of(formats[row].zone)));
    expect_text(row, buffer_text(&text), formats[row].want);
}

/* Spark's try_to_timestamp in New York. */
static const struct {
    const char *pattern, *text;
    int64_t want;
} parses[] = {
    {"dd/MM/yyyy HH:mm", "25/12/2026 08:05", 1798203900000000},
    {"yyyyMMdd", "20260229", REFUSED},
    {"yyyyMMddHHmmss", "20260308023000", 1772955000000000},
    {"yMd", "2026121", REFUSED},
    {"yyMMdd", "991231", 4102376400000000},
    {"d/M/y", "1/2/26", -61343982238000000},
    {"M/d/yy h:mm a", "1/2/26 12:05 am", 1767330300000000},
    {"yyyy-MM-dd'T'HH:mm:ss[.SSS][XXX]", "2026-03-01T12:00:00.25+01:00", 1772362800250000},
    {"dd/MMM/yyyy:HH:mm:ss Z", "10/Oct/2000:13:55:36 -0700", 971211336000000},
    {"MMMM d, yyyy", "march 5, 2026", 1772686800000000},
    {"yyyy DDD", "2024 366", 1735621200000000},
    {"yyyy DD", "2024 66", 1709701200000000},
    {"yyyy-MM D", "2024-02 60", 1709182800000000},
    {"MM-dd", "02-28", 5029200000000},
    {"D", "60", 5115600000000},
    {"hh:mm", "12:30", 19800000000},
    {"KK a", "11 PM", 100800000000},
    {"a", "PM", 61200000000},
    {"HH a", "13 PM", 64800000000},
    {"HH hh", "13 01", 64800000000},
    {"kk:mm", "24:00", 18000000000},
    {"HH:mm", "24:00", REFUSED},
    {"HH:ss", "10:11", 54011000000},
    {"mm:ss.SSSSSSSSS", "10:11.123456789", 18611123456},
    {"yyyy G", "0044 BC", -63524113438000000},
    {"yyyy-MM-dd GGGG", "0044-03-15 Before Christ", -63517806238000000},
    {"yyyy[ G]", "2020", 18000000000},
    {"yyyy yyyy", "2020 2020", 1577854800000000},
    {"yyyy-MM-dd", "+12026-03-01", 317341861200000000},
    {"yyyy-MM-dd", "-0026-03-01", -62982558238000000},
    {"yyy", "2026", 1767243600000000},
    {"HH X", "10 +0130", 30600000000},
    {"HH xx", "10 +0000", 36000000000},
    {"HH XXXXX", "10 -01:30:15", 41415000000},
    {"HH XXXX", "10 -013015", 41415000000},
    {"HH O", "10 GMT+8", 7200000000},
    {"HH OOOO", "10 GMT-08:00", 64800000000},
    {"HH ZZZZZ", "10 Z", 36000000000},
    {"HH VV", "10 Europe/Paris", 32400000000},
    {"HH VV", "10 UTC+01:00", 32400000000},
    {"HH VV", "10 +01:00", 32400000000},
    {"HH VV", "10 Z", 36000000000},
    {"VV HH", "Etc/GMT+5 10", 54000000000},
    {"HH XXX VV", "10 +05:00 Europe/Paris", 32400000000},
    {"MMM dd HH:mm:ss z yyyy", "Jul 04 10:00:00 PDT 2026", 1783184400000000},
    {"yyyy[-MM[-dd]]", "2026-03", 1772341200000000},
    {"Hmm", "930", 52200000000},
    {"MMdyyyy", "0312026", REFUSED},
    {"HH:mm:ss", "23:59:60", REFUSED},
    {"", "", 18000000000},
    {"dd/MM/yyyy HH:mm", "25112/2026 08:05", REFUSED},
    {"yyyy-MM-dd", "40026-0Z-01", REFUSED},
    {"HH a", "930PM", REFUSED},
    {"HH hh", "33 01", REFUSED},
    {"yyyy yyyy", "8020 2020", REFUSED},
    {"yyyy-MM D", "2902402 60", REFUSED},
    {"HH VV", "70 Z", REFUSED},
};
TEST_ROWS(parses_as_spark, parses) {
    AUTO_ARENA struct arena *arena = arena_new();
    int64_t us;
    bool parsed = time_pattern_parse(compile(parses[row].pattern, PATTERN_PARSE, arena), bare(parses[row].text),
                                     time_zone_find(STR("America/New_York")), &us);
    expect_number(row, parsed ? us : REFUSED, parses[row].want);
}

START_TEST(dates_and_zoneless_times_ignore_an_offset) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct time_pattern *pattern = compile("dd HHXXX", PATTERN_PARSE, arena);
    int64_t value;
    ck_assert(time_pattern_parse_date(pattern, bare("03 01+05:00"), &value) && value == 2);
    ck_assert(time_pattern_parse_ntz(pattern, bare("03 01+05:00"), &value) && value == 49 * US_PER_HOUR);
}
END_TEST

static const char *const exact_patterns[] = {"yyyyMMddHHmmssSSSSSSXXXXX", "d MMMM y G, h:m:s.SSSSSSSSS a OOOO",
                                             "y-D k:mm:ss[.SSSSSS]xxxx"};
TEST_ROWS(reads_what_it_writes, exact_patterns) {
    AUTO_ARENA struct arena *arena = arena_new();
    const struct time_pattern *pattern = compile(exact_patterns[row], PATTERN_PARSE, arena);
    const struct time_zone *zone = time_zone_find(STR("America/St_Johns"));
    AUTO_FREE char *room = mem_alloc(time_pattern_max_size(pattern));
    for (int i = 0; i < 5000; i++) {
        int64_t us = (int64_t)seeded_bits() >> i % 16, back;
        struct str text = str_of(PUT(room, time_pattern_put, pattern, us, zone));
        REQUIRE(time_pattern_parse(pattern, bare_bytes(text), NULL, &back) && back == us, "%s", room);
        text.length = (size_t)seeded_between(0, 12);
        REQUIRE(!time_pattern_parse(pattern, bare_bytes(text), NULL, &back), "%.*s", STR_ARGS(text));
    }
}

static const struct {
    const char *pattern;
    int column;
    const char *want;
} bad_patterns[] = {
    {"YYYY-MM-dd", 1, "Spark has no 'Y'; the year is 'y'"},
    {"%Y-%m", 2, "it takes letters as in yyyy-MM-dd HH:mm:ss, not % codes"},
    {"yyyy-MM-ddTHH", 11, "'T' is no pattern letter; put plain text in single quotes, as in yyyy-MM-dd'T'HH:mm"},
    {"yyyy-ww", 6, "Spark has no week-based 'w'; use weekofyear, dayofweek or 'E'"},
    {"EEE, d MMM", 1, "'E' can only format, not parse"},
    {"MM ddd", 4, "too many 'd' in a row; the most is 2"},
    {"HH 'h", 4, "this quote is never closed"},
    {"HH]", 3, "this ']' has no '[' before it"},
    {"HH#", 3, "'#' is reserved; put it in single quotes"},
    {"V", 1, "the zone's id is 'VV'"},
    {"zzzz", 1, "weir has no long names of zones; use 'z' for CET or 'VV' for Europe/Paris"},
};
TEST_ROWS(explains_bad_pattern, bad_patterns) {
    AUTO_ARENA struct arena *arena = arena_new();
    struct error err;
    ck_assert_ptr_null(time_pattern_compile(placed(bad_patterns[row].pattern, arena), PATTERN_PARSE, arena, &err));
    expect_text(
        row, err.message,
        arena_printf(arena, "bad datetime pattern '%s': %s", bad_patterns[row].pattern, bad_patterns[row].want));
    expect_number(row, err.pos.column, bad_patterns[row].column);
}

void add_tests(TCase *tests) {
    tcase_add_test(tests, formats_as_spark);
    tcase_add_test(tests, parses_as_spark);
    tcase_add_test(tests, dates_and_zoneless_times_ignore_an_offset);
    tcase_add_test(tests, reads_what_it_writes);
    tcase_add_test(tests, explains_bad_pattern);
}
