//! Fuzzes [`windlass_fuzz::bolt`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(bolt);
