//! What only the host language knows of an option: the values that its binding turns into JSON,
//! and the arguments that it makes for a function.

use super::schema::{Definition, Shape};
use anyhow::{Result, ensure};

/// A place, and its type in TypeScript and in Python. The place is a definition's name, or the end
/// of a path such as `Owner.member.argument`. `{}` is the type that Rust gives, and an empty type
/// leaves a member out. TypeScript's `Native` is `option-values.ts`.
const NATIVES: &[(&str, &str, &str)] = &[
    // Values.
    ("Url", "{} | URL", "{}"),
    ("Money", "{}", "{} | Decimal"),
    ("Expiry", "{} | Date", "{} | datetime"),
    ("Moment", "{} | Date", "{} | date"),
    ("WebhookOptions.url", "{}", "object"),
    ("CustomChain.id", "{} | bigint", "{}"),
    ("FacilitatorOptions.minAmount", "{}", "Money"),
    ("PaymentPolicy.tokens", "readonly (TokenOption | (CustomToken & Native.OnChain))[]", "{}"),
    ("Discovery.bodyType", "'json' | 'form-data' | 'text'", "{}"),
    (".x402Version", "1 | 2", "Literal[1, 2] | None"),
    // Those that are often absent from the environment.
    (".rpcUrl", "{}", "{} | None"),
    (".origin", "{}", "{} | None"),
    (".resourceUrl", "{} | URL", "{} | None"),
    (".apiKey", "{}", "{} | None"),
    (".apiKeyId", "{} | undefined", "{}"),
    (".apiKeySecret", "{} | undefined", "{}"),
    ("GateOptions.facilitator", "{} | URL", "{} | Facilitator | None"),
    // Objects of the user's own classes, or of a library's.
    ("Key", "{}", "object"),
    ("Keys", "{}", "object"),
    ("SignerOptions", "Native.EvmSigner", "object"),
    ("SolanaSignerOptions", "Native.SolanaSigner | Native.SolanaKey", "object"),
    ("Driver", "Native.PaymentDriver", "PaymentDriver | Mapping[str, Any]"),
    ("CheckoutOptions.paymentHandlers", "{}", "Sequence[OwnHandler | object]"),
    ("MerchantCredentials", "Native.MerchantCredentials", "object"),
    ("FacilitatorHeaders", "Native.HeaderSource", "{}"),
    // Functions.
    (
        "RouteOptions.price",
        "Native.PriceOf<Native.PricedRequest>",
        "Money | Callable[[PricedRequest], Money | Awaitable[Money]]",
    ),
    ("AgentOptions.price", "Native.CallPrice<{ parts: Native.A2APart[] }>", "{}"),
    (
        "PriceOption",
        "Native.CallPrice<Record<string, unknown>>",
        "{} | Callable[[dict[str, Any], PriceContext], Money | Awaitable[Money]]",
    ),
    (".fulfill", "Native.AgentFulfill", "Callable[[A2AFulfillContext], object] | None"),
    (".settleAmount", "Native.SettleAmount", "{}"),
    (".supported.reply", "{ kinds: readonly object[] }", "{}"),
    (".createCredential.argument", "Native.CredentialRequest", "{}"),
    (".createCredential.reply", "Native.CredentialAnswer", "{}"),
    (".revoke.argument", "{ reference: string }", "{}"),
    // The binding fills in the one, and the core refuses the other.
    (".createdAt", "", ""),
    (".allowUnknownTokens", "", ""),
];

/// For type checkers only, as these modules import the options.
pub const PYTHON_IMPORTS: &str = "if TYPE_CHECKING:
    from datetime import date, datetime
    from decimal import Decimal
    from .._prices import PriceContext
    from .._route import PricedRequest
    from ..a2a import A2AFulfillContext
    from ..facilitator import Facilitator
    from ..payment_driver import PaymentDriver
";

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    TypeScript,
    Python,
}

/// Otherwise, renaming a Rust type would silently narrow what users may write.
pub fn check(options: &[Definition]) -> Result<()> {
    let mut places = Vec::from_iter(options.iter().map(|it| it.name.clone()));
    for Definition { name, shape, .. } in options {
        let Shape::Object(fields) = shape else { continue };
        for part in ["", ".argument", ".reply"] {
            places.extend(fields.iter().map(|field| format!("{name}.{}{part}", field.name)));
        }
    }
    for (key, ..) in NATIVES {
        ensure!(places.iter().any(|it| is_at(key, it)), "natives.rs names {key}, which is gone.");
    }
    Ok(())
}

fn is_at(key: &str, place: &str) -> bool {
    key == place || (key.starts_with('.') && place.ends_with(key))
}

pub fn template(place: &str, language: Language) -> &'static str {
    match (NATIVES.iter().find(|(key, ..)| is_at(key, place)), language) {
        (None, _) => "{}",
        (Some((_, native, _)), Language::TypeScript) | (Some((.., native)), Language::Python) => {
            native
        }
    }
}
