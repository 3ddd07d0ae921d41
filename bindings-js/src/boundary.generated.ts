// Generated from the Rust types by `cargo xtask types`. Do not edit.
// biome-ignore-all format: generated
// biome-ignore-all assist/source/organizeImports: generated

import type {
  AuthorizationVerdict,
  Budget,
  ChannelPayout,
  ChannelReport,
  PassUse,
  PaymentEntry,
  Quote,
  ReconcileReport,
  Sale,
  SalesPage,
  SettleOutcome,
  Total,
  VerifyResponse,
  X402Challenge,
  X402Receipt,
} from './wire.generated.js'

/** One message to the agent. `message` and `task` are JSON text. */
export type AgentCall = {
  message?: string | null
  task?: string | null
  /** The version of A2A that the buyer speaks, where an SDK has translated its message. */
  a2aVersion?: string | null
  /** Of the HTTP request that carried it. */
  headers?: [string, string][]
  /** The binding supplies `onStatus`. */
  isWatched?: boolean
  /** Only their outlines are given, as they are too large to hand over or too deep to write. */
  isOversized?: boolean
  /** The binding supplies `buyerLeft`. */
  tellsLeaving?: boolean
}

/** What an agent's `fulfill` is told. */
export type AgentRun = {
  /** `None` when the payment settles after the run, and when there is none. */
  receipt: X402Receipt | null
  /** Who pays, or holds the pass. `None` for a free call. */
  payer: string | null
  /** The price was zero, so nothing was paid. */
  free: boolean
  /** Present for a call on a pass, which an earlier payment bought. */
  pass?: PassUse
  /** The same for every run of one payment. */
  idempotencyKey: string
  /** 1 for the payment's first run. */
  attempt: number
  /** The most that the run may charge, on a gate that meters. */
  maxAmount?: string
  /** In Unix milliseconds, by when a run that is paid for afterwards should end. */
  deadline?: number
  message: Record<string, unknown>
  taskId: string
  contextId: string
}

/**
 * A bad `authorization` or `signature` is the buyer's, and gets a verdict. The rest is the
 * caller's.
 */
export type AuthorizationCheck = {
  authorization?: unknown
  signature?: unknown
  domain?: unknown
  /** Unix milliseconds. */
  now: number
}

export type BodyRead = {
  /** How many bytes were read. */
  length: number
  /** Base64 of their hash. */
  digest: string
  text?: string | null
}

/**
 * Read the request's body, and leave it for the handler. A binding hashes it where it
 * lies, because copies of it could fill a Worker's memory.
 */
export type BodyWanted = {
  /** Reading may stop anywhere past this. */
  maxBytes: number
  /** The hash function, as WebCrypto names it. */
  hash: string
  /** Decode it as UTF-8 too. */
  asText: boolean
}

/** How a store keeps the seller's books. */
export type Bookkeeping = 'none' | 'atomic' | 'separate'

/** A member by which sales can be found. */
export type SaleIndex = 'all' | 'state' | 'tool' | 'payer' | 'transaction'

/**
 * Gives sales as JSON, in falling order of `createdAt` and then `id`. Fewer than `limit`
 * means that there are no more. A store that lacks the index may give other sales among
 * them.
 */
export type BooksRequestList = {
  op: 'list'
  /** Which part of the books to read. */
  part: number
  /** The member that must equal `value`. */
  index: SaleIndex
  /** Empty with the index `all`. */
  value: string
  /** The earliest `createdAt`. */
  since: string
  /** With `beforeId`, the place that every sale must be below. */
  before: string
  /** May be empty, which is below every id. */
  beforeId: string
  /** The most to give. */
  limit: number
}

/** Gives `<dueAt> <id>` for the sales that have a `dueAt`, earliest first. */
export type BooksRequestDue = {
  op: 'due'
  /** Which part of the books to read. */
  part: number
  /** The most to give. */
  limit: number
}

/**
 * Files a sale in separate books, unless it is there with a higher revision. Gives
 * nothing.
 */
export type BooksRequestPut = {
  op: 'put'
  /** The id's first digit. */
  part: number
  /** The sale's id. */
  id: string
  /** Orders the writes of one sale. */
  revision: number
  /** When the reconciler is to look at it, if ever. */
  dueAt: number | null
  /** How long to keep it, in real time. Null is for good. */
  keepMs: number | null
  /** As JSON. */
  sale: string
}

/** Forgets a sale that has no record, if it is still due at `dueAt`. Gives nothing. */
export type BooksRequestRemove = {
  op: 'remove'
  /** The part that listed it. */
  part: number
  /** The sale's id. */
  id: string
  /** As it was listed. */
  dueAt: number
}

/** A request for [`super::Host::books`]. The reply is a list of texts. */
export type BooksRequest = BooksRequestList | BooksRequestDue | BooksRequestPut | BooksRequestRemove

export type Challenge = {
  challenge: X402Challenge
  /** The challenge as the value of the `payment-required` header. */
  requiredHeader: string
}

/** The outcome of one check. */
export type Check = {
  /** What was checked. */
  name: string
  /** It passed. */
  ok: boolean
  /** What went wrong. */
  detail?: string
}

/** One `tools/call`. Each member is JSON text, or null if the binding could not write it. */
export type CheckoutCall = {
  name?: string | null
  arguments?: string | null
  key?: string | null
  /** Whom a platform key acts for. */
  buyer?: string | null
}

export type ConsentGiven = {
  verdict: 'given'
}

export type ConsentWithheld = {
  verdict: 'withheld'
  message: string
}

export type ConsentAsk = {
  verdict: 'ask'
  question: string
  ifDeclined: string
  ifUnable: string
}

export type Consent = ConsentGiven | ConsentWithheld | ConsentAsk

export type ConsentRequest = {
  quote: Quote
  /** A ceiling that the agent set for itself. */
  maxPrice?: string | null
}

/** A request, as the server got it. */
export type DashboardRequest = {
  method: string
  /** The path and the query. */
  target: string
  host?: string | null
  cookie?: string | null
}

export type DashboardResponse = {
  status: number
  headers: [string, string][]
  body: string
}

/** Send a request, without following redirects or retrying. The reply is an `HttpResponse`. */
export type EffectHttp = {
  type: 'http'
  id: number
  /** In upper case. */
  method: string
  /** Absolute. It may hold an API key, so it must not be logged. */
  url: string
  /** Names and values, in order. */
  headers: [string, string][]
  /** Sent as UTF-8. */
  body?: string
  /** Covers the whole exchange, the reply's body included. */
  timeoutMs: number
  /** A longer reply fails with [`FailureKind::TooLarge`]. */
  maxBytes: number
  /** The host must connect only to a public address, or fail with [`FailureKind::Blocked`]. */
  publicOnly?: boolean
}

/** Read from the store. The reply is a `Stored`, or null. */
export type EffectGet = {
  type: 'get'
  id: number
  key: string
  timeoutMs: number
}

/**
 * Write if the key is at `expectedVersion`, and reply whether it was. Keep the value for
 * `keepMs` of real time, or for good if that is null.
 */
export type EffectSwap = {
  type: 'swap'
  id: number
  key: string
  expectedVersion: number
  value: string
  keepMs: number | null
  timeoutMs: number
}

/** Ask the store's books. The reply is a list of strings. */
export type EffectBooks = {
  type: 'books'
  id: number
  request: BooksRequest
  timeoutMs: number
}

/** The reply is null. */
export type EffectSleep = {
  type: 'sleep'
  id: number
  ms: number
}

/** Call a function, and reply with what it returned. */
export type EffectCall = {
  type: 'call'
  id: number
  name: string
  argument: unknown
  timeoutMs: number | null
}

/** Call a function without waiting for it. */
export type EffectNotify = {
  type: 'notify'
  name: string
  argument: unknown
}

/** Tell `onError` of a fault. */
export type EffectReport = {
  type: 'report'
  /** Stable, and listed in `docs/errors.md`. */
  code: string
  /** It holds no key, signature or ticket. */
  message: string
  /** The [`Failure::cause`] behind it. */
  cause?: number
  /** The cause is the user's own exception, to be handed over unwrapped. */
  original?: boolean
}

/** Something for the binding to do. One with an `id` needs a reply or a failure. */
export type Effect =
  | EffectHttp
  | EffectGet
  | EffectSwap
  | EffectBooks
  | EffectSleep
  | EffectCall
  | EffectNotify
  | EffectReport

/** How a command ends, if not with an error. */
export type Ending = {
  /** For stderr, so that it stays out of an export. */
  note: string | null
  /** The exit status. */
  status: number
}

/**
 * An error for the programmer or operator. A buyer's bad input is a verdict, never one of
 * these.
 */
export type EngineError = {
  /** The class that bindings throw. */
  name: string
  /** A stable identifier. */
  code: string
  /** It has the names of options in backticks, as the caller spells them. */
  message: string
  /** Further properties of the thrown object. */
  fields?: Record<string, unknown>
}

export type Enrolled = {
  buyer: string
}

export type Enrolment = {
  buyer?: string | null
  password?: string | null
}

export type RuntimeName = 'node' | 'workerd' | 'browser' | 'python' | 'component'

/** What a binding knows about where it runs. */
export type Environment = {
  /** Absent for a host that is not one of our bindings. */
  runtime?: RuntimeName | null
  /** The user named no store, and the binding has opened no data file. */
  defaultStore?: boolean
  /**
   * When the store was created, if replicas elsewhere cannot see it: memory, or the data
   * file.
   */
  memorySince?: number | null
  /** The store is the data file that a `ConfigError` named. */
  dataFile?: boolean
  /** How the store keeps books. */
  bookkeeping?: Bookkeeping
  /** The binding starts no background work, as for a command that ends when it has answered. */
  foreground?: boolean
  /** The user gave an HTTP client, whose connections the binding cannot see. */
  ownHttp?: boolean
  /** For a command: each option's path, and the flag that messages name in its place. */
  optionNames?: [string, string][] | null
}

/** How much of a reply's content a binding must read before it reports the reply. */
export type Excerpt = {
  /**
   * Bytes of a body, or characters of a tool result's first text. A failure to read them is
   * reported as the request's own.
   */
  maxLength: number
  /** Whether to report the body's text, or the tool result's `structuredContent`. */
  withDetails: boolean
}

export type FacilitatorCall = {
  method: string
  /** A path or a whole URL. */
  target: string
  authorization?: string | null
  /** A binding may stop reading anywhere past the limit. */
  body?: string | null
}

export type FacilitatorReply = {
  status: number
  headers: [string, string][]
  body: string
}

/** Why an effect gave no reply, as far as the core acts on it. */
export type FailureKind = 'unsent' | 'blocked' | 'timeout' | 'too_large' | 'full' | 'other'

/** The result left, under this lease. */
export type UnrecordedServed = {
  kind: 'served'
  lease: number
  onceOnly: boolean
}

/** The result was held back, though the write that calls it delivered may have landed. */
export type UnrecordedWithheld = {
  kind: 'withheld'
  lease: number
  deliveredAt: number
}

/** This run's stream came to its end. */
export type UnrecordedStream = {
  kind: 'stream'
  attempt: number
}

/** The transport refused this run's result. */
export type UnrecordedRejection = {
  kind: 'rejection'
  attempt: number
}

/** What a request knows of a delivery, and could not record because the store failed. */
export type Unrecorded =
  | UnrecordedServed
  | UnrecordedWithheld
  | UnrecordedStream
  | UnrecordedRejection

/** What a request leaves to be done for its own sale. */
export type FollowUp = {
  /** The sale's id. */
  id: string
  /** Present if the store failed just as a delivery was being recorded. */
  unrecorded?: Unrecorded | null
}

/** Its body is `{ code, message }`. It is never a 402. */
export type GatewayDenial = {
  status: number
  code: string
  message: string
  headers: [string, string][]
}

/** What the gateway answers itself. */
export type GatewayPage = 'mcp' | 'health' | 'metrics' | 'openapi'

/** A request that may go to an HTTP API, once its rule has been paid. */
export type GatewayPassage = {
  /** Its place in the plan. */
  rule: number
  /** In its normal spelling. */
  target: string
  /** The same, beneath the upstream's base path. */
  upstreamTarget: string
  headers: [string, string][]
}

/** It has one of `denial`, `page` and `passage`, or none for a browser's preflight. */
export type GatewayAdmission = {
  denial: GatewayDenial | null
  page: GatewayPage | null
  passage: GatewayPassage | null
  /** What the client's rate is counted by. */
  client: string
  /** The client's, as far as the proxies that are believed tell. */
  address: string
  /** At which the client has reached the gateway. */
  origin: string
  /** For the response, whatever it is. */
  headers: [string, string][]
}

/** A run that is not yet paid for, and that its buyer no longer waits for. */
export type GatewayCancellation = {
  payer: string
  /** Of a clock that never goes back. */
  now: number
}

export type GatewayPriceTag = {
  scheme: string
  network: string
  asset: string
  symbol?: string | null
  amount?: string | null
  amountFormatted?: string | null
}

/** A route, or a tool that the upstream has. */
export type GatewayEntry = {
  rule: number
  tool?: string | null
  /** The gate's price tags. None if it is free. */
  accepts: GatewayPriceTag[]
}

export type GatewayCatalogue = {
  origin: string
  title?: string | null
  entries: GatewayEntry[]
}

export type GatewayHop = {
  method: string
  target: string
  upstreamTarget: string
}

export type GatewayMessageKind = 'request' | 'batch' | 'invalid' | 'other'

export type GatewayMessage = {
  kind: GatewayMessageKind
  method: string
  /**
   * The tool's or the prompt's name, the resource's URI, or the type of what is to be
   * completed.
   */
  name?: string | null
  /** The version of MCP that its `_meta` claims. */
  version?: string | null
  metaKeys: string[]
  /** Of the HTTP request that carried it. */
  headers: [string, string][]
  /** From the request's admission. */
  client: string
  now: number
}

/** What may be wrong with a result or an error of the upstream's. */
export type GatewayOutcome = {
  metaKeys: string[]
  /** JSON text of a JSON-RPC error, or of a result that is one. */
  failure?: string | null
}

export type GatewayRule = {
  /** For metrics, such as `GET /reports/*`. */
  name: string
  /** What a message calls it: the flag, or the key in the file. */
  label: string
  /** Its key in `prices`, whose value has its options. */
  key: string | null
  /** What its flag says that it costs. */
  price: string | null
  /** A route's pattern, which names its sales. */
  path: string | null
  isFree: boolean
}

export type GatewayPlan = {
  isMcp: boolean
  rules: GatewayRule[]
  /** Null for a command that speaks MCP over stdio. */
  upstream: string | null
  /** They hold its credentials. */
  upstreamHeaders: [string, string][]
  host: string
  port: number
  origin: string | null
  /** Each with its path. */
  pages: [GatewayPage, string][]
  timeoutMs: number
  drainMs: number
  idleMs: number
  shared: boolean
  roots: boolean
  maxSessions: number
  maxFreeSessions: number
}

/**
 * Send the `denial`, or make the request in `next`, or else pass the body on under this
 * head.
 */
export type GatewayRelay = {
  denial: GatewayDenial | null
  next: GatewayHop | null
  status: number
  headers: [string, string][]
}

export type GatewayRequest = {
  method: string
  target: string
  headers: [string, string][]
  /** Of the socket's other end. */
  address: string
  /** Of a clock that never goes back. */
  now: number
}

export type GatewayResponse = {
  status: number
  headers: [string, string][]
  method: string
  target: string
  origin: string
  /** The rule for which a payment is being spent, if one is. */
  paidRule?: number | null
  /** How many redirects have been followed. */
  hops: number
}

export type GatewayRpcError = {
  /** Of the HTTP response. */
  status: number
  code: number
  message: string
  data: unknown
  retryAfterSeconds: number | null
}

/** It has an `error`, or a `result` to answer with, or else goes on. */
export type GatewayRuling = {
  error: GatewayRpcError | null
  result: Record<string, unknown> | null
  /** A call's, as its place in the plan. */
  rule: number | null
  /** The members of `params` that pass. */
  members: string[]
  metaKeys: string[]
}

export type GatewayScreening = {
  /** The keys of `_meta` that pass. */
  metaKeys: string[]
  /** The buyer would take it for ours, and pay. */
  isChallenge: boolean
}

export type GivenKey = {
  key?: string | null
}

/** What can be read of a function. */
export type HandlerCode = {
  name: string
  source: string
  /** The `codeHash` of each handler that was wrapped before this one, for the same server. */
  earlier: string[]
}

/** What came first: the body's end, the limit on its size, or a wait that was given up. */
export type HoldEnd = 'end' | 'limit' | 'gaveUp'

export type Held = {
  until: HoldEnd
  /** Base64, if it was held until its `end`. */
  body?: string | null
  /** The buyer has hung up. */
  disconnected: boolean
}

export type HistoryRange = {
  limit?: number | null
  before?: number | null
}

/** Keep the body until it ends or passes the route's `maxHeldBytes`. */
export type Hold = {
  /** The longest wait, if there is one. A read that cannot be timed must then not be begun. */
  waitMs: number | null
}

/** A reply of any status, a redirect included. */
export type HttpResponse = {
  /** The HTTP status code. */
  status: number
  /** Names, in any case, and values. */
  headers: [string, string][]
  /** The whole body, as text. */
  body: string
}

/** A reply, as a binding saw it. With nothing in it, none came. */
export type SellerReply = {
  /** JSON text of a tool result, an A2A task, or anything that a user asks about. */
  result?: string | null
  /** JSON text of the `code` and `data` of what the client threw. */
  error?: string | null
  status?: number | null
  headers?: [string, string][]
  body?: string | null
}

/** What a person pasted or saved, or the reply from a URL that they named. */
export type Sample = {
  text?: string | null
  reply?: SellerReply
  seller?: string | null
}

export type Inspection = {
  sample: Sample
  /** The challenge to which a payment is held. */
  against?: Sample | null
  /** Without it, a payment is judged offline. */
  rpcUrl?: string | null
}

export type KeyHolderBuyer = {
  role: 'buyer'
  buyer: string
}

export type KeyHolderPlatform = {
  role: 'platform'
}

/** Whom a key speaks for. */
export type KeyHolder = KeyHolderBuyer | KeyHolderPlatform

export type KeyInfo = {
  id: string
  role: 'buyer' | 'platform'
  buyer: string | null
  label: string | null
  /** Whether the buyer has a password. */
  enrolled: boolean | null
  createdAt: string
  revokedAt: string | null
}

/** It names either a buyer or the platform. */
export type KeyRequest = {
  buyer?: string | null
  platform?: boolean | null
  label?: string | null
}

/** What to print, and how. */
export type Listing = {
  /** A `SalesQuery` or a `TotalsQuery`, as it was typed. */
  query: unknown
  json: boolean
  csv: boolean
  /** The terminal's columns. Null if the output goes elsewhere. */
  width?: number | null
}

/** What `settleAmount` is told of a request. */
export type MeteredRequest = {
  url: string
  arguments: string
}

export type NetworkReply = {
  status: number
  body: string
}

export type NetworkRequest = {
  url: string
  body: string
}

export type NewKey = {
  id: string
  role: 'buyer' | 'platform'
  buyer: string | null
  label: string | null
  /** Whether the buyer has a password. */
  enrolled: boolean | null
  createdAt: string
  revokedAt: string | null
  /** Given this once, since only its hash is stored. */
  key: string
}

export type PageRequest = {
  method: string
  /** Without the query. */
  path: string
  headers: [string, string][]
  body: string
}

export type PageResponse = {
  status: number
  headers: [string, string][]
  body: string
}

/** What came of a call. */
export type Paid = {
  /** A payment was sent, here or before a redirect that led here. */
  isSent: boolean
  /**
   * The response's body holds a channel. Give this to `endStream` once it has ended or been
   * left.
   */
  stream: string | null
}

export type PaidContent = {
  /** Content blocks, or a tool result. */
  content?: unknown
  receipt?: unknown
}

export type SentToolCall = {
  name: string
  /** JSON text, or null if they cannot be written. */
  arguments?: string | null
  metaKeys: string[]
}

export type SentRequestMcp = {
  mcp: SentToolCall
}

export type SentHttpRequest = {
  method: string
  /** SHA-256, in hex. */
  bodyHash: string
  headerNames: string[]
}

export type SentRequestHttp = {
  http: SentHttpRequest
}

export type SentMessage = {
  /** JSON text. */
  message: string
}

export type SentRequestA2a = {
  a2a: SentMessage
}

/** What identifies a request. */
export type SentRequest = SentRequestMcp | SentRequestHttp | SentRequestA2a

/** A request that has been sent once without payment, and what came back. */
export type PayCall = {
  request: SentRequest
  reply: SellerReply
  /** The URL that was reached, or the user's name for it. */
  seller?: string | null
  /** What else tells this seller from others, such as the name that it gives itself. */
  alias?: string | null
  /** A random name for the client's connection, if it has neither a URL nor a command. */
  connection?: string | null
  idempotencyKey?: string | null
  /** After a redirect, what `pay` gave for the request that was redirected. */
  paidBefore?: boolean
  /** The binding supplies `approve`, the call's own `onBeforePay`. */
  approves?: boolean
  /** The binding supplies `canceled`. */
  cancelable?: boolean
}

export type PresentedPayment = {
  /** JSON text of a payment, of its header, or of a list of headers. */
  payment?: string | null
  /** The resource that a new challenge names. */
  url?: string | null
}

/** What a command prints, without and with `--json`. */
export type Printout = {
  text: string
  json: unknown
  /** False if a payment would be declined or refused, or a channel is not closed. */
  isSound: boolean
}

export type QuoteRequest = {
  reply: SellerReply
  seller?: string | null
}

export type Reconciled = {
  /** How many transactions were looked at. */
  checked: number
}

export type RefundCall = {
  /** The sale's id. */
  id: unknown
  /** `RefundArguments`, or null. */
  options: unknown
}

/** Names a run, as its `RunContext` did. */
export type RejectedRun = {
  idempotencyKey: string
  attempt: number
}

/** One refund, as it was typed. */
export type Repayment = {
  id: string
  /** `RefundArguments`. */
  arguments: unknown
  /** The refund wallet's key, from the environment. */
  key?: string | null
  /** The text of the key's file. */
  keyInFile?: string | null
  facilitator?: string | null
  rpcUrl?: string | null
  /** The person has agreed in advance. */
  yes: boolean
  /** There is a terminal to ask on. */
  canAsk: boolean
}

/** A response whose body has not been read. */
export type UnreadResponse = {
  status: number
  headers: [string, string][]
  /** It answers a request that the payer added to. */
  isPaid: boolean
  /** Given by a caller that buffers every body up to this size, and so never streams. */
  bufferedBytes?: number | null
}

/** Of a response. */
export type ReplyHeadHttp = {
  http: UnreadResponse
}

/** Whether a tool result is an error. */
export type ReplyHeadToolError = {
  toolError: boolean
}

/**
 * What a binding knows of a reply before it reads the content, which can be large or
 * endless.
 */
export type ReplyHead = ReplyHeadHttp | ReplyHeadToolError

/** A fault, for the operator's eyes. */
export type Report = {
  /** Stable, and listed in `docs/errors.md`. */
  code: string
  /** It holds no key, signature or ticket. */
  message: string
  /** The [`Failure::cause`] behind it. */
  cause?: number
  /** The cause is the user's own exception, to be handed over unwrapped. */
  original?: boolean
}

export type RequestHead = {
  method: string
  /** The scheme and host, as the server saw them. */
  origin: string
  /** The path and query. */
  target: string
  /**
   * The pattern of the route that takes it, such as `/forecast/:city`, if the framework
   * tells.
   */
  route?: string | null
  headers: [string, string][]
  /** What earlier middleware has already put on the response. */
  responseHeaders?: [string, string][]
  /** Another gate is running its handler for this request. */
  isBehindGate?: boolean
}

/** How to repeat a request. */
export type Resend = {
  /** What to add: members of `_meta`, headers, or members of the message. */
  attach: Record<string, unknown>
  timeoutMs: number
  /** Replaces the URL of an HTTP request. */
  url: string | null
}

export type ResourceUrl = {
  url?: string | null
}

export type ResponseHead = {
  status: number
  headers: [string, string][]
}

export type RouteLimits = {
  /** How much of a response's body is held back, and how much of a stream is copied. */
  maxHeldBytes: number
  /** How long a handler may stay silent once its buyer has left. */
  maxOrphanMs: number
}

/** Names a run, and has its head as it would be stored. A binding hands it back unread. */
export type Stream = {
  payment: string
  attempt: number
  status: number
  headers: [string, string][]
  /**
   * Present if it is charged at its end. The binding then runs `meterStream` at once, and
   * never `endStream`.
   */
  metered?: MeteredRequest
}

/** This is also the form in which a response is stored. Header names are in lower case. */
export type RouteReply = {
  status: number
  headers: [string, string][]
  /** Base64. Null stands for the handler's own body, which the binding holds. */
  body: string | null
  /** Set if the handler is still writing that body. The binding gives it to `endStream`. */
  stream?: Stream
}

export type RunContext = {
  /** `None` when the payment settles after the run, and when there is none. */
  receipt: X402Receipt | null
  /** Who pays, or holds the pass. `None` for a free call. */
  payer: string | null
  /** The price was zero, so nothing was paid. */
  free: boolean
  /** Present for a call on a pass, which an earlier payment bought. */
  pass?: PassUse
  /** The same for every run of one payment. */
  idempotencyKey: string
  /** 1 for the payment's first run. */
  attempt: number
  /** The most that the run may charge, on a gate that meters. */
  maxAmount?: string
  /** In Unix milliseconds, by when a run that is paid for afterwards should end. */
  deadline?: number
}

/** What the `signJwt` callback and function take. They give the signature in base64. */
export type SigningJob = {
  algorithm: 'EdDSA' | 'ES256'
  /** PKCS#8, in base64. */
  key: string
  message: string
}

/** The handler's head is ready to leave, or it has ended without one. */
export type Started = {
  head?: ResponseHead | null
  /** The buyer has hung up. */
  disconnected: boolean
}

/** What a task wants next. It has ended if there is a `value` or an `error`. */
export type Step = {
  /** To be started, even in the last step. They may overlap. */
  effects: Effect[]
  /** The ids of sleeps and requests whose replies are no longer wanted. */
  cancel?: number[]
  value?: unknown
  error?: EngineError
}

/** What [`check_store`] found. */
export type StoreCheck = {
  /** Every check passed. */
  ok: boolean
  /** In the order in which they ran. */
  checks: Check[]
}

export type StoreKind = 'sqlite' | 'redis' | 'postgres'

/** Where a store is. */
export type StorePlace = {
  kind: StoreKind
  /** A path, or a URL with its password. */
  address: string
  /** For people. It holds no password. Null for a path that can be shown as it is. */
  name: string | null
  /** What to strike from a driver's messages. */
  secrets: string[]
}

/** What a key holds. */
export type Stored = {
  /** The text that was last written. */
  value: string
  /** Counts the key's writes, from 1. */
  version: number
}

/** `left` is the buyer's doing, and `failed` the handler's. */
export type StreamEnding = 'complete' | 'left' | 'failed'

/** How a stream stopped. */
export type StreamReport = {
  stream: Stream
  end: StreamEnding
  /** Base64 of a complete stream of at most `maxHeldBytes`. */
  body?: string | null
}

/** How a stream stopped. */
export type StreamStop = {
  end: StreamEnding
  /** Base64 of a complete stream of at most `maxHeldBytes`. */
  body?: string | null
}

/** Take out the options in `remove`, and add those in `add`. */
export type Substitution = {
  remove: string[]
  add: Record<string, unknown>
  /** Requests to it are for the test network. */
  url: string
}

export type TestBuyer = {
  /** Of its options. */
  names: string[]
  /** A fresh private key. */
  key: string
}

/**
 * One `tools/call`. `name`, `arguments` and `meta` are JSON text, and absent if the call
 * lacks them.
 */
export type ToolCall = {
  name?: string | null
  arguments?: string | null
  meta?: string | null
  /** Of the HTTP request that carried the call. */
  headers?: [string, string][]
  resourceUrl?: string | null
  /** Replaces the gate's or the tool's, for this call alone. */
  price?: unknown
  hasOutputSchema?: boolean
  /** The call has arguments, but they cannot be written as JSON. */
  hasUnwritableArguments?: boolean
  /** A member was left out, as too large to hand over or too deep to write. */
  isOversized?: boolean
  /** The binding supplies `buyerLeft`. */
  tellsLeaving?: boolean
}

export type ToolIdentity = {
  name: string
  codeHash: string
  warning: string | null
}

export type TypedRange = {
  limit?: string | null
  before?: string | null
}

export type Unpaid = {
  challenge: X402Challenge
  /** The challenge as the value of the `payment-required` header. */
  requiredHeader: string
  statusCode: 402
}

export type VerdictPaid = {
  kind: 'paid'
  receipt: X402Receipt
  receiptHeader: string
}

/** There was no payment, or none that could be read. */
export type VerdictChallenge = {
  kind: 'challenge'
  challenge: X402Challenge
  /** The challenge as the value of the `payment-required` header. */
  requiredHeader: string
  statusCode: 402
}

/** The payment was refused. `error` is a stable reason code. */
export type VerdictInvalid = {
  kind: 'invalid'
  error: string
  detail: string
  challenge: X402Challenge
  /** The challenge as the value of the `payment-required` header. */
  requiredHeader: string
  statusCode: 402
}

export type Verdict = VerdictPaid | VerdictChallenge | VerdictInvalid

/** One call, as a handler sees it. `arguments`, `sentArguments` and `meta` are JSON text. */
export type WrappedCall = {
  /** As validated. Absent if they cannot be written. */
  arguments?: string | null
  /** As they came, where the runtime tells. */
  sentArguments?: string | null
  meta?: string | null
  /** Of the HTTP request that carried the call. */
  headers?: [string, string][]
  /** A member was left out, as too large to hand over or too deep to write. */
  isOversized?: boolean
  /** What the runtime calls the tool, where it tells. */
  name?: string | null
  /** Otherwise, the name from `identify`. */
  derivedName?: string | null
  /** The name of the handler's function. */
  handlerName?: string | null
  /** The names from `identify` of all the tools of the same server. */
  siblings?: string[]
  hasOutputSchema?: boolean | null
  /** From the envelope of the request, which only the 2.x SDK reads. */
  protocolVersion?: string | null
}

export type GateMcpCallbacks = {
  run: (argument: RunContext) => unknown
  buyerLeft?: () => boolean | PromiseLike<boolean>
}

export type ToolCallCallbacks = {
  run: (argument: RunContext) => unknown
  buyerLeft: () => boolean | PromiseLike<boolean>
  price?: () => unknown
}

export type ToolAnswerCallbacks = {
  run: (argument: RunContext) => unknown
  buyerLeft?: () => boolean | PromiseLike<boolean>
}

export type RouteHttpCallbacks = {
  body: (argument: BodyWanted) => BodyRead | null | PromiseLike<BodyRead | null>
  run: (argument: RunContext) => Started | PromiseLike<Started>
  hold: (argument: Hold) => Held | PromiseLike<Held>
  buyerLeft: () => boolean | PromiseLike<boolean>
}

export type RouteMeterStreamCallbacks = {
  ended: () => StreamStop | PromiseLike<StreamStop>
  charged: (argument: number) => unknown
  cut: () => unknown
}

export type AgentMessageCallbacks = {
  run?: (argument: AgentRun) => unknown
  onStatus?: (argument: Record<string, unknown>) => unknown
  buyerLeft?: () => boolean | PromiseLike<boolean>
}

export type PayerPayCallbacks = {
  send: (argument: Resend) => SellerReply | PromiseLike<SellerReply>
  approve?: (argument: Quote) => boolean | PromiseLike<boolean>
  canceled?: () => unknown
}

export type PayerAskForRefundsCallbacks = {
  send: (argument: Resend) => SellerReply | PromiseLike<SellerReply>
}

export type CliPayCallbacks = {
  send: (argument: Resend) => SellerReply | PromiseLike<SellerReply>
  approve?: (argument: Quote) => boolean | PromiseLike<boolean>
  canceled?: () => unknown
}

export type CliAskForRefundsCallbacks = {
  send: (argument: Resend) => SellerReply | PromiseLike<SellerReply>
}

export type SellerCliSalesCallbacks = {
  print: (argument: string) => boolean | PromiseLike<boolean>
}

export type SellerCliTotalsCallbacks = {
  print: (argument: string) => boolean | PromiseLike<boolean>
}

export type SellerCliRefundCallbacks = {
  print: (argument: string) => boolean | PromiseLike<boolean>
  ask: (argument: string) => string | PromiseLike<string>
}

export type Functions = {
  /** The names of headers and `_meta` keys. */
  constants: { input: null; output: Record<string, string> }
  /** From a challenge to a tool result. */
  toMcpPaymentRequired: { input: unknown; output: Record<string, unknown> }
  toMcpPaymentResponse: { input: PaidContent; output: Record<string, unknown> }
  /** Takes a call's `params`. */
  fromMcpPayment: { input: unknown; output: unknown }
  /** Takes a tool result, as do the next two. */
  fromMcpPaymentRequired: { input: unknown; output: Record<string, unknown> | null }
  isMcpPaymentRequired: { input: unknown; output: boolean }
  fromMcpPaymentResponse: { input: unknown; output: unknown }
  /** Takes the members of a payment. */
  buildMcpPaymentMeta: { input: unknown; output: Record<string, unknown> }
  /** Takes a header's text, and gives null unless it is base64 of JSON. */
  decodeBase64Json: { input: unknown; output: unknown }
  verifyAuthorization: { input: AuthorizationCheck; output: AuthorizationVerdict }
  /** Gives false for text that is not an IP address. */
  isPublicAddress: { input: string; output: boolean }
  /** From the `toolPrefix` option to the tools' definitions. */
  checkoutTools: { input: unknown; output: unknown[] }
  /** Takes a seller's reply, as the payer does. */
  receiptOf: { input: unknown; output: SettleOutcome | null }
  /** Takes the command's `--store`. */
  storePlace: { input: string; output: StorePlace }
  signJwt: { input: SigningJob; output: string }
}

export type Services = {
  /** A price, and the means to collect it. It prepares a `tool`, a `route` or an `agent`. */
  gate: {
    /** A fresh challenge. */
    challenge: { input: ResourceUrl; output: Challenge }
    /** Checks and settles a payment, and leaves the work to the caller. */
    verify: { input: PresentedPayment; output: Verdict }
    /** Answers one `tools/call` with a tool result. */
    mcp: { input: ToolCall; output: Record<string, unknown>; callbacks: GateMcpCallbacks }
    /** What a resource costs, in a form that can be published. */
    describe: { input: ResourceUrl; output: Record<string, unknown> }
    /** The HTML of a 402 for a resource. It needs no effect. */
    landingPage: { input: ResourceUrl; output: string }
    /** The HTML of a 402, from the text of its challenge. It needs no effect. */
    challengePage: { input: string; output: string }
    /** Tries everything that the gate depends on. */
    selfTest: { input: null; output: Record<string, unknown> }
    /**
     * Takes a payment's idempotency key, and asks the chain what became of it if it is
     * pending. Gives true if it is no longer pending, or never was. It sends nothing and runs
     * nothing.
     */
    resolve: { input: string; output: boolean }
    /** Takes a `SalesQuery`. */
    sales: { input: unknown; output: SalesPage }
    /** Takes a `TotalsQuery`. */
    totals: { input: unknown; output: Total[] }
    /** Repays a sale, in whole or in part. */
    refund: { input: RefundCall; output: Sale }
    /** One pass of the reconciler, now. */
    reconcile: { input: null; output: ReconcileReport }
    /** Claims every voucher now, and pays it out. */
    claimChannels: { input: null; output: ChannelPayout[] }
    /** The pass that `wake` asks for. It fails only through `onError`. */
    sweep: { input: null; output: null }
    /** What a request has left to be done for its sale. */
    follow: { input: FollowUp; output: null }
    /** Watches settled payments for a reorganisation. */
    watch: { input: null; output: null }
  }
  /** The books in a store, with no gate. It only reads. */
  books: {
    /** Takes a `SalesQuery`. */
    sales: { input: unknown; output: SalesPage }
    /** Takes a `TotalsQuery`. */
    totals: { input: unknown; output: Total[] }
  }
  /** An MCP tool's own handler behind a gate, with the options of `paid`. */
  tool: {
    /** The `_meta` of the tool's entry in `tools/list`. It needs no effect. */
    priceMeta: { input: null; output: Record<string, unknown> }
    /** Names a tool whose runtime does not. Null if its options do. It needs no effect. */
    identify: { input: HandlerCode; output: ToolIdentity | null }
    /** Answers one call with a tool result. The binding gives `price` the validated arguments. */
    call: { input: WrappedCall; output: Record<string, unknown>; callbacks: ToolCallCallbacks }
    /** As the gate's `mcp`, at the tool's price. */
    answer: { input: ToolCall; output: Record<string, unknown>; callbacks: ToolAnswerCallbacks }
    /** The runtime has refused a run's result, so the buyer may run it again. */
    rejected: { input: RejectedRun; output: null }
  }
  /** An HTTP handler behind a gate. */
  route: {
    /** It needs no effect. */
    limits: { input: null; output: RouteLimits }
    /**
     * Answers one request. `body` gives null if the buyer broke off. `run` starts the handler,
     * and neither it nor `hold` lets any of the response out.
     */
    http: { input: RequestHead; output: RouteReply; callbacks: RouteHttpCallbacks }
    /** For a reply with a `stream`. It must come before the end of the response. */
    endStream: { input: StreamReport; output: null }
    /**
     * For a reply whose `stream` is `metered`: run it as the head leaves, and end the response
     * only after it. `charged` is that of the request's `run`, and takes how long to wait.
     */
    meterStream: { input: Stream; output: null; callbacks: RouteMeterStreamCallbacks }
  }
  /** An A2A agent behind a gate. */
  agent: {
    /** The entries for the agent's card: versions 0.1 and 0.2. It needs no effect. */
    extensions: { input: null; output: Record<string, unknown>[] }
    /** Answers one message with its task. */
    message: { input: AgentCall; output: Record<string, unknown>; callbacks: AgentMessageCallbacks }
  }
  /** A standard x402 facilitator that settles with the user's own account. */
  facilitator: {
    /** The body of `/supported`. */
    supported: { input: null; output: unknown }
    /** Takes the text of a request's body. */
    verify: { input: string | null; output: VerifyResponse }
    /** Takes the text of a request's body. */
    settle: { input: string | null; output: SettleOutcome }
    /** Serves the three endpoints. */
    http: { input: FacilitatorCall; output: FacilitatorReply }
    /** Watches settled payments for a reorganisation. */
    watch: { input: null; output: null }
  }
  /** The conformance suite for stores. */
  storeCheck: {
    /** Runs it on the binding's store. */
    check: { input: null; output: StoreCheck }
  }
  /** A facilitator and a node for users' tests. No operation needs an effect. */
  testNetwork: {
    /** Takes the names of a gate's options. */
    forGate: { input: string[]; output: Substitution }
    forBuyer: { input: TestBuyer; output: Substitution }
    answer: { input: NetworkRequest; output: NetworkReply }
    /** Takes what is to become of settlements from now on. */
    settleAs: { input: unknown; output: null }
  }
  /** A buyer's keys, policy and budget. */
  payer: {
    /**
     * Pays the challenge in a reply, repeating the request through `send`. Unless it fails,
     * the latest reply is the caller's.
     */
    pay: { input: PayCall; output: Paid; callbacks: PayerPayCallbacks }
    /** How much of a reply to read and report. It needs no effect. */
    excerpt: { input: ReplyHead; output: Excerpt }
    /** What paying would come to, or null if the reply holds no challenge. */
    quote: { input: QuoteRequest; output: Quote | null }
    budget: { input: null; output: Budget }
    history: { input: HistoryRange; output: PaymentEntry[] }
    /** Frees the channel of a stream that `pay` named. */
    endStream: { input: string; output: null }
    /** As `pay`, but it answers the challenge by asking for the rest of the seller's channels. */
    askForRefunds: { input: PayCall; output: Paid; callbacks: PayerAskForRefundsCallbacks }
    closeChannels: { input: null; output: ChannelReport[] }
  }
  /** A payer with two more options, `askAbove` and `allowPrivateAddresses`. */
  cli: {
    /** This and the next six are the payer's. */
    pay: { input: PayCall; output: Paid; callbacks: CliPayCallbacks }
    excerpt: { input: ReplyHead; output: Excerpt }
    quote: { input: QuoteRequest; output: Quote | null }
    budget: { input: null; output: Budget }
    history: { input: HistoryRange; output: PaymentEntry[] }
    endStream: { input: string; output: null }
    askForRefunds: { input: PayCall; output: Paid; callbacks: CliAskForRefundsCallbacks }
    /** Closes the channels, as far as they can be now. */
    close: { input: null; output: Printout }
    /** Whether to ask the person before a payment, and what to say. */
    consent: { input: ConsentRequest; output: Consent }
    /** Whether the operator lets an origin lead to a private address. */
    mayBePrivate: { input: string; output: boolean }
    /** Explains a challenge, a payment or a receipt. */
    inspect: { input: Inspection; output: Printout }
    /** The history, for a range as a person typed it. */
    statement: { input: TypedRange; output: Printout }
  }
  /**
   * The books in a store, for a person. `print` writes to stdout, and gives true once the
   * text has been taken, or false if nobody reads any more.
   */
  sellerCli: {
    sales: { input: Listing; output: Ending; callbacks: SellerCliSalesCallbacks }
    totals: { input: Listing; output: Ending; callbacks: SellerCliTotalsCallbacks }
    /** `ask` shows a question, and gives the line that is typed. */
    refund: { input: Repayment; output: Ending; callbacks: SellerCliRefundCallbacks }
    /** Takes the port that is listened on, and gives the words that hold the link. */
    welcome: { input: number; output: string }
    dashboard: { input: DashboardRequest; output: DashboardResponse }
  }
  /** The rules of `farebox serve`. No operation needs an effect. */
  gateway: {
    plan: { input: null; output: GatewayPlan }
    /** Judges a request by its head, and counts it. */
    admit: { input: GatewayRequest; output: GatewayAdmission }
    /** Judges the head of an HTTP API's response. */
    relay: { input: GatewayResponse; output: GatewayRelay }
    /** Whether the run may be stopped, and so cost nothing. It is counted. */
    mayCancel: { input: GatewayCancellation; output: boolean }
    /** Judges an MCP client's message, and counts it. */
    ruleOn: { input: GatewayMessage; output: GatewayRuling }
    /** Judges an MCP server's answer. */
    screen: { input: GatewayOutcome; output: GatewayScreening }
    /** Whether resources are free, and whether prompts are. */
    freeKinds: { input: null; output: [boolean, boolean] }
    /** Takes the names of tools, and gives the place of each one's rule in the plan. */
    rulesForTools: { input: string[]; output: (number | null)[] }
    /** Takes the names of all the upstream's tools, and gives warnings. */
    checkTools: { input: string[]; output: string[] }
    openapi: { input: GatewayCatalogue; output: unknown }
  }
  /** Card checkout: its tools, its pages and its reconciler. */
  checkout: {
    /** Answers one `tools/call` with its result. */
    tool: { input: CheckoutCall; output: Record<string, unknown> }
    /** Serves the buyer's pages and our UCP profile. */
    page: { input: PageRequest; output: PageResponse }
    /** Rereads the merchants of the transactions that are due. */
    reconcile: { input: null; output: Reconciled }
  }
  /** The keys and passwords of card checkout. */
  checkoutAccess: {
    createKey: { input: KeyRequest; output: NewKey }
    /** Oldest first, the revoked ones too. */
    listKeys: { input: null; output: KeyInfo[] }
    /** Takes a key's id, or all of it. */
    revokeKey: { input: GivenKey; output: KeyInfo }
    /** It also ends a lock. */
    setPassword: { input: Enrolment; output: Enrolled }
    /** Whom a key speaks for, unless it is unknown or revoked. */
    identify: { input: GivenKey; output: KeyHolder | null }
  }
}
