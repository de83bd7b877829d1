//! Fuzzes [`windlass_fuzz::emulator`].
#![cfg_attr(fuzzing, no_main)]

windlass_fuzz::target!(emulator);
