# Earthquakes for each seismic network and 6-hour window. Each file of the feed, one day of reports, is one batch.
checkpoint: ${DEMO_DIR:-../../build/demo}/earthquakes.db

sources:
  reports:
    type: files
    path: feed
    format: json
    schema: properties STRUCT<time TIMESTAMP, net STRING, type STRING, mag DOUBLE>
    timestamp_format: epoch_millis
    max_files_per_trigger: 1

streams:
  counts:
    from: reports
    steps:
      - select: properties.*
      - filter: type = 'earthquake'
      # A window is written once, when the feed is 12 hours past its end. What comes for it after that is late.
      - watermark: {column: time, delay: 12 hours}
      - aggregate:
          by: window(time, '6 hours'), net
          compute: count(*) AS quakes, max(mag) AS strongest

sinks:
  counts:
    type: files
    from: counts
    path: ${DEMO_DIR:-../../build/demo}/counts
    format: json
