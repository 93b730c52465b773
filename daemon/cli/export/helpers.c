/* The Python that a job includes when it needs it. python.c keeps these names from being given to variables. */
#include "daemon/cli/export/job.h"

/* clang-format off */
const char *const helper_texts[HELPER_COUNT] = {
[HELPER_SECRET_FILE] =
    "def secret_file(name, folder):\n"
    "    \"\"\"The text of ${file:NAME}: in $CREDENTIALS_DIRECTORY, or else in the pipeline file's folder.\"\"\"\n"
    "    path = Path(os.environ.get(\"CREDENTIALS_DIRECTORY\") or folder, name)\n"
    "    text = (path if path.exists() else Path(folder, name)).read_bytes().decode()\n"
    "    return text[:-1].removesuffix(\"\\r\") if text.endswith(\"\\n\") else text\n",

[HELPER_KAFKA_LOGIN] =
    "def kafka_login(module, user, password):\n"
    "    user, password = (text.replace(\"\\\\\", \"\\\\\\\\\").replace('\"', '\\\\\"') for text in (user, password))\n"
    "    return f'org.apache.kafka.common.security.{module} required username=\"{user}\" password=\"{password}\";'\n",

[HELPER_EVENT_HUBS] =
    "def event_hubs_field(connection, name):\n"
    "    fields = (field.strip().partition(\"=\") for field in connection.split(\";\"))\n"
    "    return {key.lower(): value for key, _, value in fields}[name.lower()]\n"
    "\n"
    "\n"
    "def event_hubs(connection):\n"
    "    host = event_hubs_field(connection, \"Endpoint\").split(\"/\")[2].partition(\":\")[0]\n"
    "    return {\n"
    "        \"kafka.bootstrap.servers\": f\"{host}:9093\",\n"
    "        \"kafka.security.protocol\": \"SASL_SSL\",\n"
    "        \"kafka.sasl.mechanism\": \"PLAIN\",\n"
    "        \"kafka.sasl.jaas.config\": kafka_login(\"plain.PlainLoginModule\", \"$ConnectionString\", connection),\n"
    "        \"kafka.metadata.max.age.ms\": \"180000\",\n"
    "        \"kafka.connections.max.idle.ms\": \"180000\",\n"
    "    }\n",

[HELPER_HEADERS] =
    "def kafka_headers(rows, column):\n"
    "    \"\"\"A map, or an array of pairs, as the array that Spark's Kafka sink takes.\"\"\"\n"
    "    is_map = rows.select(column).dtypes[0][1].startswith(\"map\")\n"
    "    return (F.map_entries(column) if is_map else column).cast(\"array<struct<key:string,value:binary>>\")\n",

[HELPER_SPELLING] =
    "# Nulls and microseconds are written, as in weir. Unlike weir, a time always has six digits after the point.\n"
    "SPELLING = {\n"
    "    \"ignoreNullFields\": \"false\",\n"
    "    \"timestampFormat\": \"yyyy-MM-dd'T'HH:mm:ss.SSSSSSXXXXX\",\n"
    "    \"timestampNTZFormat\": \"yyyy-MM-dd'T'HH:mm:ss.SSSSSS\",\n"
    "}\n",

[HELPER_COLUMNS] =
    "def columns(rows):\n"
    "    return [F.col(\"`\" + name.replace(\"`\", \"``\") + \"`\") for name in rows.columns]\n",

[HELPER_ESCAPE_FORMULAS] =
    "def escape_formulas(rows, but=()):\n"
    "    \"\"\"The columns, with ' before text that a spreadsheet would run.\"\"\"\n"
    "    but = {name.lower() for name in but}\n"
    "    return [\n"
    "        F.regexp_replace(column, r\"^(?=[-=+@\\t\\r])\", \"'\").alias(name)\n"
    "        if kind == \"string\" and name.lower() not in but\n"
    "        else column\n"
    "        for column, (name, kind) in zip(columns(rows), rows.dtypes)\n"
    "    ]\n",

[HELPER_CREATE_TABLE] =
    "def create_table(rows, path, partition_by=(), cluster_by=(), properties=None, settings=None):\n"
    "    \"\"\"Makes an empty Delta table with the columns of `rows`, unless there is a table.\"\"\"\n"
    "\n"
    "    def name(text):\n"
    "        return \"`\" + text.replace(\"`\", \"``\") + \"`\"\n"
    "\n"
    "    def literal(text):\n"
    "        return \"'\" + text.replace(\"\\\\\", \"\\\\\\\\\").replace(\"'\", \"\\\\'\").replace(\"$\", \"\\\\u0024\") + \"'\"\n"
    "\n"
    "    session = rows.sparkSession\n"
    "    for key, value in (settings or {}).items():\n"
    "        session.conf.set(key, value)\n"
    "    clauses = [f\"PARTITIONED BY ({', '.join(map(name, partition_by))})\"] if partition_by else []\n"
    "    if cluster_by:\n"
    "        clauses.append(f\"CLUSTER BY ({', '.join(cluster_by)})\")\n"
    "    if properties:\n"
    "        clauses.append(f\"TBLPROPERTIES ({', '.join(f'{literal(k)} = {literal(v)}' for k, v in properties.items())})\")\n"
    "    columns = rows.schema.toNullable().toDDL()\n"
    "    session.sql(f\"CREATE TABLE IF NOT EXISTS delta.{name(path)} ({columns}) USING delta {' '.join(clauses)}\")\n",

[HELPER_MERGE] =
    "def merge(rows, path, key, sequence_by=(), delete_when=\"false\", leave_out=(), merge_schema=False):\n"
    "    \"\"\"Applies the last change of each key to a Delta table. Doing so twice changes nothing.\"\"\"\n"
    "\n"
    "    def listed(names, side=\"\"):\n"
    "        return \", \".join(side + \"`\" + name.replace(\"`\", \"``\") + \"`\" for name in names)\n"
    "\n"
    "    kept = rows.drop(*leave_out).columns\n"
    "    latest = f\"PARTITION BY {listed(key)} ORDER BY struct({listed([*sequence_by, '_weir_order'])}) DESC\"\n"
    "    changes = (\n"
    "        rows.withColumn(\"_weir_deletes\", F.expr(delete_when).eqNullSafe(True))\n"
    "        .withColumn(\"_weir_order\", F.monotonically_increasing_id())\n"
    "        .where(\" AND \".join(f\"{listed([name])} IS NOT NULL\" for name in [*key, *sequence_by]))\n"
    "        .withColumn(\"_weir_rank\", F.expr(f\"row_number() OVER ({latest})\"))\n"
    "        .where(\"_weir_rank = 1\")\n"
    "        .persist()  # MERGE reads them twice.\n"
    "    )\n"
    "    changes.createOrReplaceTempView(\"_weir_changes\")\n"
    "    same_key = \" AND \".join(f\"{listed([name], 'old.')} = {listed([name], 'new.')}\" for name in key)\n"
    "    wins = f\"struct({listed(sequence_by, 'new.')}) >= struct({listed(sequence_by, 'old.')})\" if sequence_by else \"true\"\n"
    "    rows.sparkSession.sql(f\"\"\"\n"
    "        MERGE {\"WITH SCHEMA EVOLUTION \" if merge_schema else \"\"}INTO delta.{listed([path])} AS old\n"
    "        USING _weir_changes AS new ON {same_key}\n"
    "        WHEN MATCHED AND {wins} AND new._weir_deletes THEN DELETE\n"
    "        WHEN MATCHED AND {wins} THEN UPDATE SET {\", \".join(f\"{listed([n])} = {listed([n], 'new.')}\" for n in kept)}\n"
    "        WHEN NOT MATCHED AND NOT new._weir_deletes THEN INSERT ({listed(kept)}) VALUES ({listed(kept, \"new.\")})\n"
    "    \"\"\")\n"
    "    changes.unpersist()\n",
};
/* clang-format on */
