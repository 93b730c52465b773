# Keeps two copies of a table up to date from Debezium's change events, which may come out of order.
# The folder stands in for the topic. With `type: kafka`, tombstones are skipped before the filter sees them.
sources:
  changes:
    type: files
    path: changes
    format: json
    max_files_per_trigger: 1
    schema: >-
      op STRING, source STRUCT<lsn BIGINT>,
      before STRUCT<id BIGINT, email STRING>, after STRUCT<id BIGINT, email STRING>

streams:
  customers:
    from: changes
    steps:
      - filter: op IS NOT NULL
      - select: coalesce(after.id, before.id) AS id, after.email, source.lsn, op

x-merge: &merge {key: id, sequence_by: lsn, delete_when: op = 'd', except: op}

sinks:
  lake: {type: delta, from: customers, path: "${LAKE:-../../build/examples/lake}/customers", merge: *merge}
  replica:
    type: postgres
    from: customers
    url: ${DATABASE_URL:-postgresql:///example}
    table: customers
    merge: *merge
