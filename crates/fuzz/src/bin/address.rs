//! Fuzzes [`windlass_fuzz::address`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(address);
