//! The prelude, and the vocabulary of the modules that lie beneath all the others.

pub(crate) use crate::amount;
pub use crate::clock::iso_time;
pub(crate) use crate::clock::{DAY, HOUR, MINUTE};
pub use crate::codes::{PaymentError, Problem, ProblemKind, Reason, Refusal};
pub use crate::error::Error;
pub(crate) use crate::hash::hash_parts;
pub(crate) use crate::host::random_id;
pub use crate::host::{
    BoxFuture, Deployment, Failure, FailureKind, Headers, Host, HttpRequest, HttpResponse, Millis,
    Report,
};
pub use crate::json::{Object, RawObject, to_json, to_raw};
pub use crate::options::{Function, Options, Setting, Whole};
pub(crate) use crate::options::{fold, forms, missing, options};
pub(crate) use crate::prelude::*;
pub use crate::store;
pub use crate::store::{
    Decision, Reported, StoreError, Update, Versioned, conformance::Check, store_problem,
};
pub use crate::terms::{Credential, Receipt, Terms};
