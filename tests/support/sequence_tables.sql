-- How the random sequences' tables are read, in the source and in a target.
CREATE SCHEMA judging;

-- The text of these columns in the rows that meet the condition.
CREATE FUNCTION judging.rows_of(rel oid, names text[], condition text) RETURNS jsonb LANGUAGE plpgsql AS $$
DECLARE rows jsonb;
BEGIN
  EXECUTE format('SELECT jsonb_agg(jsonb_object($1, ARRAY[%s]::text[])) FROM %s %s WHERE %s',
                 (SELECT string_agg(format('CASE num_nulls(%I) WHEN 0 THEN concat(%1$I) END', name), ', ') FROM unnest(names) name),
                 (SELECT 'ONLY' FROM pg_class WHERE oid = rel AND relkind = 'r'), rel::regclass, condition)
    INTO rows USING names;
  RETURN coalesce(rows, '[]');
END $$;

-- What a target is to have besides the rows.
CREATE FUNCTION judging.definition_of(rel oid) RETURNS jsonb LANGUAGE plpgsql SET search_path = '' AS $$ BEGIN
  RETURN jsonb_build_object(
    'columns', (SELECT coalesce(jsonb_object_agg(attname, concat_ws(' ', format_type(atttypid, atttypmod),
                  CASE WHEN attnotnull AND NOT EXISTS (SELECT FROM pg_constraint WHERE (conrelid, contype, conkey) = (rel, 'n', ARRAY[attnum])
                                                         AND NOT convalidated) THEN 'NOT NULL' END,
                  CASE WHEN atthasdef THEN 'DEFAULT' END)), '{}')
                FROM pg_attribute WHERE attrelid = rel AND attnum > 0 AND NOT attisdropped),
    'generated', ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = rel AND attgenerated <> '' AND NOT attisdropped),
    'key', ARRAY(SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY key (number, place), pg_attribute
                 WHERE conrelid = rel AND contype = 'p' AND (attrelid, attnum) = (rel, number) ORDER BY place),
    'ancestry', ARRAY(SELECT concat_ws(' ', relid, pg_get_expr(relpartbound, 0))
                      FROM pg_partition_ancestors(rel) JOIN pg_class ON oid = relid
                      WHERE relispartition OR oid <> rel ORDER BY 1));
END $$;
