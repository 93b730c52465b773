# yaml-language-server: $schema=/usr/local/share/weir/pipeline.schema.json
#
# Counts made-up rows in windows of ten seconds, and prints the counts to the journal.
# To try it, set `enabled: true`, then run:
#
#   sudo systemctl reload-or-restart weir && journalctl -u weir -f
#
# Each *.yaml file in this folder is one pipeline. `man weir.yaml` lists the options.
enabled: false
trigger: 2 seconds

sources:
  ticks:
    type: rate
    rows_per_second: 100
    watermark: {column: timestamp, delay: 1 second}

streams:
  counts:
    from: ticks
    steps:
      - aggregate:
          by: window(timestamp, '10 seconds')
          compute: count(*) AS ticks

sinks:
  journal: {type: console, from: counts, format: json}
