// Generated from store-scripts/sqlite-sales.sql by `cargo xtask types`. Do not edit.

export const INDEXES = `
CREATE INDEX IF NOT EXISTS farebox_sales_all ON farebox_sales (created_at, id);
CREATE INDEX IF NOT EXISTS farebox_sales_state ON farebox_sales (state, created_at, id);
CREATE INDEX IF NOT EXISTS farebox_sales_tool ON farebox_sales (tool, created_at, id)
  WHERE tool IS NOT NULL;
CREATE INDEX IF NOT EXISTS farebox_sales_payer ON farebox_sales (payer, created_at, id);
CREATE INDEX IF NOT EXISTS farebox_sales_transaction
  ON farebox_sales (transaction_id, created_at, id) WHERE transaction_id IS NOT NULL;
`

export const LIST_ALL = `
SELECT sale AS line FROM farebox_sales INDEXED BY farebox_sales_all WHERE
(created_at, id) < (:before, :beforeId) AND created_at >= :since
AND (expires_at IS NULL OR expires_at > :now)
ORDER BY created_at DESC, id DESC LIMIT :limit
`

export const LIST_STATE = `
SELECT sale AS line FROM farebox_sales INDEXED BY farebox_sales_state WHERE state = :value AND
(created_at, id) < (:before, :beforeId) AND created_at >= :since
AND (expires_at IS NULL OR expires_at > :now)
ORDER BY created_at DESC, id DESC LIMIT :limit
`

export const LIST_TOOL = `
SELECT sale AS line FROM farebox_sales INDEXED BY farebox_sales_tool WHERE tool = :value AND
(created_at, id) < (:before, :beforeId) AND created_at >= :since
AND (expires_at IS NULL OR expires_at > :now)
ORDER BY created_at DESC, id DESC LIMIT :limit
`

export const LIST_PAYER = `
SELECT sale AS line FROM farebox_sales INDEXED BY farebox_sales_payer WHERE payer = :value AND
(created_at, id) < (:before, :beforeId) AND created_at >= :since
AND (expires_at IS NULL OR expires_at > :now)
ORDER BY created_at DESC, id DESC LIMIT :limit
`

export const LIST_TRANSACTION = `
SELECT sale AS line FROM farebox_sales INDEXED BY farebox_sales_transaction
WHERE transaction_id = :value AND
(created_at, id) < (:before, :beforeId) AND created_at >= :since
AND (expires_at IS NULL OR expires_at > :now)
ORDER BY created_at DESC, id DESC LIMIT :limit
`
