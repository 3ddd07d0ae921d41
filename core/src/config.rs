//! A gate's options, as types. Give [`GateOptions`] to [`crate::options::Options::of`].

pub use crate::chain::options::*;
pub use crate::gate::options::*;
#[cfg(feature = "other-chains")]
pub use crate::rail::Driver;
pub use crate::rail::{
    ChannelOptions, ExactOptions, FacilitatedOptions, RailOptions, SettleOption, TransferMethod,
    UptoOptions,
};
pub use crate::settle::options::*;
