//! Declares options once: as Rust types, as their reader, and as the schemas from which the
//! TypeScript and Python types are generated.

/// Declares objects of options. A member is an `Option`, or else required, and then has the words
/// that complete "Set it to …". `..name: Group` takes in another group's members. A key that no
/// member has is refused, unless the struct is marked `: open`.
macro_rules! options {
    ($(
        $(#[$meta:meta])*
        $vis:vis struct $name:ident $(: $open:ident)? {
            $($(#[$doc:meta])* $member:ident: $type:ty $(= $example:literal)?,)*
            $(..$group:ident: $group_type:ty,)*
        }
    )*) => {$(
        $(#[$meta])*
        #[derive(Clone, Default, serde::Serialize)]
        #[cfg_attr(feature = "schema", derive(schemars::JsonSchema))]
        #[cfg_attr(feature = "schema", schemars(extend("x-options" = stringify!($($open)?))))]
        #[serde(rename_all = "camelCase")]
        #[allow(missing_docs, reason = "Many a member is said in full by its name and type.")]
        $vis struct $name {
            $($(#[$doc])* #[serde(skip_serializing_if = "crate::options::is_absent")] pub $member: $type,)*
            $(#[serde(flatten)] pub $group: $group_type,)*
        }

        impl $crate::options::Group for $name {
            $(const IS_OPEN: bool = !stringify!($open).is_empty();)?

            #[allow(unused_doc_comments, reason = "They come along with a member's `cfg`.")]
            fn take(from: &mut $crate::options::Options) -> Result<Self, $crate::error::Error> {
                Ok(Self {
                    $($(#[$doc])* $member: from.member(stringify!($member), concat!($($example)?))?,)*
                    $($group: $crate::options::Group::take(from)?,)*
                })
            }
        }
    )*};
}
pub(crate) use options;

/// Declares options that take one of several forms. Each stays a [`super::Setting`] until the code
/// that knows its chain or its purpose reads it. `where` lists the only words that its text can be.
macro_rules! forms {
    ($($(#[doc = $doc:literal])* $vis:vis type $name:ident = $($form:ty)|+ $(where $words:tt)?;)*) => {$(
        $(#[doc = $doc])*
        #[derive(Clone, Default, serde::Serialize, derive_more::Deref)]
        $vis struct $name(pub(crate) $crate::options::Setting);

        #[cfg(feature = "schema")]
        impl schemars::JsonSchema for $name {
            fn schema_name() -> alloc::borrow::Cow<'static, str> {
                stringify!($name).into()
            }

            fn json_schema(all: &mut schemars::SchemaGenerator) -> schemars::Schema {
                let (forms, text) = ([$(all.subschema_for::<$form>()),+], concat!($($doc),*));
                schemars::json_schema!({"anyOf": forms, "description": text.trim() $(, "x-words": $words)?})
            }
        }

        $(impl From<$form> for $name {
            fn from(form: $form) -> Self {
                Self(serde_json::to_value(form).unwrap_or_default().into())
            }
        })+

        impl $crate::options::Read for $name {
            fn read(setting: &$crate::options::Setting) -> Result<Self, $crate::error::Error> {
                Ok(Self(setting.clone()))
            }
        }
    )*};
}
pub(crate) use forms;
