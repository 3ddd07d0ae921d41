// Generated from store-scripts/sqlite-file.sql by `cargo xtask types`. Do not edit.

export const LAYOUT = `
CREATE TABLE IF NOT EXISTS farebox_records (
  key TEXT PRIMARY KEY, value TEXT NOT NULL, version INTEGER NOT NULL, expires_at INTEGER
);
CREATE INDEX IF NOT EXISTS farebox_records_expiry ON farebox_records (expires_at);
CREATE TABLE IF NOT EXISTS farebox_file AS SELECT :now AS created_at;
CREATE TABLE IF NOT EXISTS farebox_sales (
  id TEXT NOT NULL PRIMARY KEY,
  created_at TEXT NOT NULL,
  updated_at TEXT,
  state TEXT NOT NULL,
  tool TEXT,
  payer TEXT,
  pay_to TEXT,
  network TEXT,
  asset TEXT,
  symbol TEXT,
  decimals INTEGER,
  amount TEXT,
  amount_formatted TEXT,
  transaction_id TEXT,
  refunded TEXT,
  refund TEXT,
  expires_at INTEGER,
  sale TEXT NOT NULL
);
CREATE TABLE IF NOT EXISTS farebox_due (id TEXT PRIMARY KEY, due_at INTEGER NOT NULL) WITHOUT ROWID;
CREATE INDEX IF NOT EXISTS farebox_due_order ON farebox_due (due_at, id);
INSERT OR IGNORE INTO farebox_due
SELECT '0x' || substr(key, 17), 0 FROM farebox_records
WHERE NOT EXISTS (SELECT 1 FROM sqlite_master WHERE name = 'farebox_filing') AND
length(key) = 80 AND key GLOB 'farebox:payment:*' AND substr(key, 17) NOT GLOB '*[^0-9a-f]*'
;
CREATE VIEW IF NOT EXISTS farebox_filing (id, sale, due_at, expires_at) AS
SELECT NULL, NULL, NULL, NULL WHERE 0;
CREATE TRIGGER IF NOT EXISTS farebox_file_sale INSTEAD OF INSERT ON farebox_filing BEGIN
  DELETE FROM farebox_sales WHERE id = new.id AND (
    created_at IS NOT json_extract(new.sale, '$.createdAt')
    OR tool IS NOT json_extract(new.sale, '$.tool')
    OR payer IS NOT json_extract(new.sale, '$.payer')
  );
  INSERT INTO farebox_sales
  SELECT new.id, json_extract(new.sale, '$.createdAt'), json_extract(new.sale, '$.updatedAt'),
    json_extract(new.sale, '$.state'), json_extract(new.sale, '$.tool'),
    json_extract(new.sale, '$.payer'), json_extract(new.sale, '$.payTo'),
    json_extract(new.sale, '$.network'), json_extract(new.sale, '$.asset'),
    json_extract(new.sale, '$.symbol'), json_extract(new.sale, '$.decimals'),
    json_extract(new.sale, '$.amount'), json_extract(new.sale, '$.amountFormatted'),
    json_extract(new.sale, '$.transaction'),
    CASE
      WHEN json_extract(new.sale, '$.refund') IS NULL THEN '0'
      WHEN json_extract(new.sale, '$.refund.transaction') IS NOT NULL
      THEN json_extract(new.sale, '$.refund.amount')
      ELSE (
        SELECT coalesce(nullif(ltrim(
          printf('%d%015d', high + low / 1000000000000000, low % 1000000000000000), '0'), ''), '0')
        FROM (
          SELECT sum(CAST(substr(units, 1, length(units) - 15) AS INTEGER)) AS high,
            sum(CAST(substr(units, -15) AS INTEGER)) AS low
          FROM (
            SELECT json_extract(new.sale, fullkey || '.amount') AS units
            FROM json_each(new.sale, '$.refund.parts')
            WHERE json_extract(new.sale, fullkey || '.transaction') IS NOT NULL
          )
        )
      )
    END,
    json_extract(new.sale, '$.refund'), new.expires_at, new.sale
  WHERE new.sale IS NOT NULL
  ON CONFLICT (id) DO UPDATE SET
    updated_at = excluded.updated_at, state = excluded.state, pay_to = excluded.pay_to,
    network = excluded.network, asset = excluded.asset, symbol = excluded.symbol,
    decimals = excluded.decimals, amount = excluded.amount,
    amount_formatted = excluded.amount_formatted, transaction_id = excluded.transaction_id,
    refunded = excluded.refunded, refund = excluded.refund, sale = excluded.sale
  WHERE sale <> excluded.sale;
  UPDATE farebox_sales SET expires_at = new.expires_at
  WHERE id = new.id AND expires_at IS NOT new.expires_at;
  DELETE FROM farebox_due WHERE id = new.id AND due_at IS NOT new.due_at;
  INSERT INTO farebox_due SELECT new.id, new.due_at WHERE typeof(new.due_at) = 'integer'
  ON CONFLICT (id) DO NOTHING;
END;
CREATE TRIGGER IF NOT EXISTS farebox_record_added AFTER INSERT ON farebox_records
WHEN new.key GLOB 'farebox:payment:*' BEGIN
INSERT INTO farebox_filing
SELECT '0x' || substr(new.key, 17), json_extract(entry, '$.sale'),
  CASE WHEN new.value GLOB '{"v":1,"record":*' THEN 0 ELSE json_extract(entry, '$.dueAt') END,
  new.expires_at
FROM (
  SELECT CASE
    WHEN NOT json_valid(found) THEN NULL
    WHEN json_type(found, '$.sale.createdAt') = 'text' AND json_type(found, '$.sale.state') = 'text'
    THEN found
  END AS entry
  FROM (
    SELECT CASE WHEN new.value GLOB '{"v":[0-9]*' AND substr(new.value, comma, 9) = ',"entry":'
      THEN substr(new.value, comma + 9, max(0, instr(new.value, ',"record":') - comma - 9))
    END AS found
    FROM (SELECT instr(new.value, ',') AS comma, new.key AS key) WHERE
length(key) = 80 AND key GLOB 'farebox:payment:*' AND substr(key, 17) NOT GLOB '*[^0-9a-f]*'
  )
);
END;
CREATE TRIGGER IF NOT EXISTS farebox_record_changed AFTER UPDATE ON farebox_records
WHEN new.key GLOB 'farebox:payment:*' BEGIN
INSERT INTO farebox_filing
SELECT '0x' || substr(new.key, 17), json_extract(entry, '$.sale'),
  CASE WHEN new.value GLOB '{"v":1,"record":*' THEN 0 ELSE json_extract(entry, '$.dueAt') END,
  new.expires_at
FROM (
  SELECT CASE
    WHEN NOT json_valid(found) THEN NULL
    WHEN json_type(found, '$.sale.createdAt') = 'text' AND json_type(found, '$.sale.state') = 'text'
    THEN found
  END AS entry
  FROM (
    SELECT CASE WHEN new.value GLOB '{"v":[0-9]*' AND substr(new.value, comma, 9) = ',"entry":'
      THEN substr(new.value, comma + 9, max(0, instr(new.value, ',"record":') - comma - 9))
    END AS found
    FROM (SELECT instr(new.value, ',') AS comma, new.key AS key) WHERE
length(key) = 80 AND key GLOB 'farebox:payment:*' AND substr(key, 17) NOT GLOB '*[^0-9a-f]*'
  )
);
END;
CREATE TRIGGER IF NOT EXISTS farebox_record_removed AFTER DELETE ON farebox_records
WHEN old.key GLOB 'farebox:payment:*' BEGIN
  DELETE FROM farebox_sales WHERE id = '0x' || substr(old.key, 17);
  DELETE FROM farebox_due WHERE id = '0x' || substr(old.key, 17);
END;
PRAGMA user_version = 1;
`

export const IS_LAID_OUT = `
SELECT 1 FROM sqlite_master WHERE name = 'farebox_filing'
`

export const CREATED_AT = `
SELECT created_at FROM farebox_file
`

export const GET = `
SELECT value, version FROM farebox_records
WHERE key = :key AND (expires_at IS NULL OR expires_at > :now)
`

export const CREATE = `
INSERT INTO farebox_records (key, value, version, expires_at) VALUES (:key, :value, 1, :expiresAt)
ON CONFLICT (key) DO UPDATE SET value = :value, version = 1, expires_at = :expiresAt
WHERE expires_at <= :now
`

export const UPDATE = `
UPDATE farebox_records SET value = :value, version = version + 1, expires_at = :expiresAt
WHERE key = :key AND version = :version AND (expires_at IS NULL OR expires_at > :now)
`

export const SWEEP = `
DELETE FROM farebox_records WHERE rowid IN
  (SELECT rowid FROM farebox_records WHERE expires_at <= :now LIMIT 64)
`

export const DUE = `
SELECT due_at || ' ' || id AS line FROM farebox_due AS due
WHERE NOT EXISTS (SELECT 1 FROM farebox_sales WHERE id = due.id AND expires_at <= :now)
ORDER BY due_at, id LIMIT :limit
`

export const REMOVE = `
DELETE FROM farebox_due WHERE id = :id AND due_at = :dueAt AND NOT EXISTS (
  SELECT 1 FROM farebox_records
  WHERE key = 'farebox:payment:' || substr(:id, 3) AND (expires_at IS NULL OR expires_at > :now)
)
`
