//! The person, who approves or declines on the real page, and may pay at the merchant's link.

use crate::operator::{PASSWORD, PUBLIC_URL, cents};
use crate::scenario::{MINUTE, Sabotage};
use crate::world::World;
use serde_json::{Value, json};

/// An approval page, as it was shown.
#[derive(Clone)]
struct Form {
    path: String,
    cookie: String,
    csrf: String,
    terms: String,
    total: u64,
}

impl Form {
    fn read(path: String, page: &Value) -> Option<Self> {
        let html = page["body"].as_str()?;
        let between = |start, end| Some(html.split_once(start)?.1.split_once(end)?.0.to_owned());
        let cookie = page["headers"].as_array()?.iter().find(|header| header[0] == "set-cookie")?;
        Some(Self {
            path,
            cookie: cookie[1].as_str()?.split(';').next()?.into(),
            csrf: between(r#"name="csrf" value=""#, '"')?,
            terms: between(r#"name="terms" value=""#, '"')?,
            total: cents(&between(r#"value="approve">Approve "#, ' ')?),
        })
    }
}

impl World {
    pub fn hand_approval_link(&mut self, purchase: usize, link: &str) {
        if std::mem::replace(&mut self.purchases[purchase].is_buyer_at_page, true) {
            return;
        }
        let path = link.strip_prefix(PUBLIC_URL).unwrap().to_owned();
        let request = json!({"method": "GET", "path": path, "headers": [], "body": ""});
        self.send("page", &request, move |world, page| world.read_page(purchase, path, page));
    }

    pub fn hand_payment_link(&mut self, purchase: usize, link: &str) {
        let is_new = !std::mem::replace(&mut self.purchases[purchase].has_link, true);
        if is_new && self.chance(80) {
            let (link, longest) = (link.to_owned(), self.rng.choice([5_000, MINUTE]).unwrap());
            self.within(longest, move |world| world.pay_at_link(&link));
        }
    }

    /// A page with no form, or no page at all, ends the visit.
    fn read_page(&mut self, purchase: usize, path: String, page: Option<Value>) {
        let Some(mut form) = page.and_then(|page| Form::read(path, &page)) else {
            self.purchases[purchase].is_buyer_at_page = false;
            return;
        };
        let first_total = *self.purchases[purchase].first_total_shown.get_or_insert(form.total);
        if self.is_sabotaged(Sabotage::Page) {
            form.total = first_total;
        }
        self.soon(move |world| {
            let answer = if world.chance(88) { "approve" } else { "decline" };
            if world.chance(15) {
                world.history.reach("form sent twice");
                let (form, second) = (form.clone(), world.rng.choice([answer, "decline"]).unwrap());
                world.soon(move |world| world.submit(purchase, form, second));
            }
            world.submit(purchase, form, answer);
        });
    }

    fn submit(&mut self, purchase: usize, form: Form, answer: &str) {
        let Form { path, cookie, csrf, terms, total } = form;
        if answer == "approve" {
            self.purchases[purchase].approved.push(total);
        }
        let body = format!("csrf={csrf}&terms={terms}&password={PASSWORD}&answer={answer}");
        let request =
            json!({"method": "POST", "path": path, "headers": [["cookie", cookie]], "body": body});
        self.send("page", &request, move |world, page| {
            if page.as_ref().is_some_and(|page| page["status"] == 409) {
                world.history.reach("approval of old terms");
            }
            world.read_page(purchase, path, page);
        });
    }
}
