schema: id INT, i INT, x DOUBLE, d DECIMAL(10,2), s STRING, ts TIMESTAMP, day DATE
time_zone: Europe/Berlin
rows: |
  {"id":0,"i":7,"x":12345.675,"d":1234567.25,"s":"héllo","ts":"2026-03-08T06:59:59.123456Z","day":"2026-01-31"}
  {"id":1,"i":-7,"x":-0.5,"d":-0.05,"s":"","ts":"1969-12-31T23:59:59.500Z","day":"2024-02-29"}
  {"id":2,"i":0,"x":0,"d":0,"s":"a"}
  {"id":3,"i":1200,"x":0.004,"d":0.75}
  {"id":4,"x":"-Infinity"}
  {"id":5,"x":"NaN"}
expressions:
- expr: format_number(x, '#.##')
  type: string
  values: '["12345.67", "-0.5", "0", "0", "-∞", "NaN"]'
- expr: format_number(x, '#,##0.0#')
  type: string
  values: '["12,345.67", "-0.5", "0.0", "0.0", "-∞", "NaN"]'
- expr: format_number(x, '000.00')
  type: string
  values: '["12345.67", "-000.50", "000.00", "000.00", "-∞", "NaN"]'
- expr: format_number(x, '#.00')
  type: string
  values: '["12345.67", "-.50", ".00", ".00", "-∞", "NaN"]'
- expr: format_number(x, '$#,###')
  type: string
  values: '["$12,346", "-$0", "$0", "$0", "-$∞", "NaN"]'
- expr: format_number(x, '.## EUR')
  type: string
  values: '["12345.67 EUR", "-.5 EUR", ".0 EUR", ".0 EUR", "-∞ EUR", "NaN"]'
- expr: format_number(x, '#,####')
  type: string
  values: '["1,2346", "-0", "0", "0", "-∞", "NaN"]'
- expr: format_number(x, '')
  type: string
  values: '["12,346", "-0", "0", "0", "-∞", "NaN"]'
- expr: format_number(x, '0')
  type: string
  values: '["12346", "-0", "0", "0", "-∞", "NaN"]'
- expr: format_number(d, '#,###.#')
  type: string
  values: '["1,234,567.2", "-0", "0", "0.8", null, null]'
- expr: format_number(i, '00')
  type: string
  values: '["07", "-07", "00", "1200", null, null]'
- expr: format_number(x, 2)
  type: string
  values: '["12,345.67", "-0.50", "0.00", "0.00", "-∞", "NaN"]'
- expr: format_number(d, 0)
  type: string
  values: '["1,234,567", "-0", "0", "1", null, null]'
- expr: format_number(i, 1)
  type: string
  values: '["7.0", "-7.0", "0.0", "1,200.0", null, null]'
- expr: to_json(named_struct('t', ts, 'd', day, 'xs', array(ts)), map('timestampFormat', 'dd/MM/yyyy HH:mm', 'dateFormat', 'EEE d MMM'))
  type: string
  values: '["{\"t\":\"08/03/2026 07:59\",\"d\":\"Sat 31 Jan\",\"xs\":[\"08/03/2026 07:59\"]}", "{\"t\":\"01/01/1970 00:59\",\"d\":\"Thu 29 Feb\",\"xs\":[\"01/01/1970 00:59\"]}", "{\"xs\":[null]}", "{\"xs\":[null]}",
    "{\"xs\":[null]}", "{\"xs\":[null]}"]'
- expr: overlay(binary(s) PLACING X'00' FROM 2)
  type: binary
  values: '["aACpbGxv", "AA==", "YQA=", null, null, null]'
- expr: sign(make_dt_interval(i))
  type: double
  values: '[1.0, -1.0, 0.0, 1.0, null, null]'
- expr: width_bucket(make_ym_interval(0, i), INTERVAL '0' YEAR, INTERVAL '1' YEAR, 4)
  type: bigint
  values: '[3, 0, 1, 5, null, null]'
- expr: make_timestamp(day)
  type: timestamp
  values: '["2026-01-31T00:00:00.000+01:00", "2024-02-29T00:00:00.000+01:00", null, null, null, null]'
- expr: try_to_binary(s, 'none')
  type: binary
  values: '[null, null, null, null, null, null]'
