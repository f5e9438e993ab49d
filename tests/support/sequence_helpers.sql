-- What the random sequences call, and what says how their tables should come out. A sequence's
-- schemas are first in the search path. A function that a step calls returns the SQL that it ran.
CREATE SCHEMA helpers;
SET search_path = helpers;
SET check_function_bodies = off;
CREATE ROLE other SUPERUSER;
CREATE ACCESS METHOD other_heap TYPE TABLE HANDLER heap_tableam_handler;
CREATE FUNCTION do_nothing() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';

CREATE FUNCTION run(statements text) RETURNS text STRICT LANGUAGE plpgsql AS $$
BEGIN EXECUTE statements; RETURN statements; END $$;

-- The sequence's objects

CREATE FUNCTION main_table() RETURNS text
RETURN coalesce(to_regclass('t'), to_regclass('renamed'), to_regclass('hidden'))::text;

CREATE FUNCTION publication() RETURNS name STABLE LANGUAGE plpgsql AS $$ BEGIN
  RETURN (SELECT pubname FROM pg_publication
          WHERE pubname IN ('everything', split_part(current_setting('search_path'), ',', 1)));
END $$;

CREATE FUNCTION tables() RETURNS oid[] STABLE LANGUAGE plpgsql AS $$ BEGIN
  RETURN ARRAY(SELECT objid FROM pg_depend
               WHERE refclassid = 'pg_namespace'::regclass AND classid = 'pg_class'::regclass
                 AND refobjid = ANY (current_schemas(false)::text[]::regnamespace[]::oid[])
                 AND refobjid <> 'helpers'::regnamespace
                 AND (SELECT relkind IN ('r', 'p') FROM pg_class WHERE oid = objid) ORDER BY 1);
END $$;

-- The table with its partitions and children, at every level.
CREATE FUNCTION family(top oid) RETURNS oid[] STABLE LANGUAGE plpgsql AS $$
DECLARE members oid[] := ARRAY[top]; child oid;
BEGIN
  FOR child IN SELECT inhrelid FROM pg_inherits WHERE inhparent = top ORDER BY 1 LOOP
    members := members || family(child);
  END LOOP;
  RETURN members;
END $$;

CREATE FUNCTION column_name(rel oid, col int) RETURNS name STABLE LANGUAGE plpgsql AS $$ BEGIN
  RETURN (SELECT attname FROM pg_attribute WHERE attrelid = rel AND attnum = col::int2);
END $$;

-- The number in `target` of a column of `rel`. A number below 1 stands for the whole table.
CREATE FUNCTION column_in(target oid, rel oid, col int) RETURNS int STABLE LANGUAGE plpgsql AS $$
BEGIN
  IF col < 1 OR target = rel THEN RETURN col; END IF;
  RETURN (SELECT attnum FROM pg_attribute WHERE attrelid = target AND attname = column_name(rel, col));
END $$;

CREATE FUNCTION is_published(rel oid) RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
  RETURN EXISTS (SELECT FROM pg_publication_tables, pg_class c
                 WHERE pubname = publication() AND c.oid = rel AND tablename = relname
                   AND schemaname = relnamespace::regnamespace::name);
END $$;

-- Exclusions

-- Column 0 is a table that has been "hidden" or below it, column -1 the same for "t", and any other
-- a column that has been "secret". walcat may hide those. It must once it could know.
CREATE TEMP TABLE noted (rel oid, col int, is_known bool, PRIMARY KEY (rel, col));

-- Called after each statement, and before walcat looks.
CREATE FUNCTION note(is_look bool) RETURNS void LANGUAGE plpgsql AS $$
DECLARE rels oid[] := tables();
BEGIN
  WITH facts AS (
    SELECT rel, col, is_known FROM noted WHERE rel = ANY (rels)
    UNION ALL SELECT to_regclass('hidden'), 0, is_look
    UNION ALL SELECT to_regclass('t'), -1, false
    UNION ALL SELECT attrelid, attnum, is_look AND attrelid IS NOT DISTINCT FROM to_regclass('t')
              FROM pg_attribute WHERE attrelid = ANY (rels) AND attname = 'secret')
  INSERT INTO noted
  SELECT member, number, bool_or(is_known AND (member = rel OR is_look AND pg_partition_root(member) IS NOT NULL))
  FROM facts, unnest(family(rel)) member, column_in(member, rel, col) number
  WHERE member IS NOT NULL AND number IS NOT NULL GROUP BY 1, 2
  ON CONFLICT (rel, col) DO UPDATE SET is_known = true WHERE excluded.is_known AND NOT noted.is_known;
END $$;

CREATE FUNCTION must_hide(target oid, number int) RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
  RETURN EXISTS (SELECT FROM noted WHERE rel = target AND col IN (0, number) AND is_known);
END $$;

-- What walcat can know from an insert into `leaf`, if that is sure to be streamed whole.
CREATE FUNCTION learn_from_insert(leaf oid) RETURNS void LANGUAGE plpgsql AS $$
DECLARE top regclass := coalesce(pg_partition_root(leaf), leaf);
BEGIN
  IF NOT EXISTS (SELECT FROM noted WHERE rel = leaf AND col >= 0 AND NOT is_known) THEN RETURN; END IF;
  IF (SELECT relpersistence <> 'p' FROM pg_class WHERE oid = leaf) OR EXISTS (
      SELECT FROM pg_publication p LEFT JOIN pg_publication_rel ON prpubid = p.oid
      WHERE pubname = publication() AND (NOT pubinsert OR prqual IS NOT NULL OR prattrs IS NOT NULL))
  THEN RETURN; END IF;
  -- The server does not describe a root again after its rename.
  IF top = leaf AND top::text IN ('t', 'hidden') AND is_published(top) THEN
    UPDATE noted SET is_known = true
    WHERE rel = top AND CASE top::text WHEN 'hidden' THEN col = 0 ELSE col IN (
      SELECT attnum FROM pg_attribute WHERE attrelid = top AND attname = 'secret' AND attgenerated = '') END;
  END IF;
  UPDATE noted SET is_known = true
  WHERE rel = leaf AND col >= 0 AND NOT is_known AND CASE
    WHEN must_hide(top, column_in(top, leaf, col)) THEN is_published(top) OR is_published(leaf) END;
END $$;

-- Rows

CREATE FUNCTION value_of(type oid, r int, word text) RETURNS text STABLE LANGUAGE plpgsql AS $$
DECLARE t pg_type; value text;
BEGIN
  SELECT * INTO t FROM pg_type WHERE oid = type;
  IF t.typtype = 'd' THEN
    value := value_of(t.typbasetype, r, word);
  ELSIF t.typtype = 'e' THEN  -- Mostly the newest label.
    SELECT quote_literal((array_agg(enumlabel ORDER BY oid DESC))[1 + r % 3 / 2]) INTO value
    FROM pg_enum WHERE enumtypid = type;
  ELSIF t.typtype = 'c' THEN
    SELECT format('ROW(%s)', string_agg(value_of(atttypid, r, word), ', ' ORDER BY attnum)) INTO value
    FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0 AND NOT attisdropped;
  ELSIF t.typtype IN ('r', 'm') THEN
    SELECT format('format(%L, %s)', CASE t.typtype WHEN 'r' THEN '[%s,)' ELSE '{[%s,)}' END,
                  value_of(rngsubtype, r, word)) INTO value
    FROM pg_range WHERE type IN (rngtypid, rngmultitypid);
  ELSIF t.typcategory = 'A' THEN
    value := format('ARRAY[%s]', value_of(t.typelem, r, word));
  ELSIF t.typcategory = 'D' THEN
    RETURN quote_literal(timestamp '2020-01-01 0:00:00.25' + r * interval '1 minute');
  ELSIF t.typcategory = 'N' THEN
    RETURN r;
  ELSE
    RETURN quote_literal(word || r);
  END IF;
  RETURN value || '::' || type::regtype;
END $$;

-- New values for the columns after the first two. "hush" marks those that walcat must not show.
CREATE FUNCTION values_for(rel oid, r int) RETURNS TABLE (name text, value text) STABLE LANGUAGE plpgsql AS $$
DECLARE a pg_attribute; members oid[] := family(rel);
BEGIN
  FOR a IN SELECT * FROM pg_attribute WHERE attrelid = rel AND attnum > 2 AND NOT attisdropped
                                        AND attgenerated = '' AND attidentity = '' ORDER BY attnum LOOP
    name := a.attname;
    value := value_of(a.atttypid, r + a.attnum, CASE WHEN NOT must_hide(rel, a.attnum) THEN 'v' WHEN (
      SELECT bool_and(must_hide(member, column_in(member, rel, a.attnum))) FROM unnest(members) member)
      THEN 'hush' ELSE 'v' END);
    IF name = 'large' AND r % 3 > 0 THEN value := format('repeat(%s, 400)', value); END IF;
    RETURN NEXT;
  END LOOP;
END $$;

-- Inserts up to three rows. Ids are few, so that a new row often has the key of an earlier one.
CREATE FUNCTION adding(target text, r int) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
  rel regclass := target; leaves oid[]; leaf regclass; ids int[]; names text; rows text;
BEGIN
  leaves := ARRAY(SELECT relid FROM pg_partition_tree(rel) WHERE isleaf ORDER BY 1);
  leaf := coalesce(leaves[1 + r / 7 % greatest(cardinality(leaves), 1)], rel);
  EXECUTE format('SELECT ARRAY(SELECT n FROM generate_series($1, $1 + 9) n WHERE n NOT IN (SELECT %I FROM %s)
                               ORDER BY (n + $2) %% 10 LIMIT 1 + $2 %% 3)', column_name(rel, 1), leaf)
    INTO ids USING CASE WHEN leaf::text LIKE '%2b' THEN 10 ELSE 0 END, r;
  IF cardinality(ids) = 0 THEN RETURN NULL; END IF;
  PERFORM learn_from_insert(leaf);
  SELECT string_agg(', ' || name, ''), string_agg(', ' || value, '') INTO names, rows FROM values_for(leaf, r);
  RETURN run(format('INSERT INTO %s (%I, %I%s) SELECT unnest(ARRAY%s), %s%s', rel, column_name(rel, 1),
                    column_name(rel, 2), names, to_json(ids), coalesce(substring(leaf::text, '\d'), '1'), rows));
END $$;

-- Updates all rows or half of them, and mostly leaves a large value alone.
CREATE FUNCTION changing(target text, r int) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN run('UPDATE ' || target || ' SET ' || (
    SELECT string_agg(name || ' = ' || value, ', ') FROM values_for(target::regclass, r)
    WHERE name <> 'large' OR r % 5 = 0
  ) || CASE WHEN r % 4 < 2 THEN format(' WHERE %I %% 2 = %s', column_name(target::regclass, 1), r % 4) ELSE '' END);
END $$;

-- DDL that depends on what there is

CREATE FUNCTION set_identity(target text, identity text) RETURNS text LANGUAGE sql AS $$
  SELECT run(string_agg(format('ALTER TABLE %s REPLICA IDENTITY %s', member::regclass, identity), '; '))
  FROM unnest(family(target::regclass)) member $$;

CREATE FUNCTION inherit_identity(target text) RETURNS text LANGUAGE sql AS $$
  SELECT set_identity(target, 'FULL') FROM pg_class
  WHERE oid = pg_partition_root(target::regclass) AND relreplident = 'f' $$;

CREATE FUNCTION publish(target text) RETURNS text LANGUAGE sql AS $$
  SELECT run(format('ALTER PUBLICATION %s ADD TABLE %s', publication(), target))
  WHERE publication() <> 'everything' $$;

CREATE FUNCTION rename_publication_and_back() RETURNS text LANGUAGE sql AS $$
  SELECT run(format('ALTER PUBLICATION %s RENAME TO away; ALTER PUBLICATION away RENAME TO %1$s', publication())) $$;

CREATE FUNCTION set_exception(target text, is_excepted bool) RETURNS text LANGUAGE sql AS $$
  SELECT run(concat('ALTER PUBLICATION everything SET ALL TABLES', ' EXCEPT (TABLE ' || string_agg(rel::text, ', ') || ')'))
  FROM (SELECT prrelid::regclass FROM pg_publication_rel WHERE prrelid <> target::regclass
        UNION ALL SELECT target::regclass WHERE is_excepted) list (rel) $$;

CREATE FUNCTION create_row_type(target text) RETURNS text LANGUAGE sql AS $$
  SELECT run(format('CREATE TYPE row_type AS (%s)', string_agg(attname || ' ' || format_type(atttypid, atttypmod), ', ' ORDER BY attnum)))
  FROM pg_attribute WHERE attrelid = target::regclass AND attnum > 0 AND NOT attisdropped $$;

CREATE FUNCTION create_base_type() RETURNS text LANGUAGE sql AS $$ SELECT run($sql$CREATE TYPE word;
  CREATE FUNCTION word_in(cstring) RETURNS word LANGUAGE internal STRICT AS 'textin';
  CREATE FUNCTION word_out(word) RETURNS cstring LANGUAGE internal STRICT AS 'textout';
  CREATE TYPE word (INPUT = word_in, OUTPUT = word_out, LIKE = text)$sql$) $$;

-- Before and after walcat looks

-- Whether the table and its partitions lack one identity that the stream has whole.
CREATE FUNCTION lacks_identity(rel oid) RETURNS bool STABLE LANGUAGE plpgsql AS $$ BEGIN
  RETURN (SELECT count(DISTINCT identity) <> 1 OR bool_or(identity IS NULL) FROM (
    SELECT CASE WHEN relreplident = 'f' THEN 'full' ELSE (
      SELECT string_agg(attname, ' ' ORDER BY attname)
      FROM pg_index JOIN pg_attribute ON attrelid = indrelid AND attnum = ANY (indkey[:indnkeyatts - 1])
      WHERE indrelid = c.oid AND indimmediate AND CASE relreplident WHEN 'd' THEN indisprimary ELSE indisreplident END
      HAVING bool_and(attgenerated = '')) END
    FROM pg_class c WHERE oid = ANY (CASE WHEN pg_partition_root(rel) IS NULL THEN ARRAY[rel] ELSE family(rel) END)
  ) members (identity));
END $$;

-- Null if no table needs it.
CREATE FUNCTION cure_identities() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN (SELECT string_agg(set_identity(rel::regclass::text, 'FULL'), '; ') FROM unnest(tables()) rel
          WHERE rel::regclass::text <> 'pair' AND lacks_identity(rel));
END $$;

-- Ends the states in which the manual promises no true copy: a publication that leaves out
-- operations, and a child that is not published.
CREATE FUNCTION settle() RETURNS text LANGUAGE plpgsql AS $$ BEGIN
  RETURN run(string_agg(statement, '; ')) FROM (
    SELECT format('ALTER PUBLICATION %s SET (publish = %L)', pubname, 'insert, update, delete, truncate')
    FROM pg_publication WHERE pubname = (SELECT publication()) AND NOT (pubinsert AND pubupdate AND pubdelete AND pubtruncate)
    UNION ALL
    SELECT format('ALTER TABLE %s NO INHERIT %s', inhrelid::regclass, inhparent::regclass) FROM pg_inherits
    WHERE inhrelid = ANY (tables()) AND CASE WHEN pg_partition_root(inhrelid) IS NULL THEN NOT is_published(inhrelid) END
  ) list (statement);
END $$;

-- Each published table with the text of its rows, and what walcat may and must hide of it.
CREATE FUNCTION published_tables() RETURNS SETOF jsonb LANGUAGE plpgsql AS $$
DECLARE p record; names text[];
BEGIN
  FOR p IN SELECT t.*, c.oid, relkind FROM pg_publication_tables t, pg_class c
           WHERE c.oid = format('%I.%I', schemaname, tablename)::regclass AND schemaname <> 'anchors' LOOP
    -- Server 15 lists generated columns, and does not send them.
    names := ARRAY(SELECT attname FROM pg_attribute WHERE attrelid = p.oid AND attname = ANY (p.attnames) AND NOT attisdropped
                     AND (attgenerated = '' OR current_setting('server_version_num')::int >= 180000));
    RETURN NEXT jsonb_build_object(
      'name', p.schemaname || '.' || p.tablename,
      'rows', judging.rows_of(p.oid, names, coalesce(p.rowfilter, 'true')),
      'columns', names,
      'definition', judging.definition_of(p.oid),
      'has_unlogged_partition', pg_partition_root(p.oid) IS NOT NULL
        AND EXISTS (SELECT FROM pg_class WHERE oid = ANY (family(p.oid)) AND relpersistence = 'u'),
      'may_be_hidden', EXISTS (SELECT FROM noted WHERE rel = p.oid AND col = 0),
      'must_be_hidden', must_hide(p.oid, 0),
      'may_hide', ARRAY(SELECT column_name(rel, col) FROM noted WHERE rel = p.oid AND col > 0
                          AND EXISTS (SELECT FROM noted WHERE rel = p.oid AND col = -1)),
      'must_hide', ARRAY(SELECT column_name(rel, col) FROM noted WHERE rel = p.oid AND col > 0 AND is_known));
  END LOOP;
END $$;

-- With these, the patterns match something whatever the sequences do.
CREATE SCHEMA anchors;
CREATE TABLE anchors.t (id int PRIMARY KEY, secret text);
CREATE TABLE anchors.hidden (anchor int PRIMARY KEY);
