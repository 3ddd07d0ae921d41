//! Reads the rules, each of which gives a tool or a route its price.

use super::routes::Pattern;
use crate::common::*;

/// More than any token has, so that prices can be compared before the token is known.
const DECIMALS: u8 = 36;

const METHODS: [&str; 17] = [
    "GET",
    "HEAD",
    "POST",
    "PUT",
    "PATCH",
    "DELETE",
    "OPTIONS",
    "QUERY",
    "SEARCH",
    "REPORT",
    "PURGE",
    "PROPFIND",
    "PROPPATCH",
    "MKCOL",
    "LOCK",
    "UNLOCK",
    "LINK",
];

options! {
    /// A value of `prices` that says more than the price. The gate checks all but `description`.
    struct RuleOptions {
        price: Option<Value>,
        pass: Option<Value>,
        discovery: Option<Value>,
        description: Option<String>,
    }
}

pub enum Subject {
    Route(Arc<Pattern>),
    Tool(String),
    OtherTools,
    Resources,
    Prompts,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Cost {
    Free,
    Fixed(U256),
    /// A function gives it, or the gate's own amount, or one payment buys many calls.
    Other,
}

#[apply(to_binding!)]
pub struct GatewayRule {
    /// For metrics, such as `GET /reports/*`.
    pub(super) name: String,
    /// What a message calls it: the flag, or the key in the file.
    pub(super) label: String,
    /// Its key in `prices`, whose value has its options.
    key: Option<String>,
    /// What its flag says that it costs.
    price: Option<String>,
    /// A route's pattern, which names its sales.
    path: Option<String>,
    pub(super) is_free: bool,
    #[serde(skip)]
    pub(super) description: Option<String>,
    #[serde(skip)]
    pub(super) subject: Subject,
    #[serde(skip)]
    pub(super) cost: Cost,
}

/// The rules as they were given.
pub struct Sources {
    pub price_flags: Vec<String>,
    pub free_flags: Vec<String>,
    pub prices: Object,
    pub free: Vec<Setting<String>>,
}

impl Cost {
    /// Whether paying this is surely as good as paying `other`.
    pub fn covers(self, other: Self) -> bool {
        match (self, other) {
            (Self::Fixed(paid), Self::Fixed(price)) => paid >= price,
            _ => other == Self::Free,
        }
    }

    /// The gate refuses a price that cannot be read, in its own words.
    fn of(price: Option<&str>) -> Self {
        let price = price.map(str::trim);
        let digits = price.map(|it| it.trim_end_matches(|c: char| c.is_alphabetic() || c == ' '));
        match digits.and_then(|it| amount::parse(it, DECIMALS).ok()) {
            // What follows may be a mistyped digit, and not the token's symbol.
            Some(U256::ZERO) if digits != price => Self::Other,
            Some(U256::ZERO) => Self::Free,
            Some(units) => Self::Fixed(units),
            None => Self::Other,
        }
    }
}

impl Subject {
    /// Gives the rule's name too. The error completes a sentence about the rule.
    fn parse(text: &str) -> Result<(Self, String), String> {
        let (first, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let (word, path) = if text.starts_with('/') { ("*", text) } else { (first, rest.trim()) };
        let method = word.to_ascii_uppercase();
        let is_any = matches!(method.as_str(), "*" | "ANY" | "ALL");
        if text.is_empty() {
            Err("is empty. Name a tool, or a route such as \"GET /reports/*\"".into())
        } else if word.contains(',') || path.contains(", ") {
            Err("has a comma. Give each tool or route a rule of its own".into())
        } else if text.contains("://") {
            Err("has a URL. Give its path alone, as in \"GET /reports/*\"".into())
        } else if path.is_empty() {
            Self::of_mcp(text).map(|subject| (subject, text.into()))
        } else if !is_any && !METHODS.contains(&method.as_str()) {
            Err(format!(
                "starts with \"{word}\", which is not a method that can be served. A route is like \"GET /reports/*\""
            ))
        } else {
            let name = if is_any { path.into() } else { format!("{method} {path}") };
            let pattern = Pattern::parse((!is_any).then_some(method), path)?;
            Ok((Self::Route(pattern.into()), name))
        }
    }

    fn of_mcp(text: &str) -> Result<Self, String> {
        let is_route = |(start, _): (&str, &str)| METHODS.contains(&start.trim_end_matches(':'));
        Ok(match text.to_ascii_lowercase().trim_end_matches("/*") {
            "*" => Self::OtherTools,
            "resources" => Self::Resources,
            "prompts" => Self::Prompts,
            _ if text.split_once('/').is_some_and(is_route) => {
                return Err("needs a space between its method and its path".into());
            }
            _ if text.ends_with("/*") => return Err("needs a slash before its path".into()),
            _ if text.contains('*') => {
                return Err(
                    "has a * within a name. Name each tool, or all the others with * alone".into(),
                );
            }
            _ => Self::Tool(text.strip_prefix("tool:").unwrap_or(text).into()),
        })
    }

    fn identity(&self) -> String {
        match self {
            Self::Route(pattern) => pattern.identity(),
            Self::Tool(name) => format!("tool:{name}"),
            Self::OtherTools => "*".into(),
            Self::Resources => "resources".into(),
            Self::Prompts => "prompts".into(),
        }
    }
}

impl GatewayRule {
    fn new(label: String, text: &str, cost: Cost) -> Result<Self, Error> {
        let wrong = |problem: &str| Error::config(format!("{label} {problem}."));
        let (subject, name) = Subject::parse(unquoted(text)).map_err(|it| wrong(&it))?;
        let is_free = cost == Cost::Free;
        let mut path = None;
        match &subject {
            Subject::Resources | Subject::Prompts if !is_free => {
                return Err(wrong(
                    "has a price, but only tools are sold. Mark it free, or for a tool of that name put tool: before it",
                ));
            }
            Subject::Route(it)
                if !is_free && matches!(it.method.as_deref(), Some("HEAD" | "OPTIONS")) =>
            {
                return Err(wrong(
                    "has a price, but that method is never charged. Mark it free, or leave it out",
                ));
            }
            Subject::Route(_) => path = name.find('/').map(|at| name[at..].into()),
            _ => {}
        }
        let (key, price, description) = (None, None, None);
        Ok(Self { name, label, key, price, path, is_free, description, subject, cost })
    }

    fn of_price_flag(text: &str) -> Result<Self, Error> {
        let label = format!("--price \"{}\"", text.trim());
        let parts = unquoted(text).rsplit_once('=').filter(|(_, price)| !price.trim().is_empty());
        let Some((subject, price)) = parts else {
            return Err(Error::config(format!(
                "{label} needs a rule and its price, as in get-sum=0.01 or 'GET /reports/*=0.05'."
            )));
        };
        let rule = Self::new(label, subject, Cost::of(Some(price)))?;
        Ok(Self { price: Some(price.trim().into()), ..rule })
    }

    fn of_free(label: String, text: &str) -> Result<Self, Error> {
        if text.rsplit_once('=').is_some_and(|(_, price)| Cost::of(Some(price)) != Cost::Other) {
            return Err(Error::config(format!(
                "{label} has a price. Leave that out, or use --price."
            )));
        }
        Self::new(label, text, Cost::Free)
    }

    fn of_entry(key: String, value: Value) -> Result<Self, Error> {
        let setting = Setting { name: format!("prices[\"{key}\"]"), value };
        if setting.value.is_null() {
            return Err(setting.error("has no value. Give a price such as \"0.05\""));
        }
        let RuleOptions { price, pass, description, .. } =
            match setting.value.is_object() && !setting.is_callback() {
                true => setting.read()?,
                false => RuleOptions { price: Some(setting.value), ..RuleOptions::default() },
            };
        let cost = match Cost::of(price.as_ref().and_then(Value::as_str)) {
            Cost::Fixed(_) if pass.is_some_and(|it| it.is_object()) => Cost::Other,
            cost => cost,
        };
        let rule = Self::new(format!("`{}`", setting.name), &key, cost)?;
        Ok(Self { key: Some(key), description, ..rule })
    }

    /// It looks like a wildcard and is none, so a broader rule may give its goods away.
    pub(super) fn warning(&self) -> Option<String> {
        let path = self.path.as_ref().filter(|_| !self.is_free)?;
        let is_misleading = path.contains("/$") || path.len() > 1 && path.ends_with('/');
        let hint = "is for that very path alone. A wildcard is like /users/:id or /reports/*.";
        is_misleading.then(|| format!("{} {hint}", self.label))
    }

    pub(super) fn pattern(&self) -> Option<&Pattern> {
        if let Subject::Route(pattern) = &self.subject { Some(pattern) } else { None }
    }
}

/// Windows' shell passes single quotes on.
fn unquoted(text: &str) -> &str {
    text.trim().trim_matches('\'').trim()
}

impl Sources {
    /// A flag replaces the file's rule for the same thing.
    pub fn read(self) -> Result<Vec<GatewayRule>, Error> {
        let free_flag = |it: &String| GatewayRule::of_free(format!("--free \"{}\"", it.trim()), it);
        let priced = self.price_flags.iter().map(|it| GatewayRule::of_price_flag(it));
        let mut rules = distinct(priced.chain(self.free_flags.iter().map(free_flag)))?;
        let priced = self.prices.into_iter().map(|(key, value)| GatewayRule::of_entry(key, value));
        let free =
            self.free.iter().map(|it| GatewayRule::of_free(format!("`{}`", it.name), &it.value));
        let flagged: BTreeSet<_> = rules.iter().map(|it| it.subject.identity()).collect();
        let in_file = distinct(priced.chain(free))?.into_iter();
        rules.extend(in_file.filter(|it| !flagged.contains(&it.subject.identity())));

        let [route, tool] =
            [true, false].map(|is| rules.iter().find(|it| it.pattern().is_some() == is));
        match (route, tool) {
            (None, None) => Err(Error::config(
                "There is no rule, so nothing would be served. Add --price get-sum=0.01 for a tool, \
                 or --price 'GET /reports/*=0.05' for a route.",
            )),
            (Some(route), Some(tool)) => Err(Error::config(format!(
                "{} is for an HTTP API, and {} for an MCP server. A gateway serves one or the other: \
                 start a route's path with a slash, or run two gateways.",
                route.label, tool.label
            ))),
            _ => Ok(rules),
        }
    }
}

fn distinct(
    rules: impl Iterator<Item = Result<GatewayRule, Error>>,
) -> Result<Vec<GatewayRule>, Error> {
    let rules = rules.collect::<Result<Vec<_>, _>>()?;
    let mut labels = BTreeMap::new();
    for GatewayRule { subject, label, .. } in &rules {
        if let Some(earlier) = labels.insert(subject.identity(), label) {
            return Err(Error::config(format!(
                "{label} is for the same thing as {earlier}. Keep one."
            )));
        }
    }
    Ok(rules)
}
