# Gold has a row for each day and country, which every new order updates.
sources:
  silver:
    type: delta
    path: ${LAKE:-../../build/examples/lake}/silver
    watermark: {column: placed_at, delay: 1 day}

streams:
  sales:
    sql: |
      SELECT to_date(window.start) AS day, country, count(*) AS orders, sum(amount) AS revenue
      FROM silver
      GROUP BY window(placed_at, '1 day'), country

sinks:
  gold:
    type: delta
    from: sales
    mode: update
    path: ${LAKE:-../../build/examples/lake}/gold
    merge: {key: [day, country]}
  screen: {type: console, from: sales, mode: update}
