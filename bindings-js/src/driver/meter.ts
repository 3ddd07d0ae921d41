import type { Callback } from './options.js'

/**
 * Whole tokens (`'0.002'`, `'$0.002'`), a share of the ceiling (`'50%'`), or an integer of the
 * token's smallest unit.
 */
export type Usage = string | bigint | number

/** What a run is given on a gate that offers `upto`, and only there. */
export interface Meter {
  /** The ceiling, in the token's smallest unit. */
  maxAmount: string
  /** Says what the run used. The last call counts; with none, the ceiling is charged. */
  charge(usage: Usage): void
}

type Callbacks = Record<string, Callback>

/** Gives a task's `run` its `charge`, and lets the core ask what that was told. */
export function withMeter(callbacks: Callbacks | undefined): Callbacks | undefined {
  const run = callbacks?.run as ((context: object) => unknown) | undefined
  if (!run) return callbacks
  let charged: unknown = null
  const charge = (usage: Usage) => {
    // JSON would make a BigInt look like whole tokens, and NaN or undefined like no call at all.
    if (typeof usage === 'bigint') charged = { units: usage }
    else if (typeof usage === 'number') charged = { float: String(usage) }
    else charged = typeof usage === 'string' && usage
  }
  return {
    ...callbacks,
    run: (context: object) => run('maxAmount' in context ? { ...context, charge } : context),
    charged: () => charged,
  }
}
