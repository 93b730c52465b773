# Stands in for the shops: sends the sample orders to Kafka, as JSON.
sources:
  samples:
    type: files
    path: orders
    format: csv
    schema: shop STRING, amount DECIMAL(9, 2), ts TIMESTAMP

sinks:
  orders:
    type: kafka
    from: samples
    brokers: ${KAFKA_BROKERS:-localhost:9092}
    topic: orders
    key: shop
    delivery: at_least_once
