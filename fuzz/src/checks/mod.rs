//! Each `check` panics if a property is broken, and says whether the core believed the input.

pub mod amount;
pub mod challenge;
pub mod evm_reply;
pub mod facilitator_reply;
pub mod json;
pub mod payment;
pub mod solana_reply;
pub mod ucp_reply;
pub mod voucher;

#[cfg(test)]
mod tests {
    use super::*;
    use std::fs;

    /// A seed that the core turns away would leave most of a parser unfuzzed.
    #[test]
    fn every_seed_is_believed() {
        for (target, check) in [
            ("amount", amount::check as fn(&str) -> bool),
            ("challenge", challenge::check),
            ("evm_reply", evm_reply::check),
            ("facilitator_reply", facilitator_reply::check),
            ("json", json::check),
            ("payment", payment::check),
            ("solana_reply", solana_reply::check),
            ("ucp_reply", ucp_reply::check),
            ("voucher", voucher::check),
        ] {
            for seed in fs::read_dir(format!("seeds/{target}")).unwrap() {
                let path = seed.unwrap().path();
                assert!(check(&fs::read_to_string(&path).unwrap()), "{}", path.display());
            }
        }
    }
}
