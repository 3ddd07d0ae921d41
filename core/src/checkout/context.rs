//! What every operation works with.

use super::config::CheckoutService;
use crate::common::*;

#[derive(Clone, Copy)]
pub struct CheckoutContext<'a> {
    pub service: &'a CheckoutService,
    pub host: &'a dyn Host,
}
