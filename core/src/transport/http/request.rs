//! A buyer's request, and the part of it that a payment is bound to.

use super::header;
use crate::common::*;

#[apply(from_binding!)]
pub struct RequestHead {
    pub(super) method: String,
    /// The scheme and host, as the server saw them.
    pub(super) origin: String,
    /// The path and query.
    pub(super) target: String,
    /// The pattern of the route that takes it, such as `/forecast/:city`, if the framework tells.
    #[serde(default)]
    pub(super) route: Option<String>,
    pub(super) headers: Headers,
    /// What earlier middleware has already put on the response.
    #[serde(default)]
    pub(super) response_headers: Headers,
    /// Another gate is running its handler for this request.
    #[serde(default)]
    pub(super) is_behind_gate: bool,
}

/// Read the request's body, and leave it for the handler. A binding hashes it where it lies,
/// because copies of it could fill a Worker's memory.
#[apply(to_binding!)]
pub struct BodyWanted {
    /// Reading may stop anywhere past this.
    max_bytes: u64,
    /// The hash function, as WebCrypto names it.
    hash: &'static str,
    /// Decode it as UTF-8 too.
    as_text: bool,
}

#[apply(from_binding!)]
#[derive(Default)]
pub struct BodyRead {
    /// How many bytes were read.
    length: u64,
    /// Base64 of their hash.
    digest: String,
    pub(super) text: Option<String>,
}

impl RequestHead {
    pub(super) fn is(&self, method: &str) -> bool {
        self.method.eq_ignore_ascii_case(method)
    }

    /// A browser puts HTML first when it navigates. So does Java's client, which also asks for GIFs.
    pub(super) fn is_from_browser(&self) -> bool {
        let accept = header(&self.headers, "accept").unwrap_or_default().to_ascii_lowercase();
        accept.starts_with("text/html") && !accept.contains("json") && !accept.contains("image/gif")
    }
}

impl BodyRead {
    pub(super) async fn ask(
        host: &dyn Host,
        max_bytes: u64,
        as_text: bool,
    ) -> Result<Self, Problem> {
        let wanted = BodyWanted { max_bytes, hash: "SHA-256", as_text };
        let reply = host.call("body", to_raw(&wanted), None).await;
        let read =
            reply.and_then(|it| serde_json::from_str(&it).or(Err(FailureKind::Other.into())));
        match read {
            Ok(Some(Self { length, .. })) if length > max_bytes => {
                let message = format!("A request's body is at most {max_bytes} bytes here.");
                Err(Problem { message, ..ProblemKind::RequestTooLarge.into() })
            }
            Ok(read) => read.ok_or_else(|| ProblemKind::RequestIncomplete.into()),
            Err(failure) => {
                let message = "The request's body could not be read. Put the payment middleware \
                               ahead of whatever consumes it.";
                let kind = ProblemKind::RequestUnreadable;
                host.report(Report::new(kind.code(), message).caused_by(failure));
                Err(kind.into())
            }
        }
    }

    /// Stored payments hold this hash, so the way it is made must never change.
    pub(super) fn fingerprint(&self, method: &str, origin: &str, target: &str) -> B256 {
        hash_parts(&["http", method, origin, target, &self.digest].map(str::as_bytes))
    }
}
