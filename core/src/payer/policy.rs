//! The owner's rules: whom the payer may pay, until when, and how much.

use super::asset::{DOLLARS, LEDGER_DECIMALS, denomination_of};
use super::errors::quoted;
use super::seller::Seller;
use super::{Allowed, AllowedChain, Choice, PaymentPolicy, PolicyRefusal, PolicyRule};
use crate::common::*;
use crate::limits::{Amount, Limit, LimitRefusal, Measure, Span};

type GivenLimit = fn(&PaymentPolicy) -> Option<&Setting>;

/// Each limit's option, in the order in which they are checked.
const LIMITS: [(&str, PolicyRule, GivenLimit); 6] = [
    ("maxAmount", PolicyRule::MaxAmount, |it| it.max_amount.as_deref()),
    ("maxTotal", PolicyRule::MaxTotal, |it| it.max_total.as_deref()),
    ("maxTotalPerDenom", PolicyRule::MaxTotalDenom, |it| it.max_total_per_denom.as_deref()),
    ("maxPayments", PolicyRule::MaxPayments, |it| it.max_payments.as_deref()),
    ("windowTotal", PolicyRule::WindowTotal, |it| it.window_total.as_deref()),
    ("maxPaymentsPerWindow", PolicyRule::WindowCount, |it| it.max_payments_per_window.as_deref()),
];

pub(super) struct Policy {
    pub limits: Vec<Limit>,
    /// Of the allowed tokens, in their order.
    pub denominations: Vec<String>,
    pub max_validity_seconds: u64,
    hosts: Option<Vec<String>>,
    recipients: Option<Vec<String>>,
    expires_at: Option<Millis>,
    ttl: Option<Millis>,
    /// A Worker's clock stands at zero while it starts, so there this is the first use.
    created_at: spin::Once<Millis>,
}

impl Policy {
    pub fn new(
        rules: &PaymentPolicy,
        chains: &[AllowedChain],
        created_at: Option<Millis>,
    ) -> Result<Self, Error> {
        let mut denominations = Vec::new();
        for asset in chains.iter().flat_map(|chain| &chain.assets) {
            if !denominations.contains(&asset.denomination()) {
                denominations.push(asset.denomination());
            }
        }
        if let Some(unknown) = rules.allow_unknown_tokens.as_ref().filter(|it| it.value != false) {
            return Err(unknown.error(
                "would let a seller choose a token's decimals. List the token in `policy.tokens`, \
                 with its `address` and `decimals`",
            ));
        }
        let (hosts, recipients) = (rules.hosts.as_ref(), rules.recipients.as_ref());
        let hosts = hosts.map(|list| list.0.iter().map(|it| read_host(it)).collect());
        let recipients =
            recipients.map(|list| list.0.iter().map(|it| read_recipient(it, chains)).collect());
        Ok(Self {
            limits: read_limits(rules, &denominations)?,
            denominations,
            max_validity_seconds: rules.max_validity_seconds.map_or(600, |it| it.0),
            hosts: hosts.transpose()?,
            recipients: recipients.transpose()?,
            expires_at: rules.expires_at.as_deref().map(read_moment).transpose()?,
            ttl: rules.ttl_seconds.map(|seconds| seconds.0 * 1000),
            created_at: created_at.filter(|at| *at > 0).map_or(spin::Once::new(), Into::into),
        })
    }

    pub fn ends_at(&self, now: Millis) -> Option<Millis> {
        let created_at = *self.created_at.call_once(|| now);
        self.ttl.map(|ttl| created_at.saturating_add(ttl)).into_iter().chain(self.expires_at).min()
    }

    pub fn check_time(&self, now: Millis) -> Allowed<()> {
        let Some(end) = self.ends_at(now).filter(|end| *end <= now) else { return Ok(()) };
        let message = format!("The permission to spend ended at {}.", iso_time(end));
        Err(PolicyRule::SessionExpired.refuses(message))
    }

    /// `host` is where the request went. What a challenge says of itself does not count.
    pub fn check_host(&self, host: Option<&str>) -> Allowed<()> {
        let Some(patterns) = &self.hosts else { return Ok(()) };
        let message = match host {
            Some(host) if patterns.iter().any(|pattern| matches(pattern, host)) => return Ok(()),
            Some(host) => format!("{} is not in `policy.hosts`.", quoted(host)),
            None => "`policy.hosts` is set, and this seller's host is not known. Give the call a \
                     `seller`."
                .into(),
        };
        Err(PolicyRule::Host.refuses(message))
    }

    pub fn check_recipient(&self, account: &String) -> Allowed<()> {
        if self.recipients.as_ref().is_none_or(|allowed| allowed.contains(account)) {
            return Ok(());
        }
        Err(PolicyRule::Recipient.refuses(format!("{account} is not in `policy.recipients`.")))
    }

    /// Those that a payment in this denomination is held to.
    pub fn limits_for(&self, denomination: &str) -> Vec<Limit> {
        let applies = |limit: &&Limit| unit_of(limit).is_none_or(|unit| unit == denomination);
        self.limits.iter().filter(applies).cloned().collect()
    }

    pub fn total_for(&self, denomination: &str) -> Amount {
        self.least(Span::Total, denomination)
    }

    /// The largest single payment.
    pub fn most_for(&self, denomination: &str) -> Amount {
        self.least(Span::Each, denomination)
    }

    fn least(&self, span: Span, denomination: &str) -> Amount {
        let applies = |it: &&Limit| it.span == span && unit_of(it) == Some(denomination);
        self.limits.iter().filter(applies).map(|limit| limit.max).min().unwrap_or(0)
    }
}

pub(super) fn unit_of(limit: &Limit) -> Option<&str> {
    match &limit.measure {
        Measure::Money(unit) => Some(unit),
        Measure::Count => None,
    }
}

pub(super) fn rule_of(limit: &Limit) -> PolicyRule {
    let found = LIMITS.iter().find(|(name, ..)| *name == limit.name);
    found.map_or(PolicyRule::MaxTotal, |(_, rule, _)| *rule)
}

/// A quantity of what the limit measures: whole tokens, or payments.
pub(super) fn figure(limit: &Limit, quantity: Amount) -> String {
    amount::format(U256::from(quantity), if unit_of(limit).is_some() { LEDGER_DECIMALS } else { 0 })
}

pub(super) fn over_limit(refusal: &LimitRefusal, choice: &Choice) -> PolicyRefusal {
    let Choice { asset, offer, .. } = choice;
    let symbol = asset.symbol.as_ref().unwrap_or(&asset.address);
    let price = format!("{} {symbol}", amount::format(offer.amount, asset.decimals));
    let (usage, limit) = (&refusal.usage, &refusal.usage.limit);
    let (name, unit) = (&limit.name, unit_of(limit).unwrap_or("payments"));
    let (max, remaining) = (figure(limit, limit.max), figure(limit, usage.remaining));
    let mut message = match limit.span {
        Span::Each => format!("{price} is more than `policy.{name}`, which is {max} {unit}."),
        _ => format!("{price} would pass `policy.{name}`: {remaining} of {max} {unit} left."),
    };
    if usage.reserved > 0 {
        message += &format!(" Unresolved payments hold {}.", figure(limit, usage.reserved));
    }
    if usage.locked > 0 {
        let locked = figure(limit, usage.locked);
        message += &format!(" Channels lock {locked}, which `closeChannels` gets back.");
    }
    PolicyRefusal { rule: rule_of(limit), message, remaining: Some(remaining) }
}

fn read_limits(rules: &PaymentPolicy, denominations: &[String]) -> Result<Vec<Limit>, Error> {
    let seconds = rules.window_seconds.as_ref();
    let mut limits = Vec::new();
    for (name, rule, given) in LIMITS {
        let Some(setting) = given(rules) else { continue };
        let no_window = || setting.error("needs `policy.windowSeconds`, such as 86400 for a day");
        let span = match rule {
            PolicyRule::MaxAmount => Span::Each,
            PolicyRule::WindowTotal | PolicyRule::WindowCount => {
                Span::Rolling(seconds.ok_or_else(no_window)?.value.0 * 1000)
            }
            _ => Span::Total,
        };
        if matches!(rule, PolicyRule::MaxPayments | PolicyRule::WindowCount) {
            limits.push(Limit::count(name, setting.integer(0, (1 << 53) - 1)?.into(), span));
            continue;
        }
        for (unit, max) in read_amounts(setting, denominations)? {
            limits.push(Limit::money(name, max, &unit, span));
        }
    }
    let has_window = limits.iter().any(|limit| matches!(limit.span, Span::Rolling(_)));
    if let Some(seconds) = seconds.filter(|_| !has_window) {
        return Err(seconds.error("needs `policy.windowTotal` or `policy.maxPaymentsPerWindow`"));
    }
    for unit in denominations {
        complete(&mut limits, unit)?;
    }
    limits.sort_by_key(rule_of);
    Ok(limits)
}

/// No denomination goes without a limit on each payment and on the total. Only for dollars do we
/// know what a cautious one is.
fn complete(limits: &mut Vec<Limit>, unit: &str) -> Result<(), Error> {
    const DOLLAR: Amount = 10u128.pow(LEDGER_DECIMALS as u32);
    for (name, span, dollars) in
        [("maxAmount", Span::Each, DOLLAR / 10), ("maxTotal", Span::Total, DOLLAR)]
    {
        if limits.iter().any(|limit| limit.span == span && unit_of(limit) == Some(unit)) {
            continue;
        }
        if unit != DOLLARS {
            return Err(Error::config(format!(
                "`policy.{name}` has no default for {unit}. Set it, as in {{ \"{unit}\": \"0.01\" }}."
            )));
        }
        limits.push(Limit::money(name, dollars, unit, span));
    }
    Ok(())
}

/// Reads one amount, or an object with one for each denomination.
pub(super) fn read_amounts(
    setting: &Setting,
    units: &[String],
) -> Result<Vec<(String, Amount)>, Error> {
    let listed = units.join(", ");
    let given = match (setting.value.as_object(), units) {
        (Some(amounts), _) => Vec::from_iter(amounts.iter().map(|(key, value)| {
            let name = format!("{}.{key}", setting.name);
            (denomination_of(key), Setting { name, value: value.clone() })
        })),
        (None, [unit]) => vec![(unit.clone(), setting.clone())],
        (None, _) => {
            return Err(setting.error(format!(
                "is one amount, but the tokens are counted in {listed}. Give an object with an \
                 amount for each"
            )));
        }
    };
    let read = |(unit, setting): (String, Setting)| {
        if !units.contains(&unit) {
            return Err(setting.error(format!("fits no token. They are counted in {listed}")));
        }
        let max = read_decimal(&setting, &unit, LEDGER_DECIMALS)?;
        // A price too large to count saturates, and must still be over every limit.
        let max = Amount::try_from(max).ok().filter(|max| *max < Amount::MAX);
        Ok((unit, max.ok_or_else(|| setting.error("is too large"))?))
    };
    given.into_iter().map(read).collect()
}

/// Reads `0.05`, `$0.05` or `0.05 USDC` as an amount of `unit`.
pub(super) fn read_decimal(setting: &Setting, unit: &str, decimals: u8) -> Result<U256, Error> {
    if setting.value.is_number() {
        return Err(setting.error(
            "must be a string in whole tokens, such as \"0.10\". A number cannot hold money exactly",
        ));
    }
    let text = setting.text()?;
    if text.starts_with('$') && unit != DOLLARS {
        return Err(setting.error(format!("is in dollars, but must be in {unit}")));
    }
    let (number, symbol) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let number = if denomination_of(symbol) == unit { number } else { &text };
    amount::parse(number, decimals).map_err(|error| setting.error(error))
}

fn read_moment(setting: &Setting) -> Result<Millis, Error> {
    // Anything smaller is a time in seconds.
    let moment = setting.integer(100_000_000_000, u64::MAX);
    moment.map_err(|_| setting.error("must be a date object, or Unix time in milliseconds"))
}

fn read_recipient(account: &Setting, chains: &[AllowedChain]) -> Result<String, Error> {
    let readings = chains.iter().map(|chain| chain.wallet.read_account(account));
    readings
        .reduce(|first, next| first.or_else(|error| next.or(Err(error))))
        .unwrap_or_else(|| Err(account.error("is on none of `policy.chains`")))
}

fn read_host(setting: &Setting) -> Result<String, Error> {
    let text = setting.text()?;
    let url = if text.contains("://") { text } else { format!("https://{text}") };
    let is_origin = fluent_uri::Uri::parse(url.as_str())
        .is_ok_and(|url| url.path().as_str().len() <= 1 && !url.has_query());
    let is_pattern = |host: &String| !host.trim_start_matches("*.").contains('*');
    Seller::read(Some(&url)).host.filter(|host| is_origin && is_pattern(host)).ok_or_else(|| {
        setting.error(
            "must be a host name in ASCII with no path, such as \"api.example.com\" or \
             \"*.example.com\"",
        )
    })
}

/// A pattern without a port allows any. `*.example.com` includes `example.com`.
fn matches(pattern: &str, host: &str) -> bool {
    let fits = |host: &str| match pattern.strip_prefix("*.") {
        Some(parent) => host == parent || host.ends_with(&pattern[1..]),
        None => host == pattern,
    };
    let without_port = host.rsplit_once(':').filter(|(_, port)| port.parse::<u16>().is_ok());
    fits(host) || without_port.is_some_and(|(name, _)| fits(name))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn hosts_match_by_whole_labels() {
        for (pattern, url, allowed) in [
            ("*.Example.com", "https://example.com/a b", true),
            ("*.example.com", "https://A.b.example.com.:8443/?q=|", true),
            ("*.example.com", "https://notexample.com", false),
            ("example.com", "https://example.com@other.test/", false),
            ("example.com", "https://example.com.other.test/", false),
            ("example.com", "https://other.test#@example.com", false),
            (" https://example.com/ ", "https://example.com:443", true),
            ("localhost:3000", "http://localhost:3001", false),
            ("[::1]", "http://[::1]:80/", true),
        ] {
            let pattern = read_host(&Setting { name: String::new(), value: pattern.into() });
            let host = Seller::read(Some(url)).host.unwrap();
            assert_eq!(matches(&pattern.unwrap(), &host), allowed, "{url}");
        }
    }
}
