//! Finds a card number that an agent has written into a checkout's free text.

use crate::common::*;

/// Merchants' own long numbers pass the card check one time in ten.
const NUMBER_KEY_ENDINGS: [&str; 6] = ["id", "ids", "codes", "sku", "url", "phonenumber"];

pub fn is_in(checkout: &Value) -> bool {
    find(checkout, false)
}

fn find(value: &Value, holds_numbers: bool) -> bool {
    match value {
        Value::Object(members) => members.iter().any(|(key, member)| {
            find(member, NUMBER_KEY_ENDINGS.iter().any(|end| fold(key).ends_with(end)))
        }),
        Value::Array(items) => items.iter().any(|item| find(item, holds_numbers)),
        Value::String(text) => !holds_numbers && has_card_number(text),
        Value::Number(number) => !holds_numbers && has_card_number(&number.to_string()),
        _ => false,
    }
}

fn has_card_number(text: &str) -> bool {
    text.split(|c: char| !matches!(c, '0'..='9' | ' ' | '-')).any(|run| {
        let groups: Vec<&str> = run.split([' ', '-']).filter(|group| !group.is_empty()).collect();
        // A number is written whole or in up to four groups, and its expiry often follows it.
        (1..=4).any(|count| groups.windows(count).any(|parts| is_card_number(&parts.concat())))
    })
}

fn is_card_number(digits: &str) -> bool {
    let luhn = |(place, digit): (usize, u8)| match (u32::from(digit - b'0'), place % 2) {
        (digit, 0) => digit,
        (digit, _) => digit * 2 / 10 + digit * 2 % 10,
    };
    matches!((digits.len(), digits.as_bytes()), (15, [b'3', ..]) | (16, [b'2'..=b'6', ..]))
        && digits.bytes().rev().enumerate().map(luhn).sum::<u32>() % 10 == 0
}

#[cfg(test)]
mod tests {
    use super::*;
    use serde_json::json;

    #[test]
    fn a_number_is_found_however_it_is_spaced() {
        assert!(is_in(&json!({"notes": ["hi", "use 4242 4242 4242 4242 12/30"]})));
        assert!(is_in(&json!({"context": {"intent": "amex 3782-822463-10005"}})));
        assert!(is_in(&json!({"note": 4242424242424242_u64})));
    }

    #[test]
    fn ids_and_codes_pass() {
        let number = "4242424242424242";
        let checkout = json!({
            "line_items": [{"item": {"id": format!("gid://shopify/ProductVariant/{number}")}}],
            "discounts": {"codes": [number]},
            "buyer": {"phone_number": "+1 415 555 0100", "note": "4242424242424241"},
        });
        assert!(!is_in(&checkout));
    }

    #[test]
    fn exactly_one_check_digit_makes_a_card_number() {
        let mut rng = fastrand::Rng::with_seed(4);
        for _ in 0..500 {
            let stem = format!("4{:014}", rng.u64(..100_000_000_000_000));
            assert_eq!((0..10).filter(|last| has_card_number(&format!("{stem}{last}"))).count(), 1);
        }
    }
}
