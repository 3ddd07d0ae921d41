//! A router's redirect to the same URL with or without its trailing slash, which serves nothing.

use super::{Reply, header, url};
use crate::common::*;
use crate::wire::slash_twin;
use percent_encoding::percent_decode_str;

/// The redirect as the buyer gets it, if `reply` is one. `origins` are the names of this server.
///
/// Of the handler's response only `Location` is kept, since the buyer may not have paid yet.
pub(super) fn to_twin(
    reply: &Reply,
    method: &str,
    origins: [&str; 2],
    target: &str,
) -> Option<Reply> {
    let status = match (reply.status, method) {
        (307 | 308, _) | (301 | 302, "GET") => reply.status,
        // Clients answer a 301 with a GET, for which the payment is no good. A 302 asks for that:
        // the work is done.
        (301, _) => 308,
        _ => return None,
    };
    let location = header(&reply.headers, "location")?;
    let path = url::path(target);
    let led_to = url::resolve(location, origins, &path)?;
    let twin = slash_twin(&path);
    // The payment is good for one spelling, and routers respell. `/.` keeps `//a` from being a host.
    let respelt = if twin.starts_with("//") { format!("/.{twin}") } else { twin.clone() };
    let location = if led_to == twin { location } else { &respelt };
    let reply = Reply::empty(status).with("location", location).with("content-length", "0");
    // Each framework percent-encodes different characters.
    let is_twin = percent_decode_str(&led_to).eq(percent_decode_str(&twin));
    is_twin.then(|| reply.with_status_of(&ProblemKind::RunFailed.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn status_for(method: &str, target: &str, status: u16, location: &str) -> Option<u16> {
        let reply = Reply::empty(status).with("location", location);
        let origins = ["http://inner:3000", "https://shop.example"];
        to_twin(&reply, method, origins, target).map(|it| it.status)
    }

    #[test]
    fn every_spelling_of_the_twin_is_known() {
        let spellings = [
            "/a/z%C3%BC/?q=1",
            "/a/z%c3%bc/?q=1#top",
            "/a/zü/?q=1",
            "z%C3%BC/?q=1",
            "./z%C3%BC/?q=1",
            "http://inner:3000/a/z%C3%BC/?q=1",
            "http://SHOP.example/a/z%C3%BC/?q=1",
            "//shop.example/a/z%C3%BC/?q=1",
        ];
        for location in spellings {
            assert_eq!(status_for("GET", "/a/z%C3%BC?q=1", 301, location), Some(301), "{location}");
        }
        for location in ["/a/b", "../b"] {
            assert_eq!(status_for("GET", "/a/b/", 307, location), Some(307), "{location}");
        }
    }

    #[test]
    fn the_buyer_is_sent_to_its_own_spelling() {
        let reply = Reply::empty(307).with("location", "http://shop.example/u/a@b.com/");
        let sent = to_twin(&reply, "GET", ["http://shop.example"; 2], "/u/a%40b.com").unwrap();
        assert_eq!(header(&sent.headers, "location"), Some("/u/a%40b.com/"));
    }

    #[test]
    fn a_redirect_to_anywhere_else_is_a_result() {
        for location in ["/a/", "/a/?q=2", "/b/?q=1", "https://cdn.example/a/?q=1", "/a?q=1", ""] {
            assert_eq!(status_for("GET", "/a?q=1", 302, location), None, "{location}");
        }
    }

    #[test]
    fn a_post_is_sent_on_as_a_post_unless_its_work_is_done() {
        let statuses = [301, 302, 303, 307, 308].map(|it| status_for("POST", "/a", it, "/a/"));
        assert_eq!(statuses, [Some(308), None, None, Some(307), Some(308)]);
    }
}
