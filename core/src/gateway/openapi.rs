//! The OpenAPI document, whose `x-payment-info` tells a buyer the prices before it asks.

use super::Gateway;
use super::routes::Pattern;
use super::rule::GatewayRule;
use crate::common::*;
use crate::wire::UPTO;

/// What a rule for any method is listed under. OpenAPI has words for only these and `head`.
const METHODS: [&str; 6] = ["get", "post", "put", "patch", "delete", "options"];

#[apply(from_binding!)]
pub struct GatewayCatalogue {
    pub(super) origin: String,
    pub(super) title: Option<String>,
    pub(super) entries: Vec<GatewayEntry>,
}

/// A route, or a tool that the upstream has.
#[apply(from_binding!)]
pub struct GatewayEntry {
    pub(super) rule: usize,
    pub(super) tool: Option<String>,
    /// The gate's price tags. None if it is free.
    pub(super) accepts: Vec<GatewayPriceTag>,
}

#[apply(from_binding!)]
pub struct GatewayPriceTag {
    scheme: String,
    network: String,
    asset: String,
    symbol: Option<String>,
    amount: Option<String>,
    amount_formatted: Option<String>,
}

impl Gateway {
    pub fn openapi(&self, catalogue: &GatewayCatalogue) -> Value {
        let mut paths = json!({});
        if self.plan.is_mcp {
            let summary = "MCP over Streamable HTTP. A paid tool answers with its x402 challenge.";
            let offers = catalogue.entries.iter().flat_map(GatewayEntry::offers).collect();
            paths["/mcp"]["post"] = operation(summary, offers);
        }
        for entry in &catalogue.entries {
            let Some(rule) = self.plan.rules.get(entry.rule) else { continue };
            if let Some(pattern) = rule.pattern() {
                add_route(&mut paths, rule, pattern, entry);
            }
        }
        json!({
            "openapi": "3.1.0",
            "info": {"title": catalogue.title.as_deref().unwrap_or("Paid API"), "version": "1"},
            "servers": [{"url": catalogue.origin}],
            "paths": paths,
        })
    }
}

fn add_route(paths: &mut Value, rule: &GatewayRule, pattern: &Pattern, entry: &GatewayEntry) {
    // OpenAPI has no word for the rest of a path, so that is one more parameter.
    let tail = pattern.has_tail.then_some("rest.of.path");
    let names: Vec<&str> = pattern.parameters.iter().map(String::as_str).chain(tail).collect();
    let mut blanks = names.iter().map(|it| format!("{{{it}}}"));
    let parts = pattern.parts.iter().map(|it| it.as_ref().map(|it| it.spelling.clone()));
    let mut parts: Vec<String> = parts.filter_map(|it| it.or_else(|| blanks.next())).collect();
    parts.extend(blanks);
    let parameter = |name: &&str| json!({"name": name, "in": "path", "required": true, "schema": {"type": "string"}});

    let own = pattern.method.as_ref().map(|it| it.to_ascii_lowercase());
    let methods = match own.as_deref() {
        Some(method) if method == "head" || METHODS.contains(&method) => vec![method],
        Some(_) => return,
        None => METHODS[..5].to_vec(),
    };
    let item = &mut paths[format!("/{}", parts.join("/"))];
    item["parameters"] = names.iter().map(parameter).collect();
    for method in methods {
        // A rule that names its method comes before one for any.
        if own.is_some() || item.get(method).is_none() {
            item[method] =
                operation(rule.description.as_ref().unwrap_or(&rule.name), entry.offers());
        }
    }
}

fn operation(summary: &str, offers: Vec<Value>) -> Value {
    let mut operation = json!({"summary": summary, "responses": {"200": {"description": "OK"}}});
    if !offers.is_empty() {
        operation["responses"]["402"] = json!({"description": "Payment Required"});
        operation["x-payment-info"] = json!({"offers": offers});
    }
    operation
}

impl GatewayEntry {
    fn offers(&self) -> Vec<Value> {
        let offer = |tag: &GatewayPriceTag| {
            let GatewayPriceTag { scheme, network, asset, .. } = tag;
            let (token, is_ceiling) = (tag.symbol.as_ref().unwrap_or(asset), scheme == UPTO);
            let price = match &tag.amount_formatted {
                Some(amount) if is_ceiling => format!("Up to {amount} {token}"),
                Some(amount) => format!("{amount} {token}"),
                None => format!("A varying amount of {token}"),
            };
            let tool = self.tool.as_ref().map(|it| format!(" for {it}")).unwrap_or_default();
            json!({
                "intent": if scheme == "batch-settlement" { "session" } else { "charge" },
                "method": "x402",
                "amount": tag.amount.as_ref().filter(|_| !is_ceiling),
                "currency": asset,
                "description": format!("{price}{tool}, by {scheme} on {network}"),
            })
        };
        self.accepts.iter().map(offer).collect()
    }
}
