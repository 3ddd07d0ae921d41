// Next would otherwise ask a registry for advisories. Farebox needs no setting.
export default { experimental: { agentUpgrade: false } }
