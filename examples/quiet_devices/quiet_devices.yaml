# An alert when a device has sent nothing for 5 minutes. Its heartbeats are one session, and the alert is its end.
sources:
  heartbeats:
    type: files
    path: heartbeats
    format: json
    schema: device STRING, battery INT, ts TIMESTAMP
    watermark:
      column: ts
      delay: 30 seconds
      idle_after: 1 minute # If every device falls silent, time goes on all the same.
      max_ahead: 10 minutes # One device with a wrong clock must not make all others seem quiet.

streams:
  gone_quiet:
    from: heartbeats
    steps:
      - aggregate:
          by: session_window(ts, '5 minutes'), device
          compute: max(ts) AS last_seen, max_by(battery, ts) AS last_battery
      - drop: session_window

sinks:
  alerts: {type: console, from: gone_quiet}
