# Follows nginx's access log, and calls a webhook for each minute in which over 20% of the answers were 5xx.
sources:
  access_log:
    type: files
    path: ${NGINX_LOGS:-logs}
    glob: access.log
    format: text
    on_change: follow

streams:
  bad_minutes:
    from: access_log
    steps:
      - select:
          - to_timestamp(regexp_extract(value, r'\[(.+?)\]'), 'dd/MMM/yyyy:HH:mm:ss Z') AS ts
          - CAST(regexp_extract(value, r'" (\d{3}) ') AS INT) AS status
      # With idle_after, the last minute closes even when requests stop coming.
      - watermark: {column: ts, delay: 10 seconds, idle_after: 1 minute}
      - aggregate:
          by: window(ts, '1 minute')
          compute: count(*) AS requests, count_if(status >= 500) AS errors
      - filter: errors > 0.2 * requests
      - select:
          - concat(errors, ' of ', requests, ' requests failed at ', date_format(window.start, 'HH:mm')) AS text

sinks:
  webhook:
    type: http
    from: bad_minutes
    url: ${WEBHOOK_URL:-http://127.0.0.1:8080/alerts}
    body: row
