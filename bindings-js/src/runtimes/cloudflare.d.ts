// The little that we use. Cloudflare's own types redeclare globals that Node's types also declare.

declare module 'cloudflare:workers' {
  export const waitUntil: ((work: Promise<unknown>) => void) | undefined

  export abstract class DurableObject {
    protected ctx: {
      storage: {
        get<T>(key: string): Promise<T | undefined>
        put<T>(key: string, value: T): Promise<void>
        deleteAll(): Promise<void>
        setAlarm(time: number): Promise<void>
        deleteAlarm(): Promise<void>
        getAlarm(): Promise<number | null>
        transactionSync<T>(work: () => T): T
        sql: { exec(statement: string, ...values: unknown[]): Iterable<Record<string, unknown>> }
      }
    }
  }
}
