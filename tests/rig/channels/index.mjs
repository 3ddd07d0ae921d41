// Apart from the rig's index, so that other tests do not wait for Express to load.
export { channelBuyer } from './buyer.mjs'
export { COLLECTORS } from './contract.mjs'
export { pythonChannelBuyer } from './python-buyer.mjs'
export { startChannelSeller } from './seller.mjs'
