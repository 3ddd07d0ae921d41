import { Child, type Command } from '../child.js'
import { report } from '../log.js'
import { isObject, type Json, parse } from './rpc.js'
import { MAX_MESSAGE_LENGTH, type Transport } from './transport.js'

export class Stdio implements Transport {
  readonly hasStreams = false
  readonly hasSession = true
  readonly ended: Promise<string>
  onMessage: (message: Json) => void = () => {}
  readonly #child: Child
  /** The start of a line. Null while one that is too long is being skipped. */
  #unfinished: string | null = ''

  constructor(command: Command) {
    this.#child = new Child(command)
    this.ended = this.#child.ended
    this.#child.process.stdout?.setEncoding('utf8').on('data', (text) => this.#read(text))
  }

  send(message: Json): Promise<void> {
    const [line, { stdin }] = [`${JSON.stringify(message)}\n`, this.#child.process]
    if (!stdin || stdin.writableLength > MAX_MESSAGE_LENGTH) {
      return Promise.reject(new Error('does not read its input'))
    }
    stdin.write(line)
    return Promise.resolve()
  }

  begin(): void {}

  close(): Promise<void> {
    return this.#child.close()
  }

  #read(text: string): void {
    const pieces = text.split('\n')
    for (const [at, piece] of pieces.entries()) {
      if (this.#unfinished !== null) this.#unfinished += piece
      if ((this.#unfinished?.length ?? 0) > MAX_MESSAGE_LENGTH) {
        // Closing it would fail the calls of everyone who shares it.
        report('The upstream sent a message of over 32 MiB, which was dropped.')
        this.#unfinished = null
      }
      if (at === pieces.length - 1) return
      const line = this.#unfinished
      this.#unfinished = ''
      if (line?.trim()) this.#deliver(line)
    }
  }

  #deliver(line: string): void {
    let message: unknown
    try {
      message = parse(line)
    } catch {}
    if (isObject(message)) this.onMessage(message)
    else report('The upstream wrote something other than MCP to stdout, which was dropped.')
  }
}
