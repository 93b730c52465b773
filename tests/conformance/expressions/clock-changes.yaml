time_zone: America/New_York
schema: id INT, j INT, d DECIMAL(10,2), ts TIMESTAMP, ts2 TIMESTAMP, ntz TIMESTAMP_NTZ, day DATE, stamp STRING
rows: |
  {"id":0,"j":2,"d":12.35,"ts":"2026-03-08T06:59:59.123456Z","ts2":"2026-03-09T06:59:59Z","ntz":"2026-03-08T02:30:00","day":"2026-01-31","stamp":"2026-03-08 02:30:00"}
  {"id":1,"j":-1,"d":-0.05,"ts":"1969-12-31T23:59:59.500Z","ts2":"1970-03-31T00:00:00Z","ntz":"1969-12-31T23:59:59.999","day":"2024-02-29","stamp":"2026-12-25T10:00:00+05:30"}
  {"id":2,"j":1,"d":99999999.99,"ts":"2026-11-01T05:30:00Z","ts2":"2026-10-31T05:30:00Z","ntz":"2026-11-01T01:30:00","day":"1969-12-31","stamp":" 2026-1-2 "}
  {"id":3,"j":0,"d":0,"ts":"2026-11-01T06:30:00Z","ts2":"2026-11-01T05:45:00Z","ntz":"2000-01-01T00:00:00","day":"2026-03-08","stamp":"2026"}
  {"id":4,"j":4,"d":-2.5,"ts":"1883-01-31T12:00:00Z","ts2":"2100-02-28T11:00:00Z","ntz":"1582-10-10T10:10:10","day":"0001-01-01","stamp":"2026-02-30"}
  {"id":5,"j":-3,"d":1.0,"ts":"2024-02-29T23:59:59.999999Z","ts2":"2023-02-28T00:00:00Z","ntz":"2024-02-29T12:00:00","day":"2021-01-03","stamp":"2026-11-01 1:30:5.1234567 America/New_York"}
  {"id":6,"j":3,"d":null,"ts":null,"ts2":"2026-01-01T00:00:00Z","ntz":null,"day":null,"stamp":null}
  {"id":7,"j":null,"d":150.5,"ts":"2026-03-07T07:30:00Z","ts2":null,"ntz":"2026-12-31T23:00:00","day":"2026-11-01","stamp":"25/12/2026 08:05"}
expressions:
- expr: CAST(stamp AS TIMESTAMP)
  type: timestamp
  values: '["2026-03-08T03:30:00.000-04:00", "2026-12-24T23:30:00.000-05:00", "2026-01-02T00:00:00.000-05:00", "2026-01-01T00:00:00.000-05:00", {"_error": "CAST_INVALID_INPUT"}, "2026-11-01T01:30:05.123456-04:00",
    null, {"_error": "CAST_INVALID_INPUT"}]'
- expr: CAST(ts AS BIGINT)
  type: bigint
  values: '[1772953199, -1, 1793511000, 1793514600, -2742811200, 1709251199, null, 1772868600]'
- expr: CAST(ts AS DATE)
  type: date
  values: '["2026-03-08", "1969-12-31", "2026-11-01", "2026-11-01", "1883-01-31", "2024-02-29", null, "2026-03-07"]'
- expr: CAST(ts AS STRING)
  type: string
  values: '["2026-03-08 01:59:59.123456", "1969-12-31 18:59:59.5", "2026-11-01 01:30:00", "2026-11-01 01:30:00", "1883-01-31 07:03:58", "2024-02-29 18:59:59.999999", null, "2026-03-07 02:30:00"]'
- expr: CAST(ts AS TIMESTAMP_NTZ)
  type: timestamp_ntz
  values: '["2026-03-08T01:59:59.123456", "1969-12-31T18:59:59.500", "2026-11-01T01:30:00.000", "2026-11-01T01:30:00.000", "1883-01-31T07:03:58.000", "2024-02-29T18:59:59.999999", null, "2026-03-07T02:30:00.000"]'
- expr: INTERVAL 1 YEAR + ts
  type: timestamp
  values: '["2027-03-08T01:59:59.123456-05:00", "1970-12-31T18:59:59.500-05:00", "2027-11-01T01:30:00.000-04:00", "2027-11-01T01:30:00.000-04:00", "1884-01-31T07:03:58.000-05:00", "2025-02-28T18:59:59.999999-05:00",
    null, "2027-03-07T02:30:00.000-05:00"]'
- expr: convert_timezone('UTC', 'Asia/Tokyo', ntz)
  type: timestamp_ntz
  values: '["2026-03-08T11:30:00.000", "1970-01-01T08:59:59.999", "2026-11-01T10:30:00.000", "2000-01-01T09:00:00.000", "1582-10-10T19:29:09.000", "2024-02-29T21:00:00.000", null, "2027-01-01T08:00:00.000"]'
- expr: date_format(day, 'EEEE MMMM d, y QQQ D')
  type: string
  values: '["Saturday January 31, 2026 Q1 31", "Thursday February 29, 2024 Q1 60", "Wednesday December 31, 1969 Q4 365", "Sunday March 8, 2026 Q1 67", "Monday January 1, 1 Q1 1", "Sunday January 3, 2021
    Q1 3", null, "Sunday November 1, 2026 Q4 305"]'
- expr: datediff(ts, ts2)
  type: int
  values: '[-1, -89, 1, 0, -79286, 367, null, null]'
- expr: day - INTERVAL 13 MONTHS
  type: date
  values: '["2024-12-31", "2023-01-29", "1968-11-30", "2025-02-08", "-0001-12-01", "2019-12-03", null, "2025-10-01"]'
- expr: dayofweek(ts)
  type: int
  values: '[1, 4, 1, 1, 4, 5, null, 7]'
- expr: extract(SECOND FROM ts)
  type: decimal(8,6)
  values: '[59.123456, 59.500000, 0.000000, 0.000000, 58.000000, 59.999999, null, 0.000000]'
- expr: from_unixtime(d, 'yyyy/MM/dd HH')
  type: string
  values: '["1969/12/31 19", "1969/12/31 19", "1973/03/03 04", "1969/12/31 19", "1969/12/31 18", "1969/12/31 19", null, "1969/12/31 19"]'
- expr: hour(stamp)
  type: int
  values: '[3, 23, 0, 0, {"_error": "CAST_INVALID_INPUT"}, 1, null, {"_error": "CAST_INVALID_INPUT"}]'
- expr: make_timestamp_ntz(2026, 3, 8, 2, j, 1.5)
  type: timestamp_ntz
  values: '["2026-03-08T02:02:01.500", {"_error": "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION"}, "2026-03-08T02:01:01.500", "2026-03-08T02:00:01.500", "2026-03-08T02:04:01.500", {"_error": "DATETIME_FIELD_OUT_OF_BOUNDS.WITH_SUGGESTION"},
    "2026-03-08T02:03:01.500", null]'
- expr: minute(ts)
  type: int
  values: '[59, 59, 30, 30, 3, 59, null, 30]'
- expr: month(ts)
  type: int
  values: '[3, 12, 11, 11, 1, 2, null, 3]'
- expr: monthname(ts)
  type: string
  values: '["Mar", "Dec", "Nov", "Nov", "Jan", "Feb", null, "Mar"]'
- expr: months_between(ts2, day, false)
  type: double
  values: '[1.2943544653524492, -646.9422043010753, 682.0, 7.776545698924731, 25189.879032258064, 25.7997311827957, null, null]'
- expr: next_day(day, 'su')
  type: date
  values: '["2026-02-01", "2024-03-03", "1970-01-04", "2026-03-15", "0001-01-07", "2021-01-10", null, "2026-11-08"]'
- expr: ntz + INTERVAL 1 DAY
  type: timestamp_ntz
  values: '["2026-03-09T02:30:00.000", "1970-01-01T23:59:59.999", "2026-11-02T01:30:00.000", "2000-01-02T00:00:00.000", "1582-10-11T10:10:10.000", "2024-03-01T12:00:00.000", null, "2027-01-01T23:00:00.000"]'
- expr: ntz - ts
  type: interval day to second
  values: '["INTERVAL ''0 00:30:00.876544'' DAY TO SECOND", "INTERVAL ''0 05:00:00.499'' DAY TO SECOND", "INTERVAL ''0 00:00:00'' DAY TO SECOND", "INTERVAL ''-9801 01:30:00'' DAY TO SECOND", "INTERVAL ''-109685
    20:53:48'' DAY TO SECOND", "INTERVAL ''-0 06:59:59.999999'' DAY TO SECOND", null, "INTERVAL ''299 20:30:00'' DAY TO SECOND"]'
- expr: timestamp_seconds(d)
  type: timestamp
  values: '["1969-12-31T19:00:12.350-05:00", "1969-12-31T18:59:59.950-05:00", "1973-03-03T04:46:39.990-05:00", "1969-12-31T19:00:00.000-05:00", "1969-12-31T18:59:57.500-05:00", "1969-12-31T19:00:01.000-05:00",
    null, "1969-12-31T19:02:30.500-05:00"]'
- expr: timestampdiff(SECOND, ntz, ntz + INTERVAL 1 HOUR)
  type: bigint
  values: '[0, 3600, 3600, 3600, 3600, 3600, null, 3600]'
- expr: to_date(ts)
  type: date
  values: '["2026-03-08", "1969-12-31", "2026-11-01", "2026-11-01", "1883-01-31", "2024-02-29", null, "2026-03-07"]'
- expr: to_timestamp(j)
  type: timestamp
  values: '["1969-12-31T19:00:02.000-05:00", "1969-12-31T18:59:59.000-05:00", "1969-12-31T19:00:01.000-05:00", "1969-12-31T19:00:00.000-05:00", "1969-12-31T19:00:04.000-05:00", "1969-12-31T18:59:57.000-05:00",
    "1969-12-31T19:00:03.000-05:00", null]'
- expr: to_timestamp_ntz(stamp, 'dd/MM/yyyy HH:mm')
  type: timestamp_ntz
  values: '[{"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"},
    {"_error": "CANNOT_PARSE_TIMESTAMP"}, null, "2026-12-25T08:05:00.000"]'
- expr: to_unix_timestamp(stamp, 'dd/MM/yyyy HH:mm')
  type: bigint
  values: '[{"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"},
    {"_error": "CANNOT_PARSE_TIMESTAMP"}, null, 1798203900]'
- expr: ts - ts2
  type: interval day to second
  values: '["INTERVAL ''-1 00:59:59.876544'' DAY TO SECOND", "INTERVAL ''-89 00:00:00.5'' DAY TO SECOND", "INTERVAL ''1 00:00:00'' DAY TO SECOND", "INTERVAL ''-0 00:15:00'' DAY TO SECOND", "INTERVAL ''-79285
    22:56:02'' DAY TO SECOND", "INTERVAL ''366 23:59:59.999999'' DAY TO SECOND", null, null]'
- expr: ts > '2026-11-01 01:30:00'
  type: boolean
  values: '[false, false, false, true, false, false, null, false]'
- expr: ts2 + INTERVAL 1440 MINUTES
  type: timestamp
  values: '["2026-03-10T02:59:59.000-04:00", "1970-03-31T19:00:00.000-05:00", "2026-11-01T01:30:00.000-04:00", "2026-11-02T01:45:00.000-05:00", "2100-03-01T06:00:00.000-05:00", "2023-02-28T19:00:00.000-05:00",
    "2026-01-01T19:00:00.000-05:00", null]'
- expr: unix_date(day)
  type: int
  values: '[20484, 19782, -1, 20520, -719162, 18630, null, 20758]'
- expr: unix_seconds(ts)
  type: bigint
  values: '[1772953199, -1, 1793511000, 1793514600, -2742811200, 1709251199, null, 1772868600]'
- expr: unix_timestamp(ntz)
  type: bigint
  values: '[1772937000, 0, 1793496600, 946684800, -12219688190, 1709208000, null, 1798758000]'
- expr: weekday(day)
  type: int
  values: '[5, 3, 2, 6, 0, 6, null, 6]'
- expr: year(ts)
  type: int
  values: '[2026, 1969, 2026, 2026, 1883, 2024, null, 2026]'
