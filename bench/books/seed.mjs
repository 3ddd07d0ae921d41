// Fills a store with copies of the one real sale in it, in bulk SQL. The triggers and the indexes
// are put aside meanwhile, which is several times quicker.

import { DatabaseSync } from 'node:sqlite'

const FIRST_SECOND = Date.UTC(2026, 0, 1) / 1000
export const createdAt = (n) => new Date((FIRST_SECOND + n) * 1000).toISOString()
export const transaction = (n) => `0x${`${n}`.padStart(64, '0')}`
/** An address of digits alone has no checksum to get right. */
export const payer = (n) => `0x${`${n % 100}`.padStart(40, '0')}`

/** Sale `n` is made a second after the one before. Its id is scattered, as real ones are. */
const seeds = (count, { hex, digits, time, series }) => `
  SELECT '0x' || ${hex('n * 2654435761 % 4294967296')} || '${'5'.repeat(56)}' AS id,
    ${time(`${FIRST_SECOND} + n`)} AS createdAt,
    CASE WHEN n % 100 = 7 THEN 'owed' ELSE 'delivered' END AS state,
    'tool-' || (n % 20) AS tool,
    '0x' || ${digits('n % 100', 40)} AS payer,
    '0x' || ${digits('n', 64)} AS hash
  FROM ${series(count)}`

const VARIED = ['id', 'createdAt', 'state', 'tool', 'payer', 'transaction']

/** SQL for `text`, with each varied member of the sale taken from the seed. */
function varied(text, sale) {
  const marked = { ...JSON.parse(sale) }
  for (const name of VARIED)
    marked[name] = `' || seed.${name === 'transaction' ? 'hash' : name} || '`
  return `'${text.replaceAll("'", "''").replace(sale, JSON.stringify(marked))}'`
}

const inserts = (count, { value, sale }, dialect) => `
  CREATE TEMPORARY TABLE model AS SELECT * FROM farebox_sales;
  CREATE TEMPORARY TABLE seed AS ${seeds(count, dialect)};
  ${dialect.empty};
  INSERT INTO farebox_records
  SELECT 'farebox:payment:' || substr(id, 3), ${dialect.value(varied(value, sale))}, 3, NULL
  FROM seed;
  INSERT INTO farebox_sales
  SELECT seed.id, ${dialect.cast('createdAt', 'timestamptz')}, updated_at, seed.state, seed.tool,
    seed.payer, pay_to, network, asset, symbol, decimals, amount, amount_formatted, hash,
    refunded, refund, NULL, ${dialect.cast(varied(sale, sale), 'json')}
  FROM model CROSS JOIN seed;`

const MODEL = `SELECT value, CAST(sale AS text) AS sale FROM farebox_sales
  JOIN farebox_records ON key = 'farebox:payment:' || substr(id, 3)`

const SQLITE = {
  hex: (number) => `printf('%08x', ${number})`,
  digits: (number, width) => `printf('%0${width}d', ${number})`,
  time: (seconds) => `strftime('%Y-%m-%dT%H:%M:%fZ', ${seconds}, 'unixepoch')`,
  series: (count) => `(WITH RECURSIVE counter (n) AS
    (SELECT 1 UNION ALL SELECT n + 1 FROM counter WHERE n < ${count}) SELECT n FROM counter)`,
  empty: 'DELETE FROM farebox_records; DELETE FROM farebox_sales; DELETE FROM farebox_due',
  value: (text) => text,
  cast: (text) => text,
}

export function seedSqlite(path, count) {
  const database = new DatabaseSync(path)
  const aside = database
    .prepare(`SELECT * FROM sqlite_master WHERE type IN ('index', 'trigger') AND sql IS NOT NULL`)
    .all()
  database.exec(`
    PRAGMA journal_mode = MEMORY; PRAGMA cache_size = -500000; BEGIN;
    ${aside.map(({ type, name }) => `DROP ${type} ${name};`).join('')}
    ${inserts(count, database.prepare(MODEL).get(), SQLITE)}
    ${aside.map(({ sql }) => `${sql};`).join('')}
    COMMIT; PRAGMA journal_mode = WAL`)
  database.close()
}

const POSTGRES = {
  hex: (number) => `lpad(to_hex(${number}), 8, '0')`,
  digits: (number, width) => `lpad((${number})::text, ${width}, '0')`,
  time: (seconds) =>
    `to_char(to_timestamp(${seconds}) AT TIME ZONE 'UTC', 'YYYY-MM-DD"T"HH24:MI:SS.MS"Z"')`,
  series: (count) => `generate_series(1::bigint, ${count}) AS n`,
  // With `wal_level=minimal`, what follows this in its transaction is written only once.
  empty: 'TRUNCATE farebox_records, farebox_sales, farebox_due',
  value: (text) => `convert_to(${text}, 'UTF8')`,
  cast: (text, type) => `(${text})::${type}`,
}

export async function seedPostgres(pool, count) {
  const [{ value, sale }] = (await pool.query(MODEL)).rows
  const { rows: aside } = await pool.query(
    `SELECT * FROM pg_indexes WHERE tablename = 'farebox_sales' AND indexname NOT LIKE '%pkey'`,
  )
  await pool.query(`
    SET LOCAL session_replication_role = replica; SET LOCAL maintenance_work_mem = '256MB';
    ALTER TABLE farebox_records DROP CONSTRAINT farebox_records_pkey;
    ALTER TABLE farebox_sales DROP CONSTRAINT farebox_sales_pkey;
    ${aside.map(({ indexname }) => `DROP INDEX ${indexname};`).join('')}
    ${inserts(count, { value: String(value), sale }, POSTGRES)}
    ALTER TABLE farebox_records ADD PRIMARY KEY (key);
    ALTER TABLE farebox_sales ADD PRIMARY KEY (id);
    ${aside.map(({ indexdef }) => `${indexdef};`).join('')}
    DROP TABLE model, seed`)
  // Or the server would do these during the measurement.
  await pool.query('VACUUM ANALYZE')
  await pool.query('CHECKPOINT')
}
