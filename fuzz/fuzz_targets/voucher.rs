#![cfg_attr(fuzzing, no_main)]

farebox_fuzz::target!(voucher);
