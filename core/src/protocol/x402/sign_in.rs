//! The `sign-in-with-x` extension, by which the holder of a pass returns.

use crate::chain::sign_in::{domain_of, kind_on};
use crate::common::*;
use crate::gate::PassOffer;

/// `pass` is our own member. The schema is short, since all this travels in a header.
pub fn extension(host: &dyn Host, pass: &PassOffer, offers: &[Terms]) -> Value {
    let mut chains = Vec::new();
    for Terms { network, .. } in offers {
        let chain = json!({"chainId": network, "type": kind_on(network)});
        if !chains.contains(&chain) {
            chains.push(chain);
        }
    }
    let required = [
        "domain",
        "address",
        "uri",
        "version",
        "chainId",
        "type",
        "nonce",
        "issuedAt",
        "signature",
    ];
    let terms =
        crate::wire::PassTerms { id: pass.id.clone(), seconds: pass.seconds, calls: pass.calls };
    json!({
        "info": {
            "domain": domain_of(&pass.origin),
            "uri": pass.origin,
            "version": "1",
            "nonce": random_id(host),
            "issuedAt": iso_time(host.now()),
        },
        "supportedChains": chains,
        "schema": {"type": "object", "required": required},
        "pass": terms,
    })
}
