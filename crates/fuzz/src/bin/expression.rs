//! Fuzzes [`windlass_fuzz::expression`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(expression);
