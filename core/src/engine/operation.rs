//! How a service declares its operations. `facilitator.rs` is the shortest example.

use crate::common::*;
use core::marker::PhantomData;

/// Declares an enum of operations, with its parser and its entry for `cargo xtask types`.
///
/// ```text
/// operations! {
///     /// What the service is.
///     enum ShopOperation for "shop" {
///         /// Bindings call it `listGoods`. It takes no input.
///         ListGoods() -> Vec<Good>,
///         Buy(Basket) -> Invoice
///             where calls { send(Parcel) -> Tracking }
///             where may_call { approve(Basket) -> bool },
///     }
///     exports { Invoice }
/// }
/// ```
///
/// Each variant holds its input, if it has one, and then a [`Returns`]. `calls` are the functions
/// that a binding must supply with the task, and `may_call` those that it can leave out. `exports`
/// join the public types of TypeScript and Python. Every type that is named needs `JsonSchema`
/// under the `schema` feature; `RawObject` is any object, and `Box<RawValue>` any JSON.
macro_rules! operations {
    (
        $(#[doc = $about:literal])*
        enum $name:ident for $service:literal {$(
            $(#[doc = $doc:literal])* $(#[cfg($cfg:meta)])?
            $variant:ident($($input:ty)?) -> $output:ty
            $(where $need:ident { $($callback:ident($argument:ty) -> $reply:ty),* $(,)? })*
        ),* $(,)?}
        $(exports { $($export:ty),* $(,)? })?
    ) => {
        #[allow(clippy::large_enum_variant)]
        pub(super) enum $name {$(
            $(#[cfg($cfg)])? $variant($($input,)? super::Returns<$output>),
        )*}

        impl super::Operation for $name {
            fn parse(name: &str, _input: &str) -> Result<Self, crate::error::Error> {
                $($(#[cfg($cfg)])?
                if name.eq_ignore_ascii_case(stringify!($variant)) {
                    let returns = super::Returns(core::marker::PhantomData);
                    return Ok(Self::$variant($(super::parse_input::<$input>(_input)?,)? returns));
                })*
                Err(super::unknown("operation", name))
            }
        }

        #[cfg(feature = "schema")]
        pub(super) fn list_types(catalog: &mut crate::schema::Catalog) {
            let operations = [$($(#[cfg($cfg)])? serde_json::json!({
                "name": stringify!($variant),
                "description": concat!($($doc),*),
                $("input": catalog.receives::<$input>(),)?
                "output": catalog.sends::<$output>(),
                $((stringify!($need)): {
                    $((stringify!($callback)): catalog.callback::<$argument, $reply>()),*
                },)*
            })),*];
            catalog.services.push(serde_json::json!({
                "name": $service, "description": concat!($($about),*), "operations": &operations[..],
            }));
            $($(catalog.export::<$export>();)*)?
        }
    };
}

pub(super) trait Operation: Sized + Send {
    fn parse(name: &str, input: &str) -> Result<Self, Error>;
}

/// The only way to make a [`Returned`], so an operation cannot give another type than it declares.
pub(super) struct Returns<T>(pub(super) PhantomData<fn(T)>);

/// An operation's value, as JSON.
pub(super) struct Returned(pub(super) Box<RawValue>);

impl<T: Serialize> Returns<T> {
    pub(super) fn value(self, value: T) -> Returned {
        Returned(to_raw(&value))
    }

    pub(super) fn borrowed(self, value: &T) -> Returned {
        Returned(to_raw(value))
    }
}

impl Returns<()> {
    pub(super) async fn after(self, work: impl Future<Output = ()>) -> Returned {
        work.await;
        self.value(())
    }
}

pub(super) fn unknown(what: &str, name: &str) -> Error {
    Error::argument(format!("This build of Farebox has no {what} named \"{name}\"."))
}

/// serde's message is left out, because it quotes the input.
pub(super) fn parse_input<'a, T: Deserialize<'a>>(input: &'a str) -> Result<T, Error> {
    serde_json::from_str(input)
        .map_err(|_| Error::argument("An argument is missing or has the wrong type."))
}
