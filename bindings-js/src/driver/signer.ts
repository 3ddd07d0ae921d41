type Hex = `0x${string}`
type Signed = string | PromiseLike<string>

/**
 * An account that signs for itself: a viem account, or your own wrapper of a key service, for
 * which `address` and `sign` are enough. The core checks every signature against `address`.
 */
export interface EvmSigner {
  address: string
  /** Gives `r ‖ s` in hex, with or without `v`. */
  sign?: ((request: { hash: Hex }) => Signed) | undefined
  /** Gets `{ domain, types, primaryType, message }`. */
  signTypedData?: ((typedData: never) => Signed) | undefined
  /** Gets an EIP-1559 transaction in viem's form, and gives it signed and serialized. */
  signTransaction?: ((transaction: never) => Signed) | undefined
  signMessage?: ((request: { message: string }) => Signed) | undefined
}

/** A `Wallet` or an `HDNodeWallet` of ethers 6. */
export interface EthersWallet {
  address: string
  signingKey: { sign(hash: Hex): { serialized: string } }
}

const METHODS = ['sign', 'signTypedData', 'signTransaction', 'signMessage'] as const

type Transaction = Record<'gas' | 'maxFeePerGas' | 'maxPriorityFeePerGas' | 'value', string>

export function isEvmSigner(value: object): value is EvmSigner {
  const signer = value as Partial<EvmSigner>
  const canSign = METHODS.some((name) => typeof signer[name] === 'function')
  return canSign && typeof signer.address === 'string' && /^\s*0x/i.test(signer.address)
}

/** Only what the core uses. An account's other members can hold or reveal its key. */
export function signerOptions(signer: EvmSigner): [string, unknown][] {
  // An ethers wallet's methods have viem's names and take other arguments.
  const { signingKey } = signer as Partial<EthersWallet>
  if (typeof signingKey?.sign === 'function') {
    const sign = ({ hash }: { hash: Hex }) => signingKey.sign(hash).serialized
    return Object.entries({ address: signer.address, sign })
  }
  const signTransaction = (transaction: Transaction) =>
    signer.signTransaction?.({
      ...transaction,
      type: 'eip1559',
      gas: BigInt(transaction.gas),
      maxFeePerGas: BigInt(transaction.maxFeePerGas),
      maxPriorityFeePerGas: BigInt(transaction.maxPriorityFeePerGas),
      value: BigInt(transaction.value),
    } as never)
  const method = (name: (typeof METHODS)[number]): [string, unknown] => [
    name,
    name === 'signTransaction' ? signTransaction : signer[name]?.bind(signer),
  ]
  const offered = METHODS.filter((name) => typeof signer[name] === 'function')
  return [['address', signer.address], ...offered.map(method)]
}
