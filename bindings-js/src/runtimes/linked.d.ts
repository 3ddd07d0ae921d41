// Names that the build script links anew for each entry point.

declare module '#runtime' {
  export const runtime: import('../engine.js').Runtime
}

/** The JavaScript that wasm-bindgen writes for the entry's wasm variant. It serves one instance. */
declare module '#glue' {
  type Glue = import('../engine.js').Engine & {
    initSync(source: { module: WebAssembly.Module }): void
    default(source: { module_or_path: WebAssembly.Module }): Promise<void>
  }
  export function newGlue(): Glue
}

declare module '#wasm' {
  const module: WebAssembly.Module
  export default module
}

/** The variant's wasm, as base64 of Brotli. */
declare module '#packed-wasm' {
  const packed: string
  export default packed
}

/** The path of the variant's wasm, from the entry file. */
declare const WASM_PATH: string

/** Whether the entry tries the addon before the wasm. */
declare const PREFER_ADDON: boolean
