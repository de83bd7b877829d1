//! Fuzzes [`windlass_fuzz::config`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(config);
