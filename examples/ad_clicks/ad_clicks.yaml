# Each ad impression with the click that followed it within 10 minutes, or with nulls once no click can come.
sources:
  impressions:
    type: files
    path: impressions
    format: json
    schema: impression_id STRING, campaign STRING, shown_at TIMESTAMP
    watermark: {column: shown_at, delay: 1 minute}
  clicks:
    type: files
    path: clicks
    format: json
    schema: impression_id STRING, cost DECIMAL(6,2), clicked_at TIMESTAMP
    # Clicks are rare. Without idle_after, a quiet hour would hold back every unclicked impression.
    watermark: {column: clicked_at, delay: 1 minute, idle_after: 5 minutes}

streams:
  first_clicks:
    from: clicks
    steps:
      - deduplicate: {by: impression_id, within_watermark: true}
  attributed:
    from: impressions
    steps:
      - join:
          with: first_clicks
          type: left_outer
          # The time range is what lets weir forget rows.
          condition: >-
            impressions.impression_id = first_clicks.impression_id
            AND clicked_at BETWEEN shown_at AND shown_at + INTERVAL 10 MINUTES
      - select: impressions.impression_id, campaign, shown_at, clicked_at, cost

sinks:
  attributed: {type: console, from: attributed}
