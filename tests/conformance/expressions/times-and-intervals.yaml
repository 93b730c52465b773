schema: id INT, i INT, j INT, x DOUBLE, d DECIMAL(10,2), z DECIMAL(38,0), flag BOOLEAN, ts TIMESTAMP, ts2 TIMESTAMP, ntz TIMESTAMP_NTZ, day DATE, stamp STRING
rows: |
  {"id":0,"i":7,"j":2,"x":2.5,"d":12.35,"z":99999999999999999999999999999999999999,"flag":true,"ts":"2026-03-08T06:59:59.123456Z","ts2":"2026-03-09T06:59:59Z","ntz":"2026-03-08T02:30:00","day":"2026-01-31","stamp":"2026-03-08 02:30:00"}
  {"id":1,"i":-2147483648,"j":-1,"x":-0.0,"d":-0.05,"z":-1,"flag":false,"ts":"1969-12-31T23:59:59.500Z","ts2":"1970-03-31T00:00:00Z","ntz":"1969-12-31T23:59:59.999","day":"2024-02-29","stamp":"2026-12-25T10:00:00+05:30"}
  {"id":2,"i":2147483647,"j":1,"x":1e+300,"d":99999999.99,"z":12345678901234567890,"flag":true,"ts":"2026-11-01T05:30:00Z","ts2":"2026-10-31T05:30:00Z","ntz":"2026-11-01T01:30:00","day":"1969-12-31","stamp":" 2026-1-2 "}
  {"id":3,"i":0,"j":0,"x":"NaN","d":0,"z":0,"flag":false,"ts":"2026-11-01T06:30:00Z","ts2":"2026-11-01T05:45:00Z","ntz":"2000-01-01T00:00:00","day":"2026-03-08","stamp":"2026"}
  {"id":4,"i":-15,"j":4,"x":-1234.565,"d":-2.5,"z":55,"flag":null,"ts":"1883-01-31T12:00:00Z","ts2":"2100-02-28T11:00:00Z","ntz":"1582-10-10T10:10:10","day":"0001-01-01","stamp":"2026-02-30"}
  {"id":5,"i":25,"j":-3,"x":"Infinity","d":1.0,"z":-45,"flag":true,"ts":"2024-02-29T23:59:59.999999Z","ts2":"2023-02-28T00:00:00Z","ntz":"2024-02-29T12:00:00","day":"2021-01-03","stamp":"2026-11-01 1:30:5.1234567 America/New_York"}
  {"id":6,"i":null,"j":3,"x":null,"d":null,"z":7,"flag":false,"ts":null,"ts2":"2026-01-01T00:00:00Z","ntz":null,"day":null,"stamp":null}
  {"id":7,"i":1250,"j":null,"x":0.285,"d":150.5,"z":null,"flag":null,"ts":"2026-03-07T07:30:00Z","ts2":null,"ntz":"2026-12-31T23:00:00","day":"2026-11-01","stamp":"25/12/2026 08:05"}
expressions:
- expr: INTERVAL 1 DAY / j
  type: interval day to second
  values: '["INTERVAL ''0 12:00:00'' DAY TO SECOND", "INTERVAL ''-1 00:00:00'' DAY TO SECOND", "INTERVAL ''1 00:00:00'' DAY TO SECOND", {"_error": "INTERVAL_DIVIDED_BY_ZERO"}, "INTERVAL ''0 06:00:00'' DAY
    TO SECOND", "INTERVAL ''-0 08:00:00'' DAY TO SECOND", "INTERVAL ''0 08:00:00'' DAY TO SECOND", null]'
- expr: concat(i, x, d, flag, day, ts)
  type: string
  values: '["72.512.35true2026-01-312026-03-08 06:59:59.123456", "-2147483648-0.0-0.05false2024-02-291969-12-31 23:59:59.5", "21474836471.0E30099999999.99true1969-12-312026-11-01 05:30:00", "0NaN0.00false2026-03-082026-11-01
    06:30:00", null, "25Infinity1.00true2021-01-032024-02-29 23:59:59.999999", null, null]'
- expr: concat_ws('', x, d, ts)
  type: string
  values: '["2.512.352026-03-08 06:59:59.123456", "-0.0-0.051969-12-31 23:59:59.5", "1.0E30099999999.992026-11-01 05:30:00", "NaN0.002026-11-01 06:30:00", "-1234.565-2.501883-01-31 12:00:00", "Infinity1.002024-02-29
    23:59:59.999999", "", "0.285150.502026-03-07 07:30:00"]'
- expr: date_add(day, i)
  type: date
  values: '["2026-02-07", "-5877587-08-20", "+5881580-07-10", "2026-03-08", "0000-12-17", "2021-01-28", null, "2030-04-04"]'
- expr: date_format(stamp, 'z Z VV')
  type: string
  values: '["UTC +0000 UTC", "UTC +0000 UTC", "UTC +0000 UTC", "UTC +0000 UTC", {"_error": "CAST_INVALID_INPUT"}, "UTC +0000 UTC", null, {"_error": "CAST_INVALID_INPUT"}]'
- expr: date_trunc('MM', ntz)
  type: timestamp
  values: '["2026-03-01T00:00:00.000Z", "1969-12-01T00:00:00.000Z", "2026-11-01T00:00:00.000Z", "2000-01-01T00:00:00.000Z", "1582-10-01T00:00:00.000Z", "2024-02-01T00:00:00.000Z", null, "2026-12-01T00:00:00.000Z"]'
- expr: day + INTERVAL 1 DAY
  type: date
  values: '["2026-02-01", "2024-03-01", "1970-01-01", "2026-03-09", "0001-01-02", "2021-01-04", null, "2026-11-02"]'
- expr: day + INTERVAL 1 WEEK
  type: date
  values: '["2026-02-07", "2024-03-07", "1970-01-07", "2026-03-15", "0001-01-08", "2021-01-10", null, "2026-11-08"]'
- expr: day + i
  type: date
  values: '["2026-02-07", "-5877587-08-20", "+5881580-07-10", "2026-03-08", "0000-12-17", "2021-01-28", null, "2030-04-04"]'
- expr: day - INTERVAL 48 HOURS
  type: timestamp
  values: '["2026-01-29T00:00:00.000Z", "2024-02-27T00:00:00.000Z", "1969-12-29T00:00:00.000Z", "2026-03-06T00:00:00.000Z", "0000-12-30T00:00:00.000Z", "2021-01-01T00:00:00.000Z", null, "2026-10-30T00:00:00.000Z"]'
- expr: day - NULL
  type: interval day
  values: '[null, null, null, null, null, null, null, null]'
- expr: day = '2026-01-31 10:00:00'
  type: boolean
  values: '[true, false, false, false, false, false, null, false]'
- expr: day > stamp
  type: boolean
  values: '[false, false, false, true, {"_error": "CAST_INVALID_INPUT"}, false, null, {"_error": "CAST_INVALID_INPUT"}]'
- expr: day IN ('2026-01-31', DATE '2024-02-29')
  type: boolean
  values: '[true, true, false, false, false, false, null, false]'
- expr: dayname(day)
  type: string
  values: '["Sat", "Thu", "Wed", "Sun", "Mon", "Sun", null, "Sun"]'
- expr: extract(DAY FROM ts - ts2)
  type: int
  values: '[0, -89, 1, 0, -79285, 366, null, null]'
- expr: flag || day
  type: string
  values: '["true2026-01-31", "false2024-02-29", "true1969-12-31", "false2026-03-08", null, "true2021-01-03", null, null]'
- expr: greatest(day, ts)
  type: timestamp
  values: '["2026-03-08T06:59:59.123456Z", "2024-02-29T00:00:00.000Z", "2026-11-01T05:30:00.000Z", "2026-11-01T06:30:00.000Z", "1883-01-31T12:00:00.000Z", "2024-02-29T23:59:59.999999Z", null, "2026-11-01T00:00:00.000Z"]'
- expr: hour(ntz)
  type: int
  values: '[2, 23, 1, 0, 10, 12, null, 23]'
- expr: j + day
  type: date
  values: '["2026-02-02", "2024-02-28", "1970-01-01", "2026-03-08", "0001-01-05", "2020-12-31", null, null]'
- expr: length(ts)
  type: int
  values: '[26, 21, 19, 19, 19, 26, null, 19]'
- expr: months_between(ts2, day, false)
  type: double
  values: '[1.2997308094384707, -647.0, 682.0, 7.781922043010753, 25189.885752688173, 25.806451612903224, null, null]'
- expr: ntz - ts
  type: interval day to second
  values: '["INTERVAL ''-0 04:29:59.123456'' DAY TO SECOND", "INTERVAL ''0 00:00:00.499'' DAY TO SECOND", "INTERVAL ''-0 04:00:00'' DAY TO SECOND", "INTERVAL ''-9801 06:30:00'' DAY TO SECOND", "INTERVAL
    ''-109686 01:49:50'' DAY TO SECOND", "INTERVAL ''-0 11:59:59.999999'' DAY TO SECOND", null, "INTERVAL ''299 15:30:00'' DAY TO SECOND"]'
- expr: nullif(day, '2026-01-31')
  type: date
  values: '[null, "2024-02-29", "1969-12-31", "2026-03-08", "0001-01-01", "2021-01-03", null, "2026-11-01"]'
- expr: stamp < ts
  type: boolean
  values: '[true, false, true, true, {"_error": "CAST_INVALID_INPUT"}, false, null, {"_error": "CAST_INVALID_INPUT"}]'
- expr: substring(day, 1, 7)
  type: string
  values: '["2026-01", "2024-02", "1969-12", "2026-03", "0001-01", "2021-01", null, "2026-11"]'
- expr: to_date(stamp, 'yyyy')
  type: date
  values: '[{"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"}, "2026-01-01", {"_error": "CANNOT_PARSE_TIMESTAMP"}, {"_error": "CANNOT_PARSE_TIMESTAMP"},
    null, {"_error": "CANNOT_PARSE_TIMESTAMP"}]'
- expr: try_add(ts, INTERVAL 1 DAY)
  type: timestamp
  values: '["2026-03-09T06:59:59.123456Z", "1970-01-01T23:59:59.500Z", "2026-11-02T05:30:00.000Z", "2026-11-02T06:30:00.000Z", "1883-02-01T12:00:00.000Z", "2024-03-01T23:59:59.999999Z", null, "2026-03-08T07:30:00.000Z"]'
- expr: ts + INTERVAL '1 hour' * j
  type: timestamp
  values: '["2026-03-08T08:59:59.123456Z", "1969-12-31T22:59:59.500Z", "2026-11-01T06:30:00.000Z", "2026-11-01T06:30:00.000Z", "1883-01-31T16:00:00.000Z", "2024-02-29T20:59:59.999999Z", null, null]'
- expr: ts + INTERVAL '2' DAYS '3' HOURS
  type: timestamp
  values: '["2026-03-10T09:59:59.123456Z", "1970-01-03T02:59:59.500Z", "2026-11-03T08:30:00.000Z", "2026-11-03T09:30:00.000Z", "1883-02-02T15:00:00.000Z", "2024-03-03T02:59:59.999999Z", null, "2026-03-09T10:30:00.000Z"]'
- expr: ts - '2026-01-01'
  type: interval day to second
  values: '["INTERVAL ''66 06:59:59.123456'' DAY TO SECOND", "INTERVAL ''-20454 00:00:00.5'' DAY TO SECOND", "INTERVAL ''304 05:30:00'' DAY TO SECOND", "INTERVAL ''304 06:30:00'' DAY TO SECOND", "INTERVAL
    ''-52199 12:00:00'' DAY TO SECOND", "INTERVAL ''-671 00:00:00.000001'' DAY TO SECOND", null, "INTERVAL ''65 07:30:00'' DAY TO SECOND"]'
- expr: ts - INTERVAL '-1.5' SECOND
  type: timestamp
  values: '["2026-03-08T07:00:00.623456Z", "1970-01-01T00:00:01.000Z", "2026-11-01T05:30:01.500Z", "2026-11-01T06:30:01.500Z", "1883-01-31T12:00:01.500Z", "2024-03-01T00:00:01.499999Z", null, "2026-03-07T07:30:01.500Z"]'
- expr: ts BETWEEN '2026-01-01' AND day
  type: boolean
  values: '[false, false, false, false, false, false, null, true]'
- expr: ts IN ('2026-11-01 05:30:00', day)
  type: boolean
  values: '[false, false, true, false, false, false, null, false]'
- expr: unix_seconds(ts)
  type: bigint
  values: '[1772953199, -1, 1793511000, 1793514600, -2742811200, 1709251199, null, 1772868600]'
- expr: unix_timestamp(ntz)
  type: bigint
  values: '[1772937000, 0, 1793496600, 946684800, -12219688190, 1709208000, null, 1798758000]'
