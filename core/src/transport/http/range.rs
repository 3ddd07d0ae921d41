//! Downloads in parts. A stored body is cut here. Otherwise the handler is asked for each part,
//! and what is stored is only enough to tell that the file is still the same.

use super::{Reply, header};
use crate::common::*;
use base64::engine::general_purpose::STANDARD;

const CONTENT_RANGE: &str = "content-range";
const CONTENT_LENGTH: &str = "content-length";
const VALIDATORS: [&str; 2] = ["etag", "last-modified"];

/// What to store of a response that is part of a file, or a file that was too large to hold.
pub(super) fn download_head(reply: &Reply, method: &str) -> Option<Reply> {
    let offers_parts =
        header(&reply.headers, "accept-ranges").is_some_and(|it| it.eq_ignore_ascii_case("bytes"));
    let is_large_file = reply.status == 200 && reply.body.is_none() && offers_parts;
    (method == "GET" && has_validator(&reply.headers) && (is_part(reply) || is_large_file)).then(
        || {
            let names = |name: &str| {
                VALIDATORS.contains(&name) || [CONTENT_RANGE, CONTENT_LENGTH].contains(&name)
            };
            let headers = reply.headers.iter().filter(|(name, _)| names(name)).cloned().collect();
            Reply { headers, ..Reply::new(reply.status, None) }
        },
    )
}

/// A part never stands for the whole, even where its bytes were stored.
pub(super) fn is_download(stored: &Reply) -> bool {
    is_part(stored) || stored.body.is_none()
}

fn is_part(reply: &Reply) -> bool {
    reply.status == 206 && header(&reply.headers, CONTENT_RANGE).is_some()
}

/// Without an `ETag` or a `Last-Modified`, output that is made afresh would pass for one file.
pub(super) fn has_validator(headers: &Headers) -> bool {
    VALIDATORS.iter().any(|name| header(headers, name).is_some())
}

/// Whether `fresh` is more of the file that `stored` began, and so no new result.
pub(super) fn continues(stored: &Reply, fresh: &Reply) -> bool {
    let agree = |of: &dyn Fn(&Reply) -> Option<&str>| Some(of(stored)? == of(fresh)?);
    let [tag, date] = VALIDATORS.map(|name| agree(&|reply| header(&reply.headers, name)));
    let has_changed = [tag, date, agree(&total_length)].contains(&Some(false));
    match fresh.status {
        // Only the head of a download is stored. Any other part has its body, and counts as a try.
        _ if stored.body.is_some() => false,
        200 | 206 => !has_changed && tag.or(date).is_some(),
        // The buyer's condition or range did not fit the file, and nothing was sent.
        304 | 412 | 416 => true,
        _ => false,
    }
}

fn total_length(reply: &Reply) -> Option<&str> {
    match reply.status {
        206 => header(&reply.headers, CONTENT_RANGE)?.rsplit('/').next().filter(|it| *it != "*"),
        _ => header(&reply.headers, CONTENT_LENGTH),
    }
}

/// The part of a stored body that a request asks for. `None` stands for all of it, which is also
/// the answer to several ranges at once.
pub(super) fn part_of(whole: &Reply, request: &Headers) -> Option<Reply> {
    let range = header(request, "range").filter(|_| whole.status == 200)?;
    let is_current = |condition: &str| {
        !condition.starts_with("W/")
            && VALIDATORS.iter().any(|name| header(&whole.headers, name) == Some(condition))
    };
    if !header(request, "if-range").is_none_or(is_current) {
        return None;
    }
    let bytes = STANDARD.decode(whole.body.as_ref()?).ok()?;
    let (length, (start, end)) = (bytes.len(), bounds(range, bytes.len())?);
    let Some(part) = bytes.get(start..end).filter(|part| !part.is_empty()) else {
        let refusal = Reply::empty(416).with(CONTENT_LENGTH, "0");
        return Some(refusal.with(CONTENT_RANGE, &format!("bytes */{length}")));
    };
    let headers = whole.headers.clone();
    let reply = Reply { headers, ..Reply::new(206, Some(STANDARD.encode(part))) };
    let reply = reply.with(CONTENT_LENGTH, &part.len().to_string());
    Some(reply.with(CONTENT_RANGE, &format!("bytes {start}-{}/{length}", end - 1)))
}

/// From the first byte to just past the last. `None` unless it is one well-formed range of bytes.
fn bounds(range: &str, length: usize) -> Option<(usize, usize)> {
    let (_, span) = range.split_once('=').filter(|(unit, _)| unit.eq_ignore_ascii_case("bytes"))?;
    let number = |digits: &str| {
        let is_number = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
        is_number.then(|| digits.parse().unwrap_or(usize::MAX))
    };
    match span.trim().split_once('-')? {
        ("", count) => Some((length.saturating_sub(number(count)?), length)),
        (first, "") => Some((number(first)?, length)),
        (first, last) => {
            let (first, last) = (number(first)?, number(last)?);
            (first <= last).then(|| (first, last.saturating_add(1).min(length)))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cut(bytes: &[u8], request: &[(&str, &str)]) -> Option<(u16, String, Vec<u8>)> {
        let whole = Reply::new(200, Some(STANDARD.encode(bytes))).with("etag", "\"v1\"");
        let request = request.iter().map(|(name, text)| (name.to_string(), text.to_string()));
        let part = part_of(&whole, &request.collect())?;
        let range = header(&part.headers, CONTENT_RANGE).unwrap().to_owned();
        Some((part.status, range, STANDARD.decode(part.body.unwrap()).unwrap()))
    }

    #[test]
    fn ranges_that_tile_a_body_rebuild_it() {
        let mut rng = fastrand::Rng::with_seed(9);
        for _ in 0..500 {
            let bytes: Vec<u8> = (0..rng.usize(3..80)).map(|_| rng.u8(..)).collect();
            let first = rng.usize(1..bytes.len() - 1);
            let second = rng.usize(first + 1..bytes.len());
            let last = match rng.u8(..3) {
                0 => format!("{second}-"),
                1 => format!("-{}", bytes.len() - second),
                _ => format!("{second}-99999999999999999999999"),
            };
            let spans = [format!("0-{}", first - 1), format!("{first}-{}", second - 1), last];
            let parts = spans.map(|it| cut(&bytes, &[("Range", &format!("bytes={it}"))]).unwrap());
            assert_eq!(parts[2].1, format!("bytes {second}-{}/{}", bytes.len() - 1, bytes.len()));
            assert_eq!(parts.map(|part| part.2).concat(), bytes);
        }
    }

    #[test]
    fn an_odd_range_gets_the_whole_and_one_past_the_end_nothing() {
        for odd in ["bytes=0-1,3-4", "bytes=3-1", "items=0-1", "bytes=-", "bytes=+1-2", "0-1"] {
            assert_eq!(cut(b"Oslo!", &[("range", odd)]), None, "{odd}");
        }
        for past in ["bytes=5-", "bytes=7-9", "bytes=-0"] {
            assert_eq!(cut(b"Oslo!", &[("range", past)]), Some((416, "bytes */5".into(), vec![])));
        }
        let on_condition = |tag| cut(b"Oslo!", &[("range", "bytes=4-"), ("if-range", tag)]);
        assert_eq!(on_condition("\"v1\""), Some((206, "bytes 4-4/5".into(), b"!".into())));
        assert_eq!(on_condition("\"v0\""), None);
    }

    #[test]
    fn output_that_cannot_be_told_from_fresh_is_no_download() {
        let part = || Reply::new(206, Some(String::new())).with(CONTENT_RANGE, "bytes 0-1/9");
        assert!(download_head(&part().with("etag", "a"), "GET").is_some());
        assert!(download_head(&part().with("etag", "a"), "POST").is_none());
        assert!(download_head(&part(), "GET").is_none());
        assert!(!continues(&part(), &part()) && !continues(&part(), &Reply::empty(416)));
        assert!(!is_download(&Reply::new(206, Some(String::new()))));
    }

    #[test]
    fn only_the_same_file_continues_a_download() {
        let part = |range, tag| Reply::new(206, None).with(CONTENT_RANGE, range).with("etag", tag);
        let whole = |tag| Reply::new(200, None).with(CONTENT_LENGTH, "9").with("etag", tag);
        let stored = part("bytes 0-1/9", "a");
        for same in [part("bytes 2-8/9", "a"), whole("a"), Reply::empty(416)] {
            assert!(continues(&stored, &same));
        }
        let others = [part("bytes 2-8/9", "b"), part("bytes 2-8/10", "a"), whole("b"), whole("")];
        for other in others.into_iter().chain([Reply::empty(500), Reply::empty(302)]) {
            assert!(!continues(&stored, &other));
        }
    }
}
