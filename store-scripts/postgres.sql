-- Records and books in PostgreSQL. Each operation is one statement that leaves nothing in its
-- session, so it may go through a transaction pooler. Times are the server's.

-- The server's default may be stricter, and would then fail a write that had waited for a rival.
-- Inside someone's transaction the COMMIT is an error, so no write can be rolled back with theirs.
-- fragment: own_transaction
COMMIT;
SET TRANSACTION ISOLATION LEVEL READ COMMITTED;

-- fragment: tables
-- A value is bytes, because text cannot hold NUL.
CREATE TABLE farebox_records (
  key text COLLATE "C" PRIMARY KEY,
  value bytea NOT NULL,
  version bigint NOT NULL,
  expires_at timestamptz
);
CREATE INDEX farebox_records_expiry ON farebox_records (expires_at) WHERE expires_at IS NOT NULL;

-- The core orders ids by their bytes, as "C" does.
CREATE TABLE farebox_sales (
  id text COLLATE "C" PRIMARY KEY,
  created_at timestamptz NOT NULL,
  updated_at timestamptz,
  state text COLLATE "C" NOT NULL,
  tool text COLLATE "C",
  payer text COLLATE "C",
  pay_to text,
  network text,
  asset text,
  symbol text,
  decimals smallint,
  amount numeric(78, 0),
  amount_formatted numeric,
  transaction_id text COLLATE "C",
  refunded numeric(78, 0),
  refund jsonb,
  expires_at timestamptz,
  sale json NOT NULL
);
CREATE INDEX farebox_sales_all ON farebox_sales (created_at, id);
CREATE INDEX farebox_sales_state ON farebox_sales (state, created_at, id);
CREATE INDEX farebox_sales_tool ON farebox_sales (tool, created_at, id) WHERE tool IS NOT NULL;
CREATE INDEX farebox_sales_payer ON farebox_sales (payer, created_at, id);
CREATE INDEX farebox_sales_transaction ON farebox_sales (transaction_id, created_at, id)
  WHERE transaction_id IS NOT NULL;

CREATE TABLE farebox_due (id text COLLATE "C" PRIMARY KEY, due_at bigint NOT NULL);
CREATE INDEX farebox_due_order ON farebox_due (due_at, id);

CREATE TABLE farebox_layout AS SELECT 1 AS version;

-- fragment: filing
CREATE OR REPLACE FUNCTION farebox_file_sale() RETURNS trigger LANGUAGE plpgsql AS $file$
DECLARE
  record_key text := coalesce(NEW.key, OLD.key);
  head text := substring(encode(substr(NEW.value, 1, 32), 'escape') FROM '^[{]"v":[0-9]+,"entry":');
  entry json;
  sale jsonb;
  filed farebox_sales;
  due bigint;
BEGIN
  IF length(record_key) <> 80 OR record_key !~ '^farebox:payment:[0-9a-f]+$' THEN
    RETURN NULL;
  END IF;
  filed.id := '0x' || substr(record_key, 17);

  -- Only the text between `{"v":1,"entry":` and `,"record":` is parsed. Any other value has no sale.
  IF head IS NOT NULL THEN
    BEGIN
      entry := convert_from(substr(NEW.value, length(head) + 1,
        position(',"record":'::bytea IN NEW.value) - length(head) - 1), 'UTF8');
      due := entry ->> 'dueAt';
      filed.sale := entry -> 'sale';
      sale := filed.sale;
      filed.created_at := sale ->> 'createdAt';
      filed.updated_at := sale ->> 'updatedAt';
      filed.state := sale ->> 'state';
      filed.tool := sale ->> 'tool';
      filed.payer := sale ->> 'payer';
      filed.pay_to := sale ->> 'payTo';
      filed.network := sale ->> 'network';
      filed.asset := sale ->> 'asset';
      filed.symbol := sale ->> 'symbol';
      filed.decimals := sale ->> 'decimals';
      filed.amount := sale ->> 'amount';
      filed.amount_formatted := sale ->> 'amountFormatted';
      filed.transaction_id := sale ->> 'transaction';
      filed.refund := sale -> 'refund';
      filed.refunded := (
        SELECT coalesce(sum((part ->> 'amount')::numeric), 0)
        FROM jsonb_array_elements(filed.refund -> 'parts') AS part
        WHERE part ->> 'transaction' IS NOT NULL
      );
      filed.expires_at := NEW.expires_at;
    EXCEPTION WHEN data_exception THEN
      filed.state := NULL;
    END;
  END IF;

  IF filed.state IS NULL OR filed.created_at IS NULL THEN
    due := NULL;
    DELETE FROM farebox_sales WHERE id = filed.id;
  ELSE
    INSERT INTO farebox_sales AS stored VALUES (filed.*)
    ON CONFLICT (id) DO UPDATE SET (
      created_at, updated_at, state, tool, payer, pay_to, network, asset, symbol, decimals, amount,
      amount_formatted, transaction_id, refunded, refund, expires_at, sale
    ) = (
      filed.created_at, filed.updated_at, filed.state, filed.tool, filed.payer, filed.pay_to,
      filed.network, filed.asset, filed.symbol, filed.decimals, filed.amount,
      filed.amount_formatted, filed.transaction_id, filed.refunded, filed.refund, filed.expires_at,
      filed.sale
    )
    WHERE stored.sale::text <> filed.sale::text
      OR stored.expires_at IS DISTINCT FROM filed.expires_at;
  END IF;

  IF due IS NULL THEN
    DELETE FROM farebox_due WHERE id = filed.id;
  ELSE
    INSERT INTO farebox_due AS stored VALUES (filed.id, due)
    ON CONFLICT (id) DO UPDATE SET due_at = due WHERE stored.due_at <> due;
  END IF;
  RETURN NULL;
END $file$;

CREATE TRIGGER farebox_record_written AFTER INSERT OR UPDATE ON farebox_records FOR EACH ROW
WHEN (starts_with(NEW.key, 'farebox:payment:')) EXECUTE FUNCTION farebox_file_sale();
CREATE TRIGGER farebox_record_removed AFTER DELETE ON farebox_records FOR EACH ROW
WHEN (starts_with(OLD.key, 'farebox:payment:')) EXECUTE FUNCTION farebox_file_sale();

-- fragment: writing
CREATE OR REPLACE PROCEDURE farebox_swap(
  record_key text, expected bigint, new_value bytea, keep_ms float8, INOUT swapped boolean
) LANGUAGE plpgsql AS $swap$
DECLARE
  expiry timestamptz := statement_timestamp() + keep_ms * interval '1 millisecond';
BEGIN
  -- include: own_transaction
  IF expected > 0 THEN
    UPDATE farebox_records SET value = new_value, version = version + 1, expires_at = expiry
    WHERE key = record_key AND version = expected
      AND (expires_at IS NULL OR expires_at > clock_timestamp());
    swapped := FOUND;
    RETURN;
  END IF;
  INSERT INTO farebox_records AS stored VALUES (record_key, new_value, 1, expiry)
  ON CONFLICT (key) DO UPDATE SET value = new_value, version = 1, expires_at = expiry
  WHERE stored.expires_at <= clock_timestamp();
  swapped := FOUND;
  -- Each new key clears several old ones. This comes last and skips locks, so it cannot deadlock.
  DELETE FROM farebox_records WHERE key = ANY (ARRAY(
    SELECT key FROM farebox_records WHERE expires_at <= statement_timestamp()
    ORDER BY expires_at LIMIT 8 FOR UPDATE SKIP LOCKED
  ));
END $swap$;

-- A sale comes and goes with its record, so a live record's stays.
CREATE OR REPLACE PROCEDURE farebox_remove(sale_id text, listed_at bigint)
LANGUAGE plpgsql AS $remove$
BEGIN
  -- include: own_transaction
  DELETE FROM farebox_due WHERE id = sale_id AND due_at = listed_at AND NOT EXISTS (
    SELECT FROM farebox_records WHERE key = 'farebox:payment:' || substr(sale_id, 3)
      AND (expires_at IS NULL OR expires_at > clock_timestamp())
  );
END $remove$;

-- Where the tables exist this only reads, so it needs no right to create or write.
-- name: LAYOUT
DO $layout$
BEGIN
IF to_regclass('farebox_layout') IS NULL THEN
  IF current_setting('server_encoding') <> 'UTF8' THEN
    RAISE 'Farebox needs a database whose encoding is UTF8, and this one has %',
      current_setting('server_encoding');
  END IF;
  -- include: own_transaction
  -- The number is "farebox" in ASCII. After the wait, to_regclass might answer from its cache.
  PERFORM pg_advisory_xact_lock(28817591579602808);
  IF NOT EXISTS (
    SELECT FROM pg_tables WHERE schemaname = current_schema() AND tablename = 'farebox_layout'
  ) THEN
-- include: tables
-- include: filing
-- include: writing
  END IF;
END IF;
IF (SELECT max(version) FROM farebox_layout) > 1 THEN
  RAISE 'These tables belong to a later Farebox. Upgrade, or use another database or schema';
END IF;
END $layout$

-- fragment: is_live
AND (expires_at IS NULL OR expires_at > statement_timestamp())

-- name: GET
SELECT value, version FROM farebox_records WHERE key = $1
-- include: is_live

-- The key, the expected version, the value, and for how many milliseconds to keep it.
-- name: SWAP
CALL farebox_swap($1::text, $2::bigint, $3::bytea, $4::float8, NULL)

-- name: REMOVE
CALL farebox_remove($1::text, $2::bigint)

-- name: DUE
SELECT due_at || ' ' || id AS line FROM farebox_due AS due
WHERE coalesce((SELECT expires_at FROM farebox_sales WHERE id = due.id), 'infinity')
  > statement_timestamp()
ORDER BY due_at, id LIMIT $1::bigint

-- Each list takes `since`, `before`, `beforeId` and `limit`, and all but this one then `value`.
-- name: LIST_ALL
SELECT sale::text AS line FROM farebox_sales
WHERE created_at >= $1::timestamptz AND (created_at, id) < ($2::timestamptz, $3::text)
-- include: is_live
ORDER BY created_at DESC, id DESC LIMIT $4::bigint

-- Given `state = $5`, the planner may walk all sales by time and filter them, which is slow for a
-- value that was common only long ago. A range in the order of one index leaves it no such choice.
-- Both ends are inclusive, because it would otherwise expect no rows for the lowest value.
-- fragment: below_place
AND (created_at, id) <> ($2::timestamptz, $3::text)
-- include: is_live

-- name: LIST_STATE
SELECT sale::text AS line FROM farebox_sales
WHERE (state, created_at) >= ($5::text, $1::timestamptz)
AND (state, created_at, id) <= ($5::text, $2::timestamptz, $3::text)
-- include: below_place
ORDER BY state DESC, created_at DESC, id DESC LIMIT $4::bigint

-- name: LIST_TOOL
SELECT sale::text AS line FROM farebox_sales
WHERE tool IS NOT NULL AND (tool, created_at) >= ($5::text, $1::timestamptz)
AND (tool, created_at, id) <= ($5::text, $2::timestamptz, $3::text)
-- include: below_place
ORDER BY tool DESC, created_at DESC, id DESC LIMIT $4::bigint

-- name: LIST_PAYER
SELECT sale::text AS line FROM farebox_sales
WHERE (payer, created_at) >= ($5::text, $1::timestamptz)
AND (payer, created_at, id) <= ($5::text, $2::timestamptz, $3::text)
-- include: below_place
ORDER BY payer DESC, created_at DESC, id DESC LIMIT $4::bigint

-- name: LIST_TRANSACTION
SELECT sale::text AS line FROM farebox_sales
WHERE transaction_id IS NOT NULL AND (transaction_id, created_at) >= ($5::text, $1::timestamptz)
AND (transaction_id, created_at, id) <= ($5::text, $2::timestamptz, $3::text)
-- include: below_place
ORDER BY transaction_id DESC, created_at DESC, id DESC LIMIT $4::bigint
