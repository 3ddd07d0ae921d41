// Talks to the wallet and sends the request. The gate decides the rest, in a note on each reply.

const MAX_RESULT_BYTES = 128 << 20
const MAX_SHOWN_BYTES = 1 << 20
const DECLINED = 4001
const ALREADY_ASKED = -32002

const $ = (id) => document.getElementById(id)
const all = (selector) => document.querySelectorAll(selector)
const make = (tag, members) => Object.assign(document.createElement(tag), members)
const sleep = (seconds) => new Promise((wake) => setTimeout(wake, seconds * 1000))
const encode = (value) =>
  btoa(String.fromCharCode(...new TextEncoder().encode(JSON.stringify(value))))
const onThisSite = ({ pathname, search }) => location.origin + pathname + search

const { accept, texts } = JSON.parse($('status').dataset.setup)
const heading = $('heading').textContent
const rule = { createHTML: (html) => html }
const framing = window.trustedTypes?.createPolicy('result', rule) ?? rule
let url = onThisSite(location)
const storageKey = `farebox:${url}`
let purchase = recall()

function recall() {
  try {
    return JSON.parse(sessionStorage.getItem(storageKey)) ?? history.state
  } catch {
    return history.state
  }
}

// The history's entry outlasts a reload where storage is blocked.
function keep(signed) {
  history.replaceState(signed, '')
  purchase = signed
  try {
    sessionStorage.setItem(storageKey, JSON.stringify(signed))
  } catch {}
}

// No offer is shown while a payment is kept, so nothing can be signed twice.
function tell(note, label, action) {
  const isServed = ['show', 'link'].includes(note.step)
  $('offers').hidden = Boolean(purchase) || isServed || note.step === 'changed'
  document.title = $('heading').textContent = purchase || isServed ? texts.heading : heading
  $('status').dataset.step = note.step ?? 'wait'
  if ($('title').textContent !== note.title) $('title').textContent = note.title
  if ($('text').textContent !== note.text) $('text').textContent = note.text
  $('receipt').hidden = !purchase
  $('summary').textContent = purchase?.summary
  $('transaction').textContent = purchase?.transaction
  Object.assign($('action'), { hidden: !label, textContent: label, onclick: action })
}

async function attempt(firstNote, work) {
  if ($('offers').disabled) return
  $('offers').disabled = true
  $('result').replaceChildren()
  tell(firstNote)
  $('status').focus()
  try {
    await conclude(await work())
  } catch (error) {
    await conclude({ note: purchase ? texts.lost : explain(error) })
  }
  $('offers').disabled = false
}

function explain(error) {
  if (error?.code === DECLINED) return texts.declined
  if (error?.code === ALREADY_ASKED) return texts.walletBusy
  const { text } = texts.walletFailed
  return { ...texts.walletFailed, text: `${text} ${error?.message ?? ''}`.slice(0, 300) }
}

async function send(headers) {
  let hasMoved = false
  for (let round = 1; ; round++) {
    const response = await fetch(url, {
      headers: { accept, 'farebox-page': 'signed', ...headers },
      cache: 'no-store',
      redirect: 'manual',
    }).catch(() => {})
    // A reply without a note is not the gate's, and says nothing of the payment.
    const written = response?.headers.get('farebox-page')
    if (!written) return { note: purchase ? texts.lost : texts.unreached }
    const note = JSON.parse(written)
    if (note.step === 'wait') {
      tell(note)
      await sleep(Math.max(note.waitSeconds, Math.min(round, 30)))
    } else if (note.step === 'follow' && !hasMoved) {
      hasMoved = true
      url = onThisSite(new URL(response.headers.get('location'), url))
    } else return { note, response }
  }
}

const collect = () => send({ 'payment-signature': purchase.header })
const resend = () => attempt(texts.sending, collect)

function startAgain() {
  keep(null)
  location.reload()
}

async function conclude({ note, response }) {
  if (['refused', 'changed'].includes(note.step)) {
    // A seller that has lost its records would say that nothing was charged.
    if (purchase?.transaction) note = texts.usedUp
    keep(null)
  }
  if (purchase && note.transaction) keep({ ...purchase, transaction: note.transaction })
  tell(note)
  if (note.step === 'link') showLink(new URL(response.headers.get('location'), url))
  if (note.step === 'show' || note.hasDetail) {
    const fault = await showBody(response, note.hasDetail)
    if (note.step === 'show') note = fault ?? note
  }
  if (note.step === 'changed') tell(note, texts.reload, startAgain)
  else if (['show', 'link'].includes(note.step)) tell(note, texts.again, startAgain)
  else if (purchase && note.step !== 'stop') tell(note, texts.resend, resend)
  else tell(note)
}

async function useWallet(provider, { id, chain, pays }) {
  const ask = (method, ...params) => provider.request({ method, params })
  const [account] = await ask('eth_requestAccounts')
  if (!(await switchChain(ask, chain))) return { note: texts.wrongChain }
  const prepare = () => send({ 'farebox-page': `${id} ${account}` })

  let reply = await prepare()
  if (reply.note.step !== 'sign') return reply
  let { pay, signIn } = await reply.response.json()
  // Signing in comes first, so that the holder of a pass does not buy another.
  if (signIn) {
    tell(texts.signIn)
    const signature = await ask('personal_sign', signIn.message, account)
    tell(texts.sending)
    reply = await send({ 'sign-in-with-x': encode({ ...signIn.fields, signature }) })
    if (!pays || !reply.note.hasNoPass) return reply
    reply = await prepare()
    if (reply.note.step !== 'sign') return reply
    pay = (await reply.response.json()).pay
  }

  const { payment, summary } = pay
  const balance = Promise.race([ask('eth_call', pay.balanceCall, 'latest'), sleep(5)])
  const isShort = balance.then((units) => BigInt(units) < BigInt(payment.accepted.amount))
  if (await isShort.catch(() => false)) return { note: pay.tooLittle }
  tell(texts.sign)
  payment.payload.signature = await ask('eth_signTypedData_v4', account, pay.typedData)
  keep({ header: encode(payment), summary })
  tell(texts.sending)
  return collect()
}

// Wallets differ in how they say that they lack a chain, and in whether adding one switches to it.
async function switchChain(ask, chain) {
  const change = ['wallet_switchEthereumChain', { chainId: chain.chainId }]
  const isThere = async () => Number(await ask('eth_chainId')) === Number(chain.chainId)
  for (const call of chain.rpcUrls
    ? [change, ['wallet_addEthereumChain', chain], change]
    : [change]) {
    if (await isThere()) return true
    await ask(...call).catch((error) => {
      if ([DECLINED, ALREADY_ASKED].includes(error?.code)) throw error
    })
  }
  return isThere()
}

function showLink({ href, host, protocol }) {
  const link = {
    href,
    rel: 'noreferrer',
    className: 'button',
    textContent: `${texts.open} ${host}`,
  }
  $('result').append(
    /^https?:$/.test(protocol) ? make('a', link) : make('pre', { textContent: href }),
  )
}

// Gives a note if the body is not whole.
async function showBody({ headers, body }, isDetail) {
  const contentType = (headers.get('content-type') ?? '').toLowerCase()
  const disposition = headers.get('content-disposition') ?? ''
  const type = /^attachment/i.test(disposition) ? '' : contentType.split(';')[0].trim()
  const media = { image: 'img', audio: 'audio', video: 'video' }[type.split('/')[0]]
  const isHtml = /^(text\/html|application\/xhtml\+xml)$/.test(type)
  const isText = !media && !isHtml && /^text\/|[/+-](json|ndjson|xml|yaml)$/.test(type)
  const decoder = decoderFor(contentType)
  const pre = make('pre', { tabIndex: 0, role: 'group', ariaLabel: texts.result })
  if (isText) $('result').append(pre)

  const chunks = []
  let size = 0
  let fault
  for (const reader = body?.getReader(); reader && !fault; ) {
    const { done, value } = await reader.read().catch(() => ({}))
    if (done) break
    if (!value) fault = texts.cut
    else {
      const shown = value.subarray(0, Math.max(0, MAX_SHOWN_BYTES - size))
      if (isText && shown.length) pre.append(decoder.decode(shown, { stream: true }))
      chunks.push(value)
      size += value.length
      if (size > MAX_RESULT_BYTES) fault = await reader.cancel().then(() => texts.tooLarge)
    }
  }
  if (size > MAX_SHOWN_BYTES) pre.append('…')
  if (!size) return fault

  const blob = new Blob(chunks).slice(0, MAX_RESULT_BYTES, 'application/octet-stream')
  if (isHtml && !fault) {
    const frame = make('iframe', { title: texts.result, sandbox: '' })
    frame.srcdoc = framing.createHTML(decoder.decode(await blob.arrayBuffer()))
    $('result').append(frame)
  } else if (media && !fault) {
    const src = URL.createObjectURL(blob.slice(0, size, type))
    const element = make(media, { src, alt: texts.result, controls: true })
    // An SVG that is opened in a tab of its own would run with this site's rights.
    element.onload = () => URL.revokeObjectURL(src)
    element.onerror = () => {
      element.onload()
      element.remove()
    }
    $('result').append(element)
  }
  if (!isDetail) {
    const download = fileName(disposition, contentType)
    const link = {
      href: URL.createObjectURL(blob),
      download,
      className: fault ? 'button plain' : 'button',
    }
    $('result').append(make('a', { ...link, textContent: `${texts.save} ${download}` }))
  }
  return fault
}

function decoderFor(contentType) {
  try {
    return new TextDecoder(/charset="?([\w-]+)/.exec(contentType)?.[1])
  } catch {
    return new TextDecoder()
  }
}

function fileName(disposition, contentType) {
  const plain = /filename=(?:"([^"]+)|([^";]+))/i.exec(disposition)
  const encoded = /filename\*=utf-8'[^']*'([^;]+)/i.exec(disposition)?.[1]
  if (plain && !encoded) return plain[1] ?? plain[2]
  let name = encoded ?? location.pathname.split('/').findLast(Boolean) ?? 'result'
  const subtype = /^\w+\/([a-z\d]{3,5})(?![\w.-])/.exec(contentType)?.[1]
  if (!encoded && subtype && !name.includes('.')) name += `.${subtype.replace('plain', 'txt')}`
  try {
    return decodeURIComponent(name)
  } catch {
    return name
  }
}

const wallets = new Set()
let isAnnounced = false

function addWallet(key, { name, icon }, provider) {
  if (wallets.has(key) || !provider?.request) return
  if (!wallets.size) for (const details of all('.spare')) details.open = false
  wallets.add(key)
  document.body.classList.add('has-wallet')
  for (const place of all('[data-offer]')) {
    const offer = JSON.parse(place.dataset.offer)
    const button = make('button', { className: offer.pays ? '' : 'plain' })
    if (/^\s*data:image\//.test(icon)) button.append(make('img', { src: icon, alt: '' }))
    button.append(`${offer.label} ${String(name).slice(0, 40)}`)
    button.onclick = () => attempt(texts.connect, () => useWallet(provider, offer))
    place.append(button)
  }
}

// `window.ethereum` is one of the announced wallets, if there are any.
function addInjected() {
  if (!isAnnounced) addWallet('injected', { name: texts.anyWallet }, window.ethereum)
}

addEventListener('eip6963:announceProvider', ({ detail }) => {
  if (!detail?.info || !detail.provider?.request) return
  if (!isAnnounced) for (const place of all('[data-offer]')) place.replaceChildren()
  isAnnounced = true
  addWallet(detail.info.uuid, detail.info, detail.provider)
})
dispatchEvent(new Event('eip6963:requestProvider'))
addInjected()
addEventListener('load', addInjected)
addEventListener('ethereum#initialized', addInjected)

for (const button of all('.copy')) {
  button.hidden = false
  button.onclick = async () => {
    const command = button.previousElementSibling
    // Only a secure page has a clipboard. Elsewhere the person copies what is selected.
    getSelection().selectAllChildren(command)
    const copying = navigator.clipboard?.writeText(command.textContent).then(() => true)
    if (await copying?.catch(() => false)) button.textContent = texts.copied
  }
}

// A page that the back button restores may have missed a payment.
addEventListener('pageshow', (event) => event.persisted && location.reload())
if (purchase) resend()
