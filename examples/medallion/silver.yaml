# Silver has each order once, typed and checked. What fails a rule goes to this pipeline's rejects.
sources:
  bronze: {type: delta, path: "${LAKE:-../../build/examples/lake}/bronze"}

streams:
  orders:
    from: bronze
    steps:
      - select:
          - order_id
          - lower(trim(country)) AS country
          - CAST(amount AS DECIMAL(10,2)) AS amount
          - CAST(placed_at AS TIMESTAMP) AS placed_at
      - expect: {has_an_id: order_id IS NOT NULL, is_paid_for: amount > 0}
      - watermark: {column: placed_at, delay: 1 hour}
      - deduplicate: {by: order_id, within_watermark: true}

sinks:
  silver: {type: delta, from: orders, path: "${LAKE:-../../build/examples/lake}/silver"}
