# Bronze keeps the raw files as they come. There is no schema, so a new field becomes a new column.
sources:
  raw: {type: files, path: raw, format: json}

streams:
  stamped:
    from: raw
    steps:
      - set: {source_file: _metadata.file_name, loaded_at: current_timestamp()}

sinks:
  bronze: {type: delta, from: stamped, path: "${LAKE:-../../build/examples/lake}/bronze"}
