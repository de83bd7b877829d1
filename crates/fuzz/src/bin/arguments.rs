//! Fuzzes [`windlass_fuzz::arguments`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(arguments);
