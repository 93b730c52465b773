# Prints the records of the topic that sales.yaml writes.
sources:
  sales:
    type: kafka
    brokers: ${KAFKA_BROKERS:-localhost:9092}
    topics: [sales]

streams:
  records:
    from: sales
    steps:
      - select: offset, CAST(key AS STRING) AS key, CAST(value AS STRING) AS value

sinks:
  records: {type: console, from: records}
