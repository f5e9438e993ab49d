-- A table's current rows from its JSON lines, in SQL alone: what --to=duckdb: is measured against.
CREATE OR REPLACE MACRO current_rows(files, of_schema, of_table) AS TABLE
WITH RECURSIVE
  -- The table's lines, numbered in the order in which the changes happened.
  lines AS (
    SELECT row_number() OVER (ORDER BY lsn, seq) AS n, *
    FROM read_json(files, format = 'newline_delimited', columns = {
      op: 'TEXT', schema: 'TEXT', "table": 'TEXT', lsn: 'TEXT', seq: 'BIGINT',
      key: 'JSON', new: 'JSON', old: 'JSON', unchanged: 'TEXT[]'})
    WHERE schema = of_schema AND "table" = of_table),
  -- What came after the table last began anew, with the row's key after and before each change.
  changes AS (
    SELECT n, op, new, unchanged,
           [key ->> name FOR name IN json_keys(key)] AS id,
           [coalesce(old, key) ->> name FOR name IN json_keys(key)] AS old_id
    FROM lines
    WHERE op IN ('read', 'insert', 'update', 'delete')
      AND n > (SELECT coalesce(max(n), 0) FROM lines WHERE op IN ('truncate', 'backfill_begin'))),
  -- A key is gone if its row was last deleted, or moved to another key.
  live AS (
    SELECT id
    FROM (SELECT n, id, op <> 'delete' AS present FROM changes
          UNION ALL
          SELECT n, old_id, false FROM changes WHERE old_id <> id)
    GROUP BY id HAVING arg_max(present, n)),
  -- Each value that was sent, and a stand-in for each large value that moved to a new key.
  cells AS (
    SELECT n, changes.id, cell.key AS name, cell.value, NULL::TEXT[] AS moved_from
    FROM changes, json_each(new) AS cell
    UNION ALL
    SELECT n, id, unnest(unchanged), NULL, old_id FROM changes WHERE old_id <> id),
  -- A stand-in's source is the last earlier cell of its column under the old key.
  linked AS MATERIALIZED (
    SELECT cells.*, earlier.n AS source
    FROM cells ASOF LEFT JOIN cells AS earlier
      ON earlier.id = cells.moved_from AND earlier.name = cells.name AND earlier.n < cells.n),
  -- The latest cell of each column, followed back through any number of stand-ins.
  latest AS (
    (SELECT id, name, value, source FROM linked SEMI JOIN live USING (id)
     QUALIFY n = max(n) OVER (PARTITION BY id, name))
    UNION ALL
    SELECT latest.id, linked.name, linked.value, linked.source
    FROM latest JOIN linked ON linked.n = latest.source AND linked.name = latest.name)
SELECT json_group_object(name, value) AS data FROM latest WHERE source IS NULL GROUP BY id;
