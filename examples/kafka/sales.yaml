# Each shop's sales by the minute, from one topic to another, exactly once.
# A minute is written when an order from 30 seconds after its end has come.
sources:
  orders:
    type: kafka
    brokers: ${KAFKA_BROKERS:-localhost:9092}
    topics: [orders]
    format: json
    schema: shop STRING, amount DECIMAL(9, 2), ts TIMESTAMP
    watermark: {column: ts, delay: 30 seconds}

streams:
  sales:
    from: orders
    steps:
      - aggregate:
          by: window(ts, '1 minute'), shop
          compute:
            - count(*) AS orders
            - sum(amount) AS total
      - select: date_format(window.start, 'HH:mm') AS minute, shop, orders, total

sinks:
  sales:
    type: kafka
    from: sales
    brokers: ${KAFKA_BROKERS:-localhost:9092}
    topic: sales
    key: shop
