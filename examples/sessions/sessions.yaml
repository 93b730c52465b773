# One row for each visit. A visit ends after 30 minutes without a page view, or 5 after the checkout.
sources:
  views:
    type: files
    path: views
    format: csv
    schema: visitor STRING, page STRING, ts TIMESTAMP
    watermark: {column: ts, delay: 2 minutes}

streams:
  visits:
    from: views
    steps:
      - aggregate:
          by:
            - session_window(ts, if(page = '/checkout', '5 minutes', '30 minutes'))
            - visitor
          compute:
            - min(ts) AS began
            - count(*) AS pages
            - min_by(page, ts) AS landing_page
            - bool_or(page = '/checkout') AS bought
      - drop: session_window

sinks:
  visits: {type: console, from: visits}
