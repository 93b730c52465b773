# Scores each payment with a scikit-learn model, which score.py loads once. PYTHON must have scikit-learn.
sources:
  payments:
    type: files
    path: payments
    format: csv
    schema: id STRING, amount DOUBLE, ts TIMESTAMP

streams:
  unusual:
    from: payments
    steps:
      - call:
          command: ["${PYTHON:-python3}", score.py]
          args: amount, hour(ts) AS hour
          returns: oddness DOUBLE
      - filter: oddness > 0.65

sinks:
  screen: {type: console, from: unusual}
