#!/usr/bin/env bash
# Runs this example on a broker of its own, and stops the broker however it ends. `make demo-kafka` calls it.
set -euo pipefail
cd "$(dirname "$0")/../.."

weir=${WEIR:-build/weir}
folder=${DEMO_DIR:-build/demo-kafka}
export KAFKA_BROKER_DIR=$folder/broker

run() {
    "$weir" run --available-now --state-dir "$folder/state" "$@"
}

trap 'tests/kafka-broker stop' EXIT
tests/kafka-broker stop
rm -rf "$folder/state"

echo "== Starting Apache Kafka on loopback"
KAFKA_BROKERS=$(tests/kafka-broker start)
export KAFKA_BROKERS

echo "== Sending these orders to the topic 'orders'"
cat examples/kafka/orders/1.csv
run --log-level error examples/kafka/feed.yaml

echo "== Running examples/kafka/sales.yaml"
run examples/kafka/sales.yaml

echo "== The topic 'sales'. The minute 09:03 is still open, and waits in the checkpoint"
# The broker shows a transaction to its readers a moment after the commit.
for _ in $(seq 100); do
    run --log-level error examples/kafka/show.yaml | grep . && exit
    sleep 0.2
done
echo "demo: nothing has arrived in the topic 'sales'" >&2
exit 1
