//! The form of messages on the socket: a little-endian 64-bit word for each plain field, in order.
//!
//! That is also the layout of the C++ structs, whose fields are all aligned to 8 bytes.

/// A value that can cross the socket.
pub trait Wire: Sized {
    const WORDS: usize;

    fn put(&self, words: &mut Vec<u64>);

    /// `None` if the words run out, or are not such a value.
    fn take(words: &mut impl Iterator<Item = u64>) -> Option<Self>;
}

/// A request or a command.
pub trait Message: Wire {
    /// Its number among the requests, or among the commands.
    const KIND: u64;
    type Answer: Wire;
}

/// The bits above a narrow field are padding, which C++ leaves undefined.
macro_rules! plain {
    ($($type:ty: $to_word:expr, $from_word:expr;)*) => {$(
        impl Wire for $type {
            const WORDS: usize = 1;

            fn put(&self, words: &mut Vec<u64>) {
                words.push($to_word(*self));
            }

            fn take(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
                words.next().map($from_word)
            }
        }
    )*};
}

plain! {
    u64: u64::from, u64::from;
    u32: u64::from, |word| word as u32;
    i32: |value: i32| value as u64, |word| word as i32;
    bool: u64::from, |word| word as u8 != 0;
    f32: |value: f32| value.to_bits().into(), |word| f32::from_bits(word as u32);
}

/// Declares a struct of fields that can cross the socket.
macro_rules! record {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug)]
        pub struct $name { $($(#[$field_doc])* pub $field: $type),* }

        impl Wire for $name {
            const WORDS: usize = 0 $(+ <$type>::WORDS)*;

            fn put(&self, _words: &mut Vec<u64>) {
                $(self.$field.put(_words);)*
            }

            fn take(_words: &mut impl Iterator<Item = u64>) -> Option<Self> {
                Some($name { $($field: Wire::take(_words)?),* })
            }
        }
    };
}

/// Declares the enums, records, requests and commands in Rust, and `declarations()`, which gives them in C++.
macro_rules! protocol {
    (
        enums { $($(#[$enum_doc:meta])* $enum:ident { $($variant:ident),* })* }
        records { $($(#[$doc:meta])* $record:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty),* $(,)? })* }
        $($direction:ident as $kinds:ident {$(
            $(#[$message_doc:meta])*
            $message:ident { $($(#[$part_doc:meta])* $part:ident: $part_type:ty),* $(,)? } -> $answer:ty;
        )*})*
    ) => {
        $(
            $(#[$enum_doc])*
            #[derive(Clone, Copy, Debug, PartialEq, Eq)]
            pub enum $enum { $($variant),* }

            impl Wire for $enum {
                const WORDS: usize = 1;

                fn put(&self, words: &mut Vec<u64>) {
                    words.push(*self as u64);
                }

                fn take(words: &mut impl Iterator<Item = u64>) -> Option<Self> {
                    [$($enum::$variant),*].get(words.next()? as usize).copied()
                }
            }
        )*

        $(record!($(#[$doc])* $record { $($(#[$field_doc])* $field: $type),* });)*

        $(
            $(
                record!($(#[$message_doc])* $message { $($(#[$part_doc])* $part: $part_type),* });

                impl Message for $message {
                    const KIND: u64 = $kinds::$message as u64;
                    type Answer = $answer;
                }
            )*

            enum $kinds { $($message),* }

            #[allow(dead_code, reason = "the checker reads only requests")]
            pub enum $direction { $($message($message)),* }

            #[allow(dead_code, reason = "the checker reads only requests")]
            impl $direction {
                pub fn take(kind: u64, words: &mut impl Iterator<Item = u64>) -> Option<Self> {
                    match kind {
                        $($message::KIND => Wire::take(words).map($direction::$message),)*
                        _ => None,
                    }
                }
            }
        )*

        pub(super) fn declarations() -> String {
            let mut text = String::new();
            $(text += concat!("enum class ", stringify!($enum), " : u64 {", stringify!($($variant),*), "};\n");)*
            $(
                text += concat!("struct ", stringify!($record), " {\n");
                $(text += concat!("    alignas(8) ", stringify!($type $field), ";\n");)*
                text += "};\n";
            )*
            $($(
                text += concat!("struct ", stringify!($message), " {\n");
                text += &format!("    static constexpr u64 kKind = {};\n", $message::KIND);
                text += concat!("    using Answer = ", stringify!($answer), ";\n");
                $(text += concat!("    alignas(8) ", stringify!($part_type $part), ";\n");)*
                text += "};\n";
            )*)*
            text
        }
    };
}

pub(super) use {protocol, record};
