// Generated from store-scripts/durable-books.sql by `cargo xtask types`. Do not edit.

export const LAYOUT = `
CREATE TABLE IF NOT EXISTS farebox_sales (
  id TEXT NOT NULL PRIMARY KEY,
  created_at TEXT NOT NULL,
  state TEXT NOT NULL,
  tool TEXT,
  payer TEXT,
  transaction_id TEXT,
  revision INTEGER NOT NULL,
  due_at INTEGER,
  expires_at INTEGER,
  sale TEXT NOT NULL
);
CREATE INDEX IF NOT EXISTS farebox_sales_due ON farebox_sales (due_at, id) WHERE due_at IS NOT NULL;
CREATE INDEX IF NOT EXISTS farebox_sales_expiry ON farebox_sales (expires_at)
  WHERE expires_at IS NOT NULL;
`

export const MAKE_WAY = `
DELETE FROM farebox_sales WHERE id = :id AND (
  expires_at <= :now OR revision <= :revision AND (
    created_at IS NOT json_extract(:sale, '$.createdAt')
    OR tool IS NOT json_extract(:sale, '$.tool')
    OR payer IS NOT json_extract(:sale, '$.payer')
  )
)
`

export const PUT = `
INSERT INTO farebox_sales VALUES (
  :id, json_extract(:sale, '$.createdAt'), json_extract(:sale, '$.state'),
  json_extract(:sale, '$.tool'), json_extract(:sale, '$.payer'),
  json_extract(:sale, '$.transaction'), :revision, :dueAt, :now + :keepMs, :sale
)
ON CONFLICT (id) DO UPDATE SET
  state = excluded.state, transaction_id = excluded.transaction_id, revision = excluded.revision,
  due_at = excluded.due_at, expires_at = excluded.expires_at, sale = excluded.sale
WHERE revision <= excluded.revision
`

export const DUE = `
SELECT due_at || ' ' || id AS line FROM farebox_sales INDEXED BY farebox_sales_due
WHERE due_at IS NOT NULL AND (expires_at IS NULL OR expires_at > :now)
ORDER BY due_at, id LIMIT :limit
`

export const REMOVE = `
DELETE FROM farebox_sales WHERE id = :id AND due_at = :dueAt
`

export const SWEEP = `
DELETE FROM farebox_sales WHERE rowid IN
  (SELECT rowid FROM farebox_sales WHERE expires_at <= :now LIMIT 512)
`

export const NEXT_EXPIRY = `
SELECT expires_at AS line FROM farebox_sales WHERE expires_at IS NOT NULL
ORDER BY expires_at LIMIT 1
`
