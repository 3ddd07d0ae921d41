//! The MCP binding: `tools/call` over Streamable HTTP.

use super::error::{CallError, CallResult, MerchantRefusal, clamp_retry, retry_after};
use super::items;
use super::operation::UcpOperation;
use super::sender::Sender;
use crate::common::*;

const PROTOCOL_VERSION: &str = "2025-06-18";
const ACCEPT: (&str, Option<&str>) = ("accept", Some("application/json, text/event-stream"));
const INITIALIZE_ID: u64 = 0;
const CALL_ID: u64 = 1;

const INTERNAL_ERROR: i64 = -32603;
const SERVER_ERROR: i64 = -32000;
const INVALID_REQUEST: i64 = -32600;
/// Errors that come before a tool runs: bad JSON, request, method, arguments, and UCP discovery.
const BEFORE_RUNNING: [i64; 5] = [-32700, INVALID_REQUEST, -32601, -32602, -32001];

pub(super) async fn call(sender: &Sender<'_>, operation: &UcpOperation<'_>) -> CallResult<Value> {
    let message = tool_call(operation, &sender.profile_url);
    let key = ("idempotency-key", operation.idempotency_key.as_deref());
    // Most merchants keep no session, so the handshake is left until one asks for it.
    let mut response =
        sender.send("POST", &sender.endpoint, &[ACCEPT, key], Some(&message)).await?;
    if wants_session(&response)
        && let Some([id, version]) = open_session(sender).await
    {
        let [id, version] = session_headers(&id, &version);
        let headers = [ACCEPT, key, id, version];
        let answer = sender.send("POST", &sender.endpoint, &headers, Some(&message)).await;
        let _ = sender.send("DELETE", &sender.endpoint, &[id, version], None).await;
        response = answer?;
    }
    read_reply(&response, sender.to.host.now())
}

fn tool_call(operation: &UcpOperation, profile_url: &str) -> Value {
    let mut arguments = json!({"meta": {"ucp-agent": {"profile": profile_url}}});
    if let Some(key) = &operation.idempotency_key {
        arguments["meta"]["idempotency-key"] = key.as_str().into();
    }
    if let Some(id) = operation.id {
        arguments["id"] = id.into();
    }
    if let Some(body) = &operation.body {
        arguments["checkout"] = body.clone();
    }
    let params = json!({"name": operation.kind.to_string(), "arguments": arguments});
    json!({"jsonrpc": "2.0", "id": CALL_ID, "method": "tools/call", "params": params})
}

/// How the official SDKs turn away a request that has no session, before any tool runs.
fn wants_session(response: &HttpResponse) -> bool {
    response.status == 400 && {
        let error = &message_in(response, CALL_ID)["error"];
        matches!(error["code"].as_i64(), Some(SERVER_ERROR | INVALID_REQUEST))
            && error["data"].is_null()
    }
}

/// Gives the session's id and protocol version.
async fn open_session(sender: &Sender<'_>) -> Option<[String; 2]> {
    let params = json!({
        "protocolVersion": PROTOCOL_VERSION,
        "capabilities": {},
        "clientInfo": {"name": "farebox", "version": env!("CARGO_PKG_VERSION")},
    });
    let hello =
        json!({"jsonrpc": "2.0", "id": INITIALIZE_ID, "method": "initialize", "params": params});
    let response = sender.send("POST", &sender.endpoint, &[ACCEPT], Some(&hello)).await.ok()?;
    let agreed = &message_in(&response, INITIALIZE_ID)["result"]["protocolVersion"];
    let session = [response.header("mcp-session-id")?, agreed.as_str()?];
    let ready = json!({"jsonrpc": "2.0", "method": "notifications/initialized"});
    let [id, version] = session_headers(session[0], session[1]);
    sender.send("POST", &sender.endpoint, &[ACCEPT, id, version], Some(&ready)).await.ok()?;
    Some(session.map(String::from))
}

fn session_headers<'a>(id: &'a str, version: &'a str) -> [(&'a str, Option<&'a str>); 2] {
    [("mcp-session-id", Some(id)), ("mcp-protocol-version", Some(version))]
}

/// The answer to request `id`, from a JSON body or an event stream, or `null`.
fn message_in(response: &HttpResponse, id: u64) -> Value {
    if !response.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
        return serde_json::from_str(&response.body).unwrap_or_default();
    }
    let stream = response.body.replace("\r\n", "\n");
    let mut messages = stream.split("\n\n").filter_map(|event| {
        let data: Vec<_> = event.lines().filter_map(|line| line.strip_prefix("data:")).collect();
        serde_json::from_str::<Value>(&data.join("\n")).ok()
    });
    messages.find(|message| message["id"] == id && message["method"].is_null()).unwrap_or_default()
}

fn read_reply(response: &HttpResponse, now: Millis) -> CallResult<Value> {
    let message = message_in(response, CALL_ID);
    let (error, result) = (&message["error"], &message["result"]);
    let is_success = (200..300).contains(&response.status);
    if error.is_null() && is_success {
        let texts = items(&result["content"]).iter().filter_map(|block| block["text"].as_str());
        let parsed = texts.filter_map(|text| serde_json::from_str(text).ok());
        let mut bodies = result.get("structuredContent").cloned().into_iter().chain(parsed);
        return bodies.find(Value::is_object).ok_or(CallError::UNREADABLE);
    }

    let mut refusal = MerchantRefusal::read(response.status, &error["data"]);
    if refusal.messages.is_empty() {
        refusal.messages = MerchantRefusal::read(response.status, error).messages;
    }
    let asked_wait = error["data"]["retry_after"].as_u64().map(clamp_retry);
    let retry_after_seconds = retry_after(response, now).or(asked_wait);
    let code = error["code"].as_i64().unwrap_or_default();
    Err(match response.status {
        // Here it means the endpoint or the session, and says nothing of the checkout.
        404 | 410 => CallError::Refused(refusal),
        _ if code == INTERNAL_ERROR => CallError::Unknown { retry_after_seconds },
        _ if !is_success => CallError::from_status(refusal, retry_after_seconds),
        _ if retry_after_seconds.is_some() => CallError::Unknown { retry_after_seconds },
        _ if BEFORE_RUNNING.contains(&code) || refusal.code.is_some() => refusal.classify_by_code(),
        _ => CallError::UNREADABLE,
    })
}
