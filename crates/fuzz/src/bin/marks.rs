//! Fuzzes [`windlass_fuzz::marks`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(marks);
