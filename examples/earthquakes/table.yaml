# Prints what earthquakes.yaml wrote as one sorted table, with the late reports that it rejected beside the counts.
checkpoint: ${DEMO_DIR:-../../build/demo}/table.db

sources:
  counts:
    type: files
    path: ${DEMO_DIR:-../../build/demo}/counts
    format: json
    settle: 0s # Nothing writes here any more, so even the newest file is whole.
    schema: window STRUCT<start TIMESTAMP>, net STRING, quakes BIGINT, strongest DOUBLE
  rejected:
    type: files
    path: ${DEMO_DIR:-../../build/demo}/earthquakes.rejects
    format: json
    settle: 0s # Nothing writes here any more, so even the newest file is whole.
    schema: reason STRING, record STRING

streams:
  late_reports:
    from: rejected
    steps:
      - filter: reason = 'late'
      - select:
          - timestamp_millis(CAST(regexp_extract(record, '"time":([0-9]+)') AS BIGINT)) AS time
          - CAST(NULL AS STRING) AS net
          - 1L AS quakes
          - CAST(NULL AS DOUBLE) AS strongest
  summary:
    from: counts
    steps:
      - select: window.start AS time, net, quakes, strongest
      - union: late_reports
      - aggregate:
          by: window(time, '6 hours')
          compute:
            - sum(if(net = 'ak', quakes, 0)) AS ak
            - sum(if(net = 'ci', quakes, 0)) AS ci
            - sum(if(net = 'hv', quakes, 0)) AS hv
            - sum(if(net = 'mb', quakes, 0)) AS mb
            - sum(if(net = 'nc', quakes, 0)) AS nc
            - sum(if(net = 'nm', quakes, 0)) AS nm
            - sum(if(net = 'nn', quakes, 0)) AS nn
            - sum(if(net = 'pr', quakes, 0)) AS pr
            - sum(if(net = 'se', quakes, 0)) AS se
            - sum(if(net = 'us', quakes, 0)) AS us
            - sum(if(net = 'uu', quakes, 0)) AS uu
            - sum(if(net = 'uw', quakes, 0)) AS uw
            - max(strongest) AS strongest
            - count_if(net IS NULL) AS late
      - select: window.start AS six_hours_from, ak, ci, hv, mb, nc, nm, nn, pr, se, us, uu, uw, strongest, late
      - sort: six_hours_from

sinks:
  earthquakes: {type: console, from: summary, mode: complete}
